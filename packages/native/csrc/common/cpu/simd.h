// xsimd's vectors, and what works on each lane alone.
//
// A kernel file is compiled once per instruction set, with TW_ISA set to its name. Everything that it defines belongs
// in `namespace tw::TW_ISA`, so that the linker never merges two copies. Only extensions.h knows which set that is.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/cpu/extensions.h"

namespace tw::TW_ISA {

template <typename V>
using Lane = typename V::value_type;

using xsimd::fma;  // Fused where the instruction set can. The compiler fuses nothing by itself.

template <typename T>
TW_INLINE Vec<T> broadcast(T value) {
  return Vec<T>(value);
}

template <typename T>
TW_INLINE T at(Vec<T> vector, int lane) {
  return vector.get(lane);
}

// `a` where `condition` holds, else `b`. The condition may come from any type of the same size.
template <typename U, typename T>
TW_INLINE Vec<T> where(xsimd::batch_bool<U> condition, Vec<T> a, Vec<T> b) {
  return xsimd::select(xsimd::batch_bool_cast<T>(condition), a, b);
}

// `a` where the sign bit of `sign` is set, else `b`.
template <typename T>
TW_INLINE Vec<T> if_negative(Vec<T> sign, Vec<T> a, Vec<T> b) {
  return where(bit_cast<Vec<xsimd::as_integer_t<T>>>(sign) < 0, a, b);
}

// These two return `b` if either is NaN.
template <typename T>
TW_INLINE Vec<T> larger(Vec<T> a, Vec<T> b) {
  return kMaxKeepsFirst || std::is_integral_v<T> ? xsimd::max(b, a) : where(a > b, a, b);
}
template <typename T>
TW_INLINE Vec<T> smaller(Vec<T> a, Vec<T> b) {
  return kMaxKeepsFirst || std::is_integral_v<T> ? xsimd::min(b, a) : where(a < b, a, b);
}

template <typename T>
TW_INLINE Vec<T> magnitude(Vec<T> a) {
  return xsimd::abs(a);
}

TW_INLINE Vec<float> quotient(Vec<float> a, Vec<float> b) { return a / b; }

// a * b + c, without rounding the product to the lanes' precision.
template <typename T>
TW_INLINE Vec<T> exact_fma(Vec<T> a, Vec<T> b, Vec<T> c) {
  if constexpr (kFusesMultiplyAdd) {
    return fma(a, b, c);
  } else {
    using Longer = std::conditional_t<std::is_same_v<T, float>, double, long double>;
    T lanes[kLanes<T>];
    for (int i = 0; i < kLanes<T>; ++i) lanes[i] = static_cast<T>(Longer{at(a, i)} * at(b, i) + at(c, i));
    return Vec<T>::load_unaligned(lanes);
  }
}

// The bfloat16 nearest to a float or to each of a vector's, ties to even, in the low bits. NaN needs care.
template <typename Bits>
TW_INLINE Bits round_to_bfloat16(Bits bits) {
  return (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
inline constexpr uint32_t kBFloat16NaN = 0x7fc0;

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
    return {static_cast<uint16_t>(value != value ? kBFloat16NaN : round_to_bfloat16(bit_cast<uint32_t>(value)))};
  } else {
    return value;
  }
}

// One vector, of float where the type is narrow. No alignment is needed.
TW_INLINE Vec<float> load(const float* source) { return Vec<float>::load_unaligned(source); }
TW_INLINE Vec<double> load(const double* source) { return Vec<double>::load_unaligned(source); }
TW_INLINE Vec<float> load(const Half* source) { return load_halves(source); }
TW_INLINE Vec<float> load(const BFloat16* source) { return bit_cast<Vec<float>>(load_words(source) << 16); }

TW_INLINE void store(float* target, Vec<float> vector) { vector.store_unaligned(target); }
TW_INLINE void store(double* target, Vec<double> vector) { vector.store_unaligned(target); }
TW_INLINE void store(Half* target, Vec<float> vector) { store_halves(target, vector); }
TW_INLINE void store(BFloat16* target, Vec<float> vector) {
  const Vec<uint32_t> rounded = round_to_bfloat16(bit_cast<Vec<uint32_t>>(vector));
  store_words(target, where(vector == vector, rounded, broadcast(kBFloat16NaN)));
}

// `store` to an aligned address, without first reading its cache line. The thread must then call `finish_streams`.
template <typename T>
TW_INLINE void stream(T* target, Vec<Accumulator<T>> vector) {
  if constexpr (std::is_floating_point_v<T>) {
    vector.store(target, xsimd::stream_mode{});
  } else {
    store(target, vector);
  }
}

}  // namespace tw::TW_ISA
