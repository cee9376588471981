// Probabilities as a mantissa and an exponent of their own, which have the range of logarithms and the precision of
// plain numbers. Sums and products of them need no transcendental function.
//
// The CPU runs this on vectors and the GPU on scalars. Include common/cpu/simd.h or common/cuda/scalar.cuh, for Vec.
#pragma once

#include <cmath>

#include "common/exponential.h"
#include "problem.h"

namespace tw::TW_ISA {

using namespace ctc;

// What rounding took from `difference`, which is a - b.
template <typename V>
TW_INLINE V rounding_error(V a, V b, V difference) {
  const V b_seen = a - difference;
  return (a - (difference + b_seen)) + (b_seen - b);
}

// A share says how a sum a + b divides between its terms. Its size is the fraction of the term with the lower exponent,
// so that a tiny fraction keeps its digits, and its sign bit is set if that term is a.
template <typename Real>
struct Parts {
  Vec<Real> a, b;
};

template <typename Real>
TW_INLINE Parts<Real> divide(Vec<Real> whole, Vec<Real> share) {
  const Vec<Real> minor = whole * magnitude(share), major = whole - minor;
  return {if_negative(share, minor, major), if_negative(share, major, minor)};
}

// mantissa * 2^exponent, in float32. It serves the rows for which `suffices` holds.
struct alignas(std::max<size_t>(8, alignof(Vec<float>))) Scaled32 {
  using Real = float;
  static constexpr float kLeastScore = -0x1p20f;  // A score further below its frame's top counts as -inf.
  static constexpr int kZeroExponent = -(1 << 29);

  Vec<float> mantissa;
  Vec<int32_t> exponent;

  static TW_INLINE Scaled32 one() { return {broadcast(1.0f), broadcast(0)}; }
  static TW_INLINE Scaled32 zero() { return {broadcast(1.0f), broadcast(kZeroExponent)}; }

  // exp(x - top), for x <= top.
  static TW_INLINE Scaled32 exp(Vec<float> x, Vec<float> top) {
    using F = Format<float>;
    const Vec<float> difference = x - top;
    const auto in_range = difference > kLeastScore;
    const Vec<float> rounded = fma(difference, broadcast(float(kLog2E)), broadcast(F::kRounder));
    const Vec<float> k = rounded - F::kRounder;
    const Vec<float> r = exact_fma(k, broadcast(float(-kLn2)), difference) +
                         fma(k, broadcast(-F::kLn2Low), rounding_error(x, top, difference));
    const auto power = bit_cast<Vec<int32_t>>(bit_cast<Bits<float>>(rounded) - 0x4b400000u);
    return {where(in_range, exp_near_zero(r), broadcast(1.0f)), where(in_range, power, broadcast(kZeroExponent))};
  }

  // 2^-distance, or zero.
  static TW_INLINE Vec<float> falloff(Vec<int32_t> distance) {
    return bit_cast<Vec<float>>(larger(127 - distance, broadcast(0)) << 23);
  }

  // Whether this total, over scores of at most 0, is exact enough.
  // - The paths that were dropped number under 3^frames.
  // - A loss near zero is a small difference of large terms.
  // - So is the gradient of logits in a frame where several classes are likely and right. `greedy_loss`, the sum of the
  //   frames' log(1 + rest), counts such frames. Rounding leaves an error of up to 6e-8 * sqrt(greedy_loss) in a
  //   gradient whose norm can be as low as loss / sqrt(frames), and their ratio is kept under 6e-6.
  static TW_INLINE bool suffices(double log_total, double loss, double greedy_loss, int frames) {
    return log_total > kLeastScore + 1.1 * frames + 128 && loss * loss > ::fmax(0x1p-13 * greedy_loss * frames, 0x1p-6);
  }

  static TW_INLINE Scaled32 select(Vec<float> sign, Scaled32 a, Scaled32 b) {
    const Vec<float> power = if_negative(sign, bit_cast<Vec<float>>(a.exponent), bit_cast<Vec<float>>(b.exponent));
    return {if_negative(sign, a.mantissa, b.mantissa), bit_cast<Vec<int32_t>>(power)};
  }

