// A decoding step. One pass over the history both filters it and moves it on.
#include "common/cpu/parallel.h"
#include "cpu/call.h"

namespace tw::TW_ISA {
namespace {

constexpr int64_t kRun = 2048;  // Elements of a frame in one item. Their sums stay in the L1 cache.

// Adds `count` elements times one tap to `sums`.
template <typename T, typename S>
TW_INLINE void add_products(S* sums, const T* source, S tap, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes<S> <= count; i += kLanes<S>) store(sums + i, fma(broadcast(tap), load(source + i), load(sums + i)));
  for (; i < count; ++i) sums[i] += tap * widen(source[i]);
}

template <typename T>
void run_item(const Step& s, int64_t t, int64_t start) {
  using S = Accumulator<T>;
  const int64_t count = std::min(kRun, s.frame_size() - start), per_head = s.channels / s.heads;
  const int64_t first_head = start / per_head % s.heads, first_end = per_head - start % per_head;
  alignas(64) S sums[kRun];
  std::fill_n(sums, count, S{});
  for (int64_t i = 0, c = start % s.channels; s.bias.data && i < count; ++i, c = c + 1 < s.channels ? c + 1 : 0) {
    sums[i] = read<T>(s.bias, c);
  }
  for (int64_t k = 0; k < s.taps; ++k) {
    const T* source = s.window<T>(t + k) + start;
    if (T* kept = s.kept<T>(t, k)) std::memcpy(kept + start, source, count * sizeof(T));
    for (int64_t i = 0, end = first_end, head = first_head; i < count; i = end, end += per_head) {
      add_products(sums + i, source + i, read<T>(s.weight, head * s.taps + k), std::min(end, count) - i);
      if (++head == s.heads) head = 0;
    }
  }
  T* const y = static_cast<T*>(s.y) + t * s.frame_size() + start;
  int64_t i = 0;
  for (; i + kLanes<S> <= count; i += kLanes<S>) store(y + i, load(sums + i));
  for (; i < count; ++i) y[i] = narrow<T>(sums[i]);
}

}  // namespace

void step(const Step& s, const Context& context) {
  const int64_t items = ceil_div(s.frame_size(), kRun) * s.frames;
  const int threads = worthwhile_threads(context, items, s.frames * s.frame_size() * s.taps / 2);
  switch_dtype(s.dtype, [&](auto tag) {
    using T = decltype(tag);
    prepare_result(s.next_history, (s.taps - 1) * s.frame_size() * sizeof(T));
    parallel_for(items, threads, [&](int64_t item, int) { run_item<T>(s, item % s.frames, item / s.frames * kRun); });
  });
}

}  // namespace tw::TW_ISA
