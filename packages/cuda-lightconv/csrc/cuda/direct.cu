// Kernels that read global memory directly. They serve any problem, and are the fastest for a few frames.
#include "cuda/kernels.cuh"

namespace tw::cuda::direct {
namespace {

constexpr int kThreads = 128;

// A thread computes one frame of `Count` neighbouring channels, which share a head.
template <typename T, int Count>
__global__ void __launch_bounds__(kThreads) filter_kernel(const Problem p) {
  using S = Accumulator<T>;
  constexpr int kInFlight = 4;
  const int64_t packs = p.channels / Count, inner = p.frames_inner ? p.frames : packs;
  const int64_t outer = p.frames_inner ? packs : p.frames;
  const int64_t index = int64_t{blockIdx.x} * kThreads + threadIdx.x, line = index / inner, b = line / outer;
  if (b >= p.batch) return;
  const int64_t c = Count * (p.frames_inner ? line - b * outer : index - line * inner);
  const int64_t t = p.frames_inner ? index - line * inner : line - b * outer;
  const int64_t length = p.length(b), head = c / p.head_channels();
  S sums[Count] = {};
  if (t < length) {
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] = p.bias.data ? read<T>(p.bias, c + i) : 0;
    const int64_t last = min(p.taps, length + p.padding - t);
    const T* source = p.source.at<T>(b, c, t - p.padding);
    for (int64_t k = max(int64_t{0}, p.padding - t); k < last; k += kInFlight) {
      Pack<T, Count> values[kInFlight] = {};
      S taps[kInFlight] = {};
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (k + j < last) values[j] = *reinterpret_cast<const Pack<T, Count>*>(source + (k + j) * p.source.frame);
      }
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (k + j < last) taps[j] = read<T>(p.weight, p.tap_index(head, k + j));
      }
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
#pragma unroll
        for (int i = 0; i < Count; ++i) sums[i] = fma(taps[j], widen(values[j].values[i]), sums[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (p.activation == Activation::kSilu) sums[i] = silu(sums[i]);
      if (p.activation == Activation::kSiluGradient) {
        sums[i] = widen(*p.second_input.at<T>(b, c + i, t)) * silu_slope(sums[i]);
      }
    }
  }
  narrow_pack<T, Count>(sums).store(p.target.at<T>(b, c, t));
}

// A block sums its group's share of the products for one tap of one head.
template <typename T>
__global__ void __launch_bounds__(kThreads, 4) gradient_kernel(const Problem p, const int64_t groups) {
  __shared__ double totals[kThreads / 32];
  const int64_t k = blockIdx.x % p.taps, head = blockIdx.x / p.taps % p.heads, group = blockIdx.x / p.taps / p.heads;
  const int64_t shift = k - p.padding, first = max(int64_t{0}, -shift), per_head = p.head_channels();
  const int64_t frames = max(int64_t{0}, p.frames - max(shift, -shift));
  const int64_t inner = p.frames_inner ? frames : per_head, outer = p.frames_inner ? per_head : frames;
  double total = 0;
  for (int64_t index = group * kThreads + threadIdx.x; index < p.batch * outer * inner; index += groups * kThreads) {
    const int64_t line = index / inner, b = line / outer;
    const int64_t c = head * per_head + (p.frames_inner ? line - b * outer : index - line * inner);
    const int64_t t = first + (p.frames_inner ? index - line * inner : line - b * outer);
    if (max(t, t + shift) >= p.length(b)) continue;
    total += widen(*p.second_input.at<T>(b, c, t)) * widen(*p.source.at<T>(b, c, t + shift));
  }
  for (int flip = 16; flip > 0; flip /= 2) total += __shfl_xor_sync(~0u, total, flip);
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = total;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < kThreads / 32; ++warp) total += totals[warp];
  static_cast<Accumulator<T>*>(p.workspace)[blockIdx.x] = static_cast<Accumulator<T>>(total);
}

}  // namespace

Partials plan(const Problem& p) {
  const int64_t products = p.batch * p.frames * p.head_channels();
  return {std::clamp<int64_t>(products / (16 * kThreads), 1, 64), p.head_channels()};
}

void run(const Problem& p, const Context& context) {
  switch_dtype(p.dtype, [&](auto tag) {
    using T = decltype(tag);
    if (p.target.data) {
      constexpr int kWide = 16 / sizeof(T);
      const auto fits = [&](View view) {
        if (p.frames == 1) view.frame = 0;
        return is_aligned(view, false, sizeof(T));
      };
      const bool wide = p.head_channels() % kWide == 0 && fits(p.source) && fits(p.target);
      const int64_t threads = p.batch * p.frames * p.channels / (wide ? kWide : 1);
      const unsigned grid = grid_of(ceil_div<int64_t>(threads, kThreads));
      launch(wide ? filter_kernel<T, kWide> : filter_kernel<T, 1>, grid, kThreads, 0, context, p);
    }
    if (p.gradient.data) {
      const int64_t groups = plan(p).groups;
      launch(gradient_kernel<T>, grid_of(groups * p.heads * p.taps), kThreads, 0, context, p, groups);
    }
  });
}

}  // namespace tw::cuda::direct
