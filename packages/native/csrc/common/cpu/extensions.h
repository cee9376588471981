// What xsimd lacks. This is the one file that asks which instruction set it is compiled for, and each thing in it has a
// form that compiles anywhere. Kernels include simd.h.
#pragma once

#include <algorithm>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "common/dtype.h"

#define TW_INLINE inline __attribute__((always_inline))
#define TW_INLINE_LAMBDA __attribute__((always_inline))

namespace tw::TW_ISA {

template <typename T>
using Vec = xsimd::batch<T>;
template <typename T>
inline constexpr int kLanes = Vec<T>::size;
inline constexpr int kVectorBytes = sizeof(Vec<float>), kCacheLine = 64;

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

#ifdef __FP_FAST_FMAF
inline constexpr bool kFusesMultiplyAdd = true;
#else
inline constexpr bool kFusesMultiplyAdd = false;
#endif

// Whether xsimd's max and min return their first argument if either is NaN.
#ifdef __SSE2__
inline constexpr bool kMaxKeepsFirst = true;
#else
inline constexpr bool kMaxKeepsFirst = false;
#endif

template <typename To, typename From>
TW_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}
template <typename To, typename From>
TW_INLINE To bit_cast(Vec<From> from) {
  return xsimd::bitwise_cast<typename To::value_type>(from);
}

// Stops the compiler from loading `vector` anew for each of its uses.
template <typename T>
TW_INLINE void keep_in_register([[maybe_unused]] Vec<T>& vector) {
#ifdef __SSE2__
  asm("" : "+v"(vector.data));
#endif
}

// Orders streaming stores before the thread's later ones.
TW_INLINE void finish_streams() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

// 16-bit values, one to each 32-bit lane.
TW_INLINE Vec<uint32_t> load_words(const BFloat16* source) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source)));
#elif defined(__AVX2__)
  return _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source)));
#else
  return Vec<uint32_t>::load_unaligned(&source->bits);
#endif
}

TW_INLINE void store_words(BFloat16* target, Vec<uint32_t> words) {
#if defined(__AVX512F__)
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), _mm512_maskz_cvtepi32_epi16(0xffff, words));
#elif defined(__AVX2__)
  const __m128i packed = _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(target), packed);
#else
  words.store_unaligned(&target->bits);
#endif
}

TW_INLINE Vec<float> load_halves(const Half* source) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source)));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source)));
#elif defined(__aarch64__)
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&source->bits)));
#else
  return Vec<float>::load_unaligned(reinterpret_cast<const _Float16*>(source));
#endif
}

TW_INLINE void store_halves(Half* target, Vec<float> vector) {
#if defined(__AVX512F__)
  const __m256i halves = _mm512_maskz_cvtps_ph(0xffff, vector, _MM_FROUND_TO_NEAREST_INT);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), halves);
#elif defined(__F16C__)
  _mm_storeu_si128(reinterpret_cast<__m128i*>(target), _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  vst1_u16(&target->bits, vreinterpret_u16_f16(vcvt_f16_f32(vector)));
#else
  vector.store_unaligned(reinterpret_cast<_Float16*>(target));
#endif
}

// Loads a vector, with zeros in the lanes outside [low, high), which it does not read.
template <typename T>
TW_INLINE Vec<T> load_lanes(const T* source, int low, int high) {
#ifdef __AVX2__
  const auto words = reinterpret_cast<const float*>(source);
  const Vec<int> lanes = xsimd::make_iota_batch_constant<int>().as_batch() >> (sizeof(T) / 8);
  const auto mask = (lanes >= low) & (lanes < high);
#ifdef __AVX512F__
  return bit_cast<Vec<T>>(Vec<float>(_mm512_maskz_loadu_ps(mask, words)));
#else
  return bit_cast<Vec<T>>(Vec<float>(_mm256_maskload_ps(words, mask)));
#endif
#else
  T lanes[kLanes<T>] = {};
  for (int i = std::max(low, 0); i < std::min(high, kLanes<T>); ++i) lanes[i] = source[i];
  return Vec<T>::load_unaligned(lanes);
#endif
}

// Treats subnormal numbers as zero until the end of the scope, because they are slow.
class FlushSubnormals {
 public:
  FlushSubnormals() { write(previous_ | kFlags); }
  ~FlushSubnormals() { write(previous_); }

 private:
#if defined(__SSE2__)
  static constexpr unsigned kFlags = 0x8040;
  static unsigned read() { return _mm_getcsr(); }
  static void write(unsigned control) { _mm_setcsr(control); }
#elif defined(__aarch64__)
  static constexpr unsigned kFlags = 1 << 24;
  static unsigned read() { return __builtin_aarch64_get_fpcr(); }
  static void write(unsigned control) { __builtin_aarch64_set_fpcr(control); }
#else
  static constexpr unsigned kFlags = 0;
  static unsigned read() { return 0; }
  static void write(unsigned) {}
#endif
  const unsigned previous_ = read();
};

}  // namespace tw::TW_ISA
