// The arithmetic of dynamic convolution. A tile's lines are frames of `Vectors` vectors of channels. Taps lie by tap
// and then by frame, so that a softmax needs no sum across lanes.
#pragma once

#include "common/cpu/lanes.h"
#include "common/exponential.h"

namespace tw::TW_ISA::dynamic {

// A square of products fills one vector with its sums.
template <typename S>
inline constexpr int kSquareFrames = kLanes<S> < 4 ? kLanes<S> : 4;
template <typename S>
inline constexpr int kSquareTaps = kLanes<S> / kSquareFrames<S>;

// Adds `count` taps to the sums of two neighbouring frames, whose taps are neighbours too.
template <int Vectors, typename S>
TW_INLINE void filter_pair(Vec<S> (&sums)[2][Vectors], const S* lines, const S* taps, int64_t step, int64_t count) {
  constexpr int kWidth = Vectors * kLanes<S>;
  Vec<S> held[Vectors];
  for (int v = 0; v < Vectors; ++v) held[v] = load(lines + v * kLanes<S>);
#pragma GCC unroll 2
  for (int64_t k = 0; k < count; ++k, taps += step) {
    lines += kWidth;
    const Vec<S> first = broadcast(taps[0]), second = broadcast(taps[1]);
    for (int v = 0; v < Vectors; ++v) {
      sums[0][v] = fma(first, held[v], sums[0][v]);
      held[v] = load(lines + v * kLanes<S>);
      keep_in_register(held[v]);
      sums[1][v] = fma(second, held[v], sums[1][v]);
    }
  }
}

// Lane i of the result is the sum of the lanes of rows[i]. These are the steps of `transpose_square`.
template <typename S, int Distance = 1>
TW_INLINE Vec<S> sum_each(Vec<S> (&rows)[kLanes<S>]) {
  if constexpr (Distance == kLanes<S>) {
    return rows[0];
  } else {
    constexpr bool kAlternates = sizeof(S) == 4 && Distance < 4;
    using Even = std::conditional_t<kAlternates, Alternate<false>, Groups<Distance, false>>;
    using Odd = std::conditional_t<kAlternates, Alternate<true>, Groups<Distance, true>>;
#pragma GCC unroll 8
    for (int i = 0; i < kLanes<S>; i += 2 * Distance) {
      rows[i] = mix<Even>(rows[i], rows[i + Distance]) + mix<Odd>(rows[i], rows[i + Distance]);
    }
    return sum_each<S, 2 * Distance>(rows);
  }
}

// totals[k][t] += the sum over the channels of upstream[t] * window[t + k], for one square of frames and taps.
template <int Vectors, typename S>
TW_INLINE void add_square(S* totals, int64_t pitch, const S* upstream, const S* window) {
  constexpr int kWidth = Vectors * kLanes<S>, kFrames = kSquareFrames<S>, kTaps = kSquareTaps<S>;
  Vec<S> sums[kLanes<S>];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 4
    for (int t = 0; t < kFrames; ++t) {
      const Vec<S> own = load(upstream + t * kWidth + v * kLanes<S>);
#pragma GCC unroll 4
      for (int k = 0; k < kTaps; ++k) {
        const Vec<S> line = load(window + (t + k) * kWidth + v * kLanes<S>);
        sums[k * kFrames + t] = v ? fma(own, line, sums[k * kFrames + t]) : own * line;
      }
    }
  }
  S square[kLanes<S>];
  store(square, sum_each<S>(sums));
  for (int k = 0; k < kTaps; ++k) {
    for (int t = 0; t < kFrames; ++t) totals[k * pitch + t] += square[k * kFrames + t];
  }
}

// These two work on whole vectors of frames.
template <typename S>
void apply_softmax(S* taps, int64_t pitch, int64_t count, int64_t frames) {
  for (S* column = taps; column < taps + frames; column += kLanes<S>) {
    Vec<S> top = load(column), sum = broadcast(S{});
    for (int64_t k = 1; k < count; ++k) top = larger(load(column + k * pitch), top);
    for (int64_t k = 0; k < count; ++k) {
      const Vec<S> term = exp_negative<S>(load(column + k * pitch) - top);
      store(column + k * pitch, term);
      sum += term;
    }
    const Vec<S> reciprocal = S{1} / sum;
    for (int64_t k = 0; k < count; ++k) store(column + k * pitch, load(column + k * pitch) * reciprocal);
  }
}

template <typename S>
void differentiate_softmax(S* totals, const S* shares, int64_t pitch, int64_t count, int64_t frames) {
  for (int64_t t = 0; t < frames; t += kLanes<S>) {
    Vec<S> mean = broadcast(S{});
    for (int64_t i = t; i < count * pitch; i += pitch) mean = fma(load(shares + i), load(totals + i), mean);
    for (int64_t i = t; i < count * pitch; i += pitch) store(totals + i, load(shares + i) * (load(totals + i) - mean));
  }
}

}  // namespace tw::TW_ISA::dynamic
