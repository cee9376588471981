// A number as the sum of two float32s: about 48 bits, on cards whose float64 is 64 times slower than their float32.
#pragma once

#include "common/cuda/scalar.cuh"

namespace tw::cuda {

// `high` follows plain float32 arithmetic, and `low` gathers what that rounds away, so it does not delay `high`.
struct alignas(8) DoubleFloat {
  float high = 0, low = 0;

  TW_INLINE float rounded() const { return high + low; }
  // Moves into `high` what it can hold. Long recursions need this now and then, or `low` loses its own digits.
  TW_INLINE DoubleFloat tidied() const { return {rounded(), low - (rounded() - high)}; }
};

TW_INLINE DoubleFloat operator+(DoubleFloat a, DoubleFloat b) {
  const float sum = a.high + b.high, b_seen = sum - a.high;
  return {sum, (a.low + b.low) + ((a.high - (sum - b_seen)) + (b.high - b_seen))};
}

TW_INLINE DoubleFloat operator-(DoubleFloat a, DoubleFloat b) { return a + DoubleFloat{-b.high, -b.low}; }

// __fmul_rn is never fused into a later sum, which would change the error that was just measured.
TW_INLINE DoubleFloat operator*(DoubleFloat a, float b) {
  const float product = __fmul_rn(a.high, b);
  return {product, fmaf(a.low, b, fmaf(a.high, b, -product))};
}

TW_INLINE DoubleFloat operator*(DoubleFloat a, DoubleFloat b) {
  const DoubleFloat product = a * b.high;
  return {product.high, fmaf(a.high, b.low, product.low)};
}

// exp(r) / estimate - 1, for |r| up to about 0.39.
TW_INLINE float exp_error(DoubleFloat r, float estimate) {
  // The series times 11! / 8 has coefficients that float32 holds exactly.
  float coefficient = 0.125f;
  DoubleFloat sum{coefficient};
#pragma unroll
  for (int term = 11; term > 0; --term) sum = sum * r + DoubleFloat{coefficient *= term};
  return (sum - DoubleFloat{estimate} * coefficient).rounded() / sum.high;
}

}  // namespace tw::cuda
