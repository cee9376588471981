// The vector operations that number.h and the CPU kernels use beyond common/cpu/simd.h.
#pragma once

#include <immintrin.h>

#include <utility>

#include "common/cpu/simd.h"

namespace tw::TW_ISA {

template <typename V>
using Lane = std::decay_t<decltype(V{}[0])>;
// The result of comparing two V: all ones or all zeros in each lane.
template <typename V>
using MaskOf = decltype(V{} < V{});

// These two return `b` if either is NaN.
template <typename V>
TW_INLINE V larger(V a, V b) {
  return a > b ? a : b;
}
template <typename V>
TW_INLINE V smaller(V a, V b) {
  return a < b ? a : b;
}

template <typename V>
TW_INLINE V magnitude(V a) {
  if constexpr (std::is_integral_v<Lane<V>>) {
    return a < 0 ? -a : a;
  } else {
    return bit_cast<V>(bit_cast<MaskOf<V>>(a) & ~bit_cast<MaskOf<V>>(-V{}));
  }
}

// `a` where the sign bit of `sign` is set, else `b`.
template <typename V>
TW_INLINE V if_negative(V sign, V a, V b) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_blendv_ps(b, a, sign);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm256_blendv_pd(b, a, sign);
#endif
  return bit_cast<MaskOf<V>>(sign) < 0 ? a : b;
}

TW_INLINE Vec<float> quotient(Vec<float> a, Vec<float> b) { return a / b; }

// a * b + c, without rounding the product to the lanes' precision.
template <typename V>
TW_INLINE V exact_fma(V a, V b, V c) {
#ifdef __AVX2__
  return fma(a, b, c);
#else
  using Longer = std::conditional_t<std::is_same_v<V, Vec<float>>, double, long double>;
  for (int lane = 0; lane < kLanes<Lane<V>>; ++lane) c[lane] = Longer{a[lane]} * b[lane] + c[lane];
  return c;
#endif
}

template <typename V>
TW_INLINE Lane<V> at(V vector, int lane) {
  return vector[lane];
}

template <typename V, typename Make, int... Lanes>
TW_INLINE V generate(Make make, std::integer_sequence<int, Lanes...>) {
  return V{static_cast<Lane<V>>(make(Lanes))...};
}

// The vector of make(0), make(1) and so on.
template <typename V, typename Make>
TW_INLINE V generate(Make make) {
  return generate<V>(make, std::make_integer_sequence<int, kLanes<Lane<V>>>{});
}

// Lane i of the result is lane i + Shift of `low` followed by `high`.
template <int Shift, typename V>
TW_INLINE V window(V low, V high) {
#ifdef __AVX2__
  constexpr int bytes = Shift * sizeof(Lane<V>);
  const __m256i first = bit_cast<__m256i>(low), last = bit_cast<__m256i>(high);
  const __m256i middle = _mm256_permute2x128_si256(first, last, 0x21);
  return bit_cast<V>(bytes < 16 ? _mm256_alignr_epi8(middle, first, bytes % 16)
                                : _mm256_alignr_epi8(last, middle, bytes % 16));
#else
  return __builtin_shuffle(low, high, generate<MaskOf<V>>([](int lane) { return lane + Shift; }));
#endif
}

// In a sequence of vectors, the value before each lane of `current`, and the value after.
template <typename V>
TW_INLINE V preceding(V before, V current) {
  return window<kLanes<Lane<V>> - 1>(before, current);
}
template <typename V>
TW_INLINE V following(V current, V after) {
  return window<1>(current, after);
}

// Combines all lanes in a fixed order, and leaves the result in each.
template <typename V, typename Combine, int Distance = kLanes<Lane<V>> / 2>
TW_INLINE V fold(V vector, Combine combine) {
  if constexpr (Distance == 0) {
    return vector;
  } else {
    const V other = __builtin_shuffle(vector, generate<MaskOf<V>>([](int lane) { return lane ^ Distance; }));
    return fold<V, Combine, Distance / 2>(combine(vector, other), combine);
  }
}
template <typename V>
TW_INLINE V fold_sum(V vector) {
  return fold(vector, [](V a, V b) { return a + b; });
}
template <typename V>
TW_INLINE V fold_max(V vector) {
  return fold(vector, [](V a, V b) { return larger(a, b); });
}

// Treats subnormal numbers as zero until the end of the scope. Posteriors decay through them, and they are slow.
class FlushSubnormals {
 public:
  FlushSubnormals() { _mm_setcsr(previous_ | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(previous_); }

 private:
  const unsigned previous_ = _mm_getcsr();
};

}  // namespace tw::TW_ISA
