// The exponential, and the layout of floating-point numbers that it builds on.
//
// The CPU runs this on vectors and the GPU on scalars. First include what supplies Vec, such as common/cpu/simd.h.
#pragma once

#include <cstdint>
#include <limits>

namespace tw::TW_ISA {

template <typename Real>
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLog2E = 1.4426950408889634, kLn2 = 0.6931471805599453;

template <typename Real>
struct Format;
template <>
struct Format<float> {
  using Bits = uint32_t;
  static constexpr int kMantissaBits = 23, kBias = 127;
  static constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  static constexpr float kLn2Low = -1.904654323148236e-9f;
  static constexpr float kUnderflow = -88;  // The exponential of this is built with an exponent field of zero.
};
template <>
struct Format<double> {
  using Bits = uint64_t;
  static constexpr int kMantissaBits = 52, kBias = 1023;
  static constexpr double kRounder = 0x1.8p52;
  static constexpr double kLn2Low = 2.3190468138462996e-17;
  static constexpr double kUnderflow = -709;
};

template <typename Real>
using Bits = Vec<typename Format<Real>::Bits>;
template <typename Real>
inline constexpr typename Format<Real>::Bits kSignBit = typename Format<Real>::Bits{1} << (8 * sizeof(Real) - 1);

// exp(r) for |r| up to about 0.39, and exactly 1 at 0. Its errors add up along a row, so no product is rounded.
TW_INLINE Vec<float> exp_near_zero(Vec<float> r) {
  Vec<float> sum = exact_fma(broadcast(0.00138123077f), r, broadcast(0.00836982299f));
  sum = exact_fma(sum, r, broadcast(0.041668497f));
  sum = exact_fma(sum, r, broadcast(0.166665107f));
  sum = exact_fma(sum, r, broadcast(0.49999994f));
  sum = exact_fma(sum, r, broadcast(1.0f));
  return exact_fma(sum, r, broadcast(1.0f));
}

template <int Term = 0>
TW_INLINE Vec<double> exp_near_zero(Vec<double> r, double coefficient = 1) {
  if constexpr (Term == 13) {
    return broadcast(coefficient);
  } else {
    return fma(exp_near_zero<Term + 1>(r, coefficient / (Term + 1)), r, broadcast(coefficient));
  }
}

// exp(x) for x <= 0. What would be subnormal is zero, and NaN stays NaN.
template <typename Real>
TW_INLINE Vec<Real> exp_negative(Vec<Real> x) {
  using F = Format<Real>;
  x = larger(broadcast(F::kUnderflow), x);
  const Vec<Real> rounded = fma(x, broadcast(Real(kLog2E)), broadcast(F::kRounder + F::kBias));
  const Vec<Real> k = rounded - (F::kRounder + F::kBias);
  const Vec<Real> r = fma(k, broadcast(-F::kLn2Low), fma(k, broadcast(Real(-kLn2)), x));
  return exp_near_zero(r) * bit_cast<Vec<Real>>(bit_cast<Bits<Real>>(rounded) << F::kMantissaBits);
}

}  // namespace tw::TW_ISA