  static TW_INLINE Scaled32 add(Scaled32 a, Scaled32 b, Vec<float>& share) {
    const Vec<int32_t> lead = a.exponent - b.exponent;
    const Vec<float> sign = bit_cast<Vec<float>>(lead);
    const Vec<float> minor = if_negative(sign, a.mantissa, b.mantissa) * falloff(magnitude(lead));
    const Vec<float> sum = if_negative(sign, b.mantissa, a.mantissa) + minor;
    share = bit_cast<Vec<float>>(bit_cast<Bits<float>>(quotient(minor, sum)) |
                                 (bit_cast<Bits<float>>(lead) & kSignBit<float>));
    return {sum, larger(a.exponent, b.exponent)};
  }

  // The mantissa of a product lies in [1, 2).
  static TW_INLINE Scaled32 multiply(Scaled32 a, Scaled32 b) {
    const auto bits = bit_cast<Vec<int32_t>>(a.mantissa * b.mantissa);
    return {bit_cast<Vec<float>>((bits & 0x007fffff) | 0x3f800000),
            larger(a.exponent + (b.exponent - 127) + (bits >> 23), broadcast(kZeroExponent))};
  }

  // a / sum, where `a` was added into `sum`.
  static TW_INLINE Vec<float> fraction(Scaled32 a, Scaled32 sum) {
    return a.mantissa / sum.mantissa * falloff(sum.exponent - a.exponent);
  }

  // As a plain number, if it is at most 1.
  TW_INLINE Vec<float> plain() const { return mantissa * falloff(-exponent); }
  TW_INLINE double log(int lane) const { return ::log(double{at(mantissa, lane)}) + at(exponent, lane) * kLn2; }
};

// mantissa * 2^exponent * e^coarse, in float64. `coarse` takes the bulk of scores such as -1e30, which would otherwise
// swallow every digit of the exponent.
struct Scaled64 {
  using Real = double;

  Vec<double> mantissa, exponent, coarse;

  static TW_INLINE Scaled64 one() { return {broadcast(1.0), broadcast(0.0), broadcast(0.0)}; }
  static TW_INLINE Scaled64 zero() { return {broadcast(1.0), broadcast(0.0), broadcast(-kInfinity<double>)}; }

  // exp(x - top).
  static TW_INLINE Scaled64 exp(Vec<double> x, Vec<double> top) {
    using F = Format<double>;
    const Vec<double> difference = x - top, none = broadcast(0.0);
    // A multiple of 2^40 with at most 40 significant bits, so that sums of them do not depend on their order.
    const auto moderate = magnitude(difference) < 0x1p80;
    const Vec<double> truncated = bit_cast<Vec<double>>(bit_cast<Bits<double>>(difference) >> 13 << 13);
    const Vec<double> bulk = where(moderate, (difference + 0x1.8p92) - 0x1.8p92, truncated);
    const Vec<double> fine = where(moderate, difference - bulk, none);
    Vec<double> error = rounding_error(x, top, difference);
    error = where(magnitude(error) < 0x1p40, error, none);
    const Vec<double> k = fma(fine + error, broadcast(kLog2E), broadcast(F::kRounder)) - F::kRounder;
    const Vec<double> r = exact_fma(k, broadcast(-kLn2), fine) + fma(k, broadcast(-F::kLn2Low), error);
    return {exp_near_zero(r), k, bulk};
  }

  // 2^-distance, or zero. NaN, which is the distance between two zeros, gives zero too.
  static TW_INLINE Vec<double> falloff(Vec<double> distance) {
    const Vec<double> field = (Format<double>::kRounder + 1023) - smaller(distance, broadcast(1023.0));
    return bit_cast<Vec<double>>(bit_cast<Bits<double>>(field) << 52);
  }

  static TW_INLINE bool suffices(double, double, double, int) { return true; }

  static TW_INLINE Scaled64 select(Vec<double> sign, Scaled64 a, Scaled64 b) {
    return {if_negative(sign, a.mantissa, b.mantissa), if_negative(sign, a.exponent, b.exponent),
            if_negative(sign, a.coarse, b.coarse)};
  }

  static TW_INLINE Vec<double> lead_of(Scaled64 a, Scaled64 b) {
    return fma(a.coarse - b.coarse, broadcast(kLog2E), a.exponent - b.exponent);
  }

