// Probabilities as plain float64 numbers, with the operations of those in number.h.
//
// They serve a row that a model has learnt. Its loss is too near zero for float32, but nearly all of its probability
// lies within a few labels of the best path, so the range does not matter and the other states can be dropped.
#pragma once

#include "common/cpu/simd.h"
#include "number.h"

namespace tw::TW_ISA {

struct Plain {
  using Real = double;
  static constexpr double kMostLoss = 500;  // Beyond this, states that matter could underflow.

  Vec<double> value;

  static TW_INLINE Plain one() { return {broadcast(1.0)}; }
  static TW_INLINE Plain zero() { return {broadcast(0.0)}; }
  static TW_INLINE Plain exp(Vec<double> x, Vec<double> top) { return {exp_negative<double>(x - top)}; }

  // The most that a state may hold and still be dropped, in a row whose loss is about `loss`. The emissions of a frame
  // sum to 1, so the total loses no more than the state held. The gradient of logits can be as small as `greedy_loss`.
  static double negligible(double loss, double greedy_loss) {
    return 0x1p-60 * std::exp(-loss) * std::min(greedy_loss, 1.0);
  }

  // The sweeps' states cannot tell: Lattice compares the total with what it expected.
  static TW_INLINE bool suffices(double, double, double, int) { return true; }

  static TW_INLINE Plain select(Vec<double> sign, Plain a, Plain b) { return {if_negative(sign, a.value, b.value)}; }

  static TW_INLINE Plain add(Plain a, Plain b, Vec<double>& share) {
    const Vec<double> sum = a.value + b.value;
    share = smaller(a.value, b.value) / larger(sum, broadcast(std::numeric_limits<double>::min()));
    share |= (a.value - b.value) & broadcast(-0.0);
    return {sum};
  }

  static TW_INLINE Plain multiply(Plain a, Plain b) { return {a.value * b.value}; }
  static TW_INLINE Vec<double> fraction(Plain a, Plain sum) { return a.value / sum.value; }
  TW_INLINE Vec<double> plain() const { return value; }
  TW_INLINE double log(int lane) const { return std::log(at(value, lane)); }
};

}  // namespace tw::TW_ISA
