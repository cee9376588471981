// What moves values between the lanes of vectors.
#pragma once

#include <utility>

#include "common/cpu/simd.h"

namespace tw::TW_ISA {

template <typename V, typename Make, int... Lanes>
TW_INLINE V generate(Make make, std::integer_sequence<int, Lanes...>) {
  return V(static_cast<Lane<V>>(make(Lanes))...);
}

// The vector of make(0), make(1) and so on.
template <typename V, typename Make>
TW_INLINE V generate(Make make) {
  return generate<V>(make, std::make_integer_sequence<int, V::size>{});
}

template <typename T>
TW_INLINE Vec<T> lane_indices() {
  return generate<Vec<T>>([](int lane) { return lane; });
}

// Lane i of the result is lane Order::get(i, lanes) of `low` followed by `high`.
template <typename Order, typename T>
TW_INLINE Vec<T> mix(Vec<T> low, Vec<T> high) {
  return xsimd::shuffle(low, high, xsimd::make_batch_constant<xsimd::as_unsigned_integer_t<T>, Order>());
}

template <unsigned Shift>
struct Window {
  static constexpr unsigned get(unsigned lane, unsigned) { return lane + Shift; }
};

// In a sequence of vectors, the value before each lane of `current`, and the value after.
template <typename T>
TW_INLINE Vec<T> preceding(Vec<T> before, Vec<T> current) {
  return mix<Window<kLanes<T> - 1>>(before, current);
}
template <typename T>
TW_INLINE Vec<T> following(Vec<T> current, Vec<T> after) {
  return mix<Window<1>>(current, after);
}

template <unsigned Distance>
struct Exchange {
  static constexpr unsigned get(unsigned lane, unsigned) { return lane ^ Distance; }
};

// Combines all lanes in a fixed order, and leaves the result in each.
template <typename T, typename Combine, int Distance = kLanes<T> / 2>
TW_INLINE Vec<T> fold(Vec<T> vector, Combine combine) {
  if constexpr (Distance == 0) {
    return vector;
  } else {
    return fold<T, Combine, Distance / 2>(combine(vector, mix<Exchange<Distance>>(vector, vector)), combine);
  }
}
template <typename T>
TW_INLINE Vec<T> fold_max(Vec<T> vector) {
  return fold(vector, [](Vec<T> a, Vec<T> b) { return larger(a, b); });
}

// The sum of the lanes, in a fixed order.
template <typename T>
TW_INLINE T sum_lanes(Vec<T> vector) {
  return xsimd::reduce_add(vector);
}

// Of the groups of `Distance` lanes, the even ones of both vectors in turn, or the odd ones.
template <unsigned Distance, bool Odd>
struct Groups {
  static constexpr unsigned get(unsigned lane, unsigned lanes) {
    return (lane & ~Distance) + (Odd ? Distance : 0) + (lane & Distance ? lanes : 0);
  }
};

// Within each four lanes, the even ones of the first vector and then of the second, or the odd ones.
template <bool Odd>
struct Alternate {
  static constexpr unsigned get(unsigned lane, unsigned lanes) {
    return (lane & ~3u) + lane % 2 * 2 + Odd + (lane & 2 ? lanes : 0);
  }
};

template <typename Even, typename Odd, int Distance, typename T>
TW_INLINE void mix_rows(Vec<T> (&rows)[kLanes<T>]) {
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i & Distance) continue;
    const Vec<T> a = rows[i], b = rows[i + Distance];
    rows[i] = mix<Even>(a, b);
    rows[i + Distance] = mix<Odd>(a, b);
  }
}

// Lane j of row i becomes lane i of row j. Every step is one instruction a row.
template <typename T, int Distance = 1>
TW_INLINE void transpose_square(Vec<T> (&rows)[kLanes<T>]) {
  if constexpr (Distance < kLanes<T>) {
    if constexpr (sizeof(T) == 4 && Distance < 4) {
      mix_rows<Alternate<false>, Alternate<true>, Distance>(rows);
    } else {
      mix_rows<Groups<Distance, false>, Groups<Distance, true>, Distance>(rows);
    }
    transpose_square<T, 2 * Distance>(rows);
  }
}

// Transposes the square of read(0), read(1) and so on, and calls write(i, row) for each row of the result.
template <typename T, typename Read, typename Write>
TW_INLINE void transposed(Read read, Write write) {
  Vec<T> rows[kLanes<T>];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) rows[i] = read(i);
  transpose_square<T>(rows);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) write(i, rows[i]);
}

}  // namespace tw::TW_ISA
