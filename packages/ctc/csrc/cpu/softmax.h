// Reading one frame of the input, and summing its exponentials.
#pragma once

#include "cpu/vector.h"
#include "number.h"

namespace tw::TW_ISA {

// The frame as contiguous Real values, padded with -inf to at least one vector. `buffer` is used if it is not so yet.
template <typename Real>
const Real* read_frame(const Batch& batch, int64_t t, int64_t n, Real* buffer) {
  return switch_dtype(batch.sizes.dtype, [&](auto tag) -> const Real* {
    using T = decltype(tag);
    const T* source = batch.scores.frame<T>(t, n);
    const int64_t classes = batch.sizes.classes, stride = batch.scores.class_stride;
    int64_t c = 0;
    if (stride == 1 && classes >= kLanes<Real>) {
      if constexpr (std::is_same_v<T, Real>) {
        return source;
      } else if constexpr (std::is_same_v<Accumulator<T>, Real>) {
        for (; c + kLanes<Real> <= classes; c += kLanes<Real>) store(buffer + c, load(source + c));
      } else {
        for (; c < classes; ++c) buffer[c] = widen(source[c]);
      }
    }
    for (; c < classes; ++c) buffer[c] = widen(source[c * stride]);
    for (; c < kLanes<Real>; ++c) buffer[c] = -kInfinity<Real>;
    return buffer;
  });
}

// `count` fills at least one vector. `rest` is NaN if there is a NaN or a +inf, or nothing but -inf.
// Meanwhile memory from `ahead` on is prefetched, `ahead_step` bytes for each vector.
template <typename Real>
TW_INLINE Softmax<Real> sum_frame(const Real* x, int64_t count, const char* ahead, int ahead_step) {
  using V = Vec<Real>;
  constexpr int lanes = kLanes<Real>;
  const int64_t whole = count / lanes * lanes;
  const V last = load(x + count - lanes);
  V top = last, other = last;
  int64_t c = 0;
  for (; c + 4 * lanes <= whole; c += 4 * lanes) {
    top = larger(top, larger(load(x + c), load(x + c + lanes)));
    other = larger(other, larger(load(x + c + 2 * lanes), load(x + c + 3 * lanes)));
  }
  for (; c < whole; c += lanes) top = larger(top, load(x + c));
  top = fold_max(larger(top, other));

  V sum{};
  MaskOf<V> ties{};
  const auto include = [&](V value) {
    const V difference = value - top;
    const auto is_top = difference == 0;
    sum += is_top ? V{} : exp_negative<Real>(difference);
    ties -= is_top;
  };
  for (c = 0; c < whole; c += lanes, ahead += ahead_step) {
    __builtin_prefetch(ahead, 0, 2);
    include(load(x + c));
  }
  if (whole < count) {
    const auto is_new = generate<V>([](int lane) { return lane; }) >= Real(whole + lanes - count);
    include(is_new ? last : broadcast(-kInfinity<Real>));
  }
  return {top[0], fold_sum(sum)[0] + Real(fold_sum(ties)[0] - 1)};
}

}  // namespace tw::TW_ISA
