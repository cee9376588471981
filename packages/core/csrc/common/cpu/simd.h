// Vectors for the CPU kernels, with loads and stores that convert from and to the narrow types.
//
// A kernel file is compiled once per instruction set, with TW_ISA set to `avx2` or `portable`. Everything it defines
// belongs in `namespace tw::TW_ISA`, so that the linker never merges the two copies.
#pragma once

#include <cstring>

#include "common/dtype.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define TW_INLINE inline __attribute__((always_inline))

namespace tw::TW_ISA {

#ifdef __AVX2__
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <typename T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <typename T, int Bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};

// A GCC vector: arithmetic, comparisons, `?:` and `[]` work on it.
template <typename T>
using Vec = typename VectorOf<T, kVectorBytes>::type;

template <typename To, typename From>
TW_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

template <typename T>
TW_INLINE Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

// a * b + c, fused where the instruction set can. The compiler fuses nothing by itself.
TW_INLINE Vec<float> fma(Vec<float> a, Vec<float> b, Vec<float> c) {
#ifdef __AVX2__
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

TW_INLINE Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) {
#ifdef __AVX2__
  return _mm256_fmadd_pd(a, b, c);
#else
  return a * b + c;
#endif
}

TW_INLINE float widen(float value) { return value; }
TW_INLINE double widen(double value) { return value; }
TW_INLINE float widen(BFloat16 value) { return bit_cast<float>(uint32_t{value.bits} << 16); }
TW_INLINE float widen(Half value) { return bit_cast<_Float16>(value); }

// Rounds to nearest, ties to even.
template <typename T>
TW_INLINE T narrow(Accumulator<T> value) {
  if constexpr (std::is_same_v<T, Half>) {
    return bit_cast<Half>(static_cast<_Float16>(value));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const uint32_t bits = bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else {
    return value;
  }
}

// Loads one vector of T itself, or of float where T is narrow. No alignment is needed.
template <typename T>
TW_INLINE auto load(const T* source) {
  if constexpr (std::is_class_v<T>) {
#ifdef __AVX2__
    const __m128i raw = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source));
    if constexpr (std::is_same_v<T, Half>) return Vec<float>(_mm256_cvtph_ps(raw));
    return bit_cast<Vec<float>>(_mm256_slli_epi32(_mm256_cvtepu16_epi32(raw), 16));
#else
    return Vec<float>{widen(source[0]), widen(source[1]), widen(source[2]), widen(source[3])};
#endif
  } else {
    Vec<T> vector;
    std::memcpy(&vector, source, sizeof vector);
    return vector;
  }
}

// The inverse of load.
template <typename T>
TW_INLINE void store(T* target, decltype(load(target)) vector) {
  if constexpr (std::is_class_v<T>) {
#ifdef __AVX2__
    __m128i raw;
    if constexpr (std::is_same_v<T, Half>) {
      raw = _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT);
    } else {
      const auto bits = bit_cast<Vec<uint32_t>>(vector);
      const auto rounded = bit_cast<__m256i>(vector != vector ? 0x7fc0u : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
      raw = _mm_packus_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
    }
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), raw);
#else
    for (int lane = 0; lane < kLanes<float>; ++lane) target[lane] = narrow<T>(vector[lane]);
#endif
  } else {
    std::memcpy(target, &vector, sizeof vector);
  }
}

// The sum of the lanes, in a fixed order.
template <typename V>
TW_INLINE auto sum_lanes(V vector) {
  constexpr int lanes = sizeof vector / sizeof vector[0];
  for (int half = lanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) vector[lane] += vector[lane + half];
  }
  return vector[0];
}

}  // namespace tw::TW_ISA