  static TW_INLINE Scaled64 add(Scaled64 a, Scaled64 b, Vec<double>& share) {
    const Vec<double> lead = lead_of(a, b);
    const Vec<double> minor = if_negative(lead, a.mantissa, b.mantissa) * falloff(magnitude(lead));
    const Vec<double> sum = if_negative(lead, b.mantissa, a.mantissa) + minor;
    share =
        bit_cast<Vec<double>>(bit_cast<Bits<double>>(minor / sum) | (bit_cast<Bits<double>>(lead) & kSignBit<double>));
    return {sum, if_negative(lead, b.exponent, a.exponent), if_negative(lead, b.coarse, a.coarse)};
  }

  static TW_INLINE Scaled64 multiply(Scaled64 a, Scaled64 b) {
    const auto bits = bit_cast<Bits<double>>(a.mantissa * b.mantissa);
    const Vec<double> carry = bit_cast<Vec<double>>(bits >> 52 | 0x4330000000000000u) - (0x1p52 + 1023);
    return {bit_cast<Vec<double>>((bits & 0x000fffffffffffffu) | 0x3ff0000000000000u),
            a.exponent + (b.exponent + carry), a.coarse + b.coarse};
  }

  static TW_INLINE Vec<double> fraction(Scaled64 a, Scaled64 sum) {
    return a.mantissa / sum.mantissa * falloff(magnitude(lead_of(sum, a)));
  }

  TW_INLINE Vec<double> plain() const { return mantissa * falloff(-(exponent + coarse)); }
  TW_INLINE double log(int lane) const {
    return ::log(at(mantissa, lane)) + at(exponent, lane) * kLn2 + at(coarse, lane);
  }
};

template <typename T>
struct alignas(std::max(sizeof(T) <= 8 ? 2 * sizeof(T) : 1, alignof(T))) Pair {
  T blank, label;
};

// One frame of the recursion, before its emissions. `previous` is the label of the pair before, and `skips` is negative
// if it differs from this pair's, so that the blank between them is optional.
template <typename Number>
TW_INLINE Pair<Number> advance(Pair<Number> pair, Number previous, Vec<typename Number::Real> skips,
                               Pair<Vec<typename Number::Real>>& shares) {
  Number blank = Number::add(pair.blank, previous, shares.blank);
  return {blank, Number::add(pair.label, Number::select(skips, blank, pair.blank), shares.label)};
}

// Takes posteriors one frame back through `advance`. Returns the part that belongs to the label of the pair before.
template <typename Real>
TW_INLINE Vec<Real> retreat(Pair<Vec<Real>>& pair, Vec<Real> skips, Pair<Vec<Real>> shares) {
  Parts<Real> label = divide<Real>(pair.label, shares.label);
  const Vec<Real> skipping = if_negative(skips, label.b, Vec<Real>{});
  Parts<Real> blank = divide<Real>(pair.blank + skipping, shares.blank);
  pair = {blank.a + (label.b - skipping), label.a};
  return blank.b;
}

// Records a row's loss. `offset` is the sum over its frames of what their emissions were divided by, as a logarithm.
// From logits only rounding can make it negative, unless a label is the blank: some paths then count more than once.
template <typename Number, typename Loss>
TW_INLINE void record_loss(Row& row, double log_total, double offset, bool from_logits, bool blank_is_label) {
  const double loss = offset - log_total;
  row.loss = from_logits && !blank_is_label && loss < 0 ? 0 : loss;
  if (offset != offset) {
    row.outcome = Outcome::kUndefined;
  } else if (!Number::suffices(log_total, loss, from_logits ? offset : 0, row.frames)) {
    row.outcome = Outcome::kNeedsMoreDigits;
  } else {
    row.outcome = static_cast<Loss>(loss) == kInfinity<Loss> ? Outcome::kImpossible : Outcome::kFinite;
  }
}

TW_INLINE double final_loss(const Row& row, bool zero_infinity) {
  if (row.outcome == Outcome::kImpossible) return zero_infinity ? 0 : kInfinity<double>;
  return row.outcome == Outcome::kFinite ? row.loss : kNaN;
}

}  // namespace tw::TW_ISA
