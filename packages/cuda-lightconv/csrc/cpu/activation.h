#pragma once

#include "common/cpu/simd.h"
#include "common/exponential.h"
#include "problem.h"

namespace tw::TW_ISA {

// Applies an activation other than kNone. Only the gradient uses `second_input`.
template <typename S>
TW_INLINE Vec<S> activate(Activation activation, Vec<S> sum, Vec<S> second_input) {
  const Vec<S> one(1), small = exp_negative<S>(-magnitude(sum)), scale = one / (one + small);
  const Vec<S> sigmoid = if_negative(sum, small, one) * scale;
  if (activation == Activation::kSilu) return sum * sigmoid;
  return second_input * sigmoid * fma(sum, if_negative(sum, one, small) * scale, one);
}

}  // namespace tw::TW_ISA
