// A decoding step. One pass over the history both filters it and moves it on.
#include "cuda/kernels.cuh"

namespace tw::cuda {
namespace {

constexpr int kThreads = 128;

// A thread computes frame blockIdx.y of `Count` neighbouring channels, which share a head.
template <typename T, int Count>
__global__ void __launch_bounds__(kThreads) step_kernel(const Step s) {
  using S = Accumulator<T>;
  using Values = Pack<T, Count>;
  constexpr int kInFlight = 4;
  const int64_t index = (int64_t{blockIdx.x} * kThreads + threadIdx.x) * Count, t = blockIdx.y;
  if (index >= s.frame_size()) return;
  const int64_t c = index % s.channels, first_tap = c / (s.channels / s.heads) * s.taps;
  S sums[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) sums[i] = s.bias.data ? read<T>(s.bias, c + i) : 0;
  for (int64_t first = 0; first < s.taps; first += kInFlight) {
    Values values[kInFlight];
    S taps[kInFlight];
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) {  // Past the end it repeats the last load, so that no branch parts them.
      values[j] = *reinterpret_cast<const Values*>(s.window<T>(t + min(first + j, s.taps - 1)) + index);
    }
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) taps[j] = read<T>(s.weight, first_tap + min(first + j, s.taps - 1));
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) {
      const int64_t k = first + j;
      if (k >= s.taps) break;
#pragma unroll
      for (int i = 0; i < Count; ++i) sums[i] = fma(taps[j], widen(values[j].values[i]), sums[i]);
      if (T* kept = s.kept<T>(t, k)) values[j].store(kept + index);
    }
  }
  narrow_pack<T, Count>(sums).store(static_cast<T*>(s.y) + t * s.frame_size() + index);
}

}  // namespace

void step(const Step& s, const Context& context) {
  switch_dtype(s.dtype, [&](auto tag) {
    using T = decltype(tag);
    constexpr int kWide = 16 / sizeof(T);
    bool wide = s.channels / s.heads % kWide == 0;
    for (const void* data : {s.history, s.x, s.next_history, s.y}) wide &= reinterpret_cast<uintptr_t>(data) % 16 == 0;
    const dim3 grid(grid_of(ceil_div<int64_t>(s.frame_size(), kThreads * (wide ? kWide : 1))),
                    static_cast<unsigned>(s.frames));
    launch(wide ? step_kernel<T, kWide> : step_kernel<T, 1>, grid, kThreads, 0, context, s);
  });
}

}  // namespace tw::cuda
