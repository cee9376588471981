// The exponential of the loops over all classes, which take half of the time for short targets.
#pragma once

#include "common/cpu/simd.h"
#include "common/exponential.h"

namespace tw::TW_ISA {

// exp_negative(x) * scale + addend. The length of its chain limits those loops, so this evaluates the same polynomial
// in pairs of terms, and leaves out the low part of log 2, which is smaller than the rounding of x.
TW_INLINE Vec<float> scaled_exp(Vec<float> x, Vec<float> scale, Vec<float> addend) {
  using F = Format<float>;
  using V = Vec<float>;
  x = larger(V(F::kUnderflow), x);
  V rounded = fma(x, V(float(kLog2E)), V(F::kRounder + F::kBias));
  V r = fma(rounded - (F::kRounder + F::kBias), V(float(-kLn2)), x), square = r * r;
  V high = fma(square, V(0.00138123077f), fma(r, V(0.00836982299f), V(0.041668497f)));
  V middle = fma(square, high, fma(r, V(0.166665107f), V(0.49999994f)));
  V power = bit_cast<V>(bit_cast<Bits<float>>(rounded) << F::kMantissaBits);
  return fma(fma(square, middle, r + 1.0f), power * scale, addend);
}

TW_INLINE Vec<double> scaled_exp(Vec<double> x, Vec<double> scale, Vec<double> addend) {
  return fma(exp_negative<double>(x), scale, addend);
}

}  // namespace tw::TW_ISA
