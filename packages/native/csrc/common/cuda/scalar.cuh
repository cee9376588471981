// What code that is written for vectors needs, with one lane: on the GPU the threads are the lanes.
#pragma once

#include <cstring>

#include "common/cuda/convert.cuh"
#include "common/cuda/launch.cuh"

#define TW_ISA cuda
#define TW_INLINE __device__ __forceinline__

namespace tw::cuda {

template <typename T>
using Vec = T;

template <typename To, typename From>
TW_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

template <typename T>
TW_INLINE T broadcast(T value) {
  return value;
}
template <typename T>
TW_INLINE T at(T value, int) {
  return value;
}

TW_INLINE float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
TW_INLINE double fma(double a, double b, double c) { return ::fma(a, b, c); }
template <typename T>
TW_INLINE T exact_fma(T a, T b, T c) {
  return fma(a, b, c);
}

template <typename T>
TW_INLINE T where(bool condition, T a, T b) {
  return condition ? a : b;
}

// These two return `b` if either is NaN.
template <typename T>
TW_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}
template <typename T>
TW_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

TW_INLINE int magnitude(int a) { return abs(a); }
TW_INLINE float magnitude(float a) { return fabsf(a); }
TW_INLINE double magnitude(double a) { return fabs(a); }

// `a` if the sign bit of `sign` is set, else `b`.
TW_INLINE float if_negative(float sign, float a, float b) { return bit_cast<int32_t>(sign) < 0 ? a : b; }
TW_INLINE double if_negative(double sign, double a, double b) { return bit_cast<int64_t>(sign) < 0 ? a : b; }

// Within two units in the last place, for a divisor near 1. __fdividef would also provide for subnormal divisors.
TW_INLINE float quotient(float a, float b) {
#ifdef __CUDA_ARCH__
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
  return a * reciprocal;
#else
  return a * (1 / b);
#endif
}

TW_INLINE float exponential(float x) { return expf(x); }
TW_INLINE double exponential(double x) { return ::exp(x); }

}  // namespace tw::cuda
