// The inner loop. Filtering and the weight gradient differ only in what the factors are: taps, or frames.
#pragma once

#include "cpu/plan.h"
#include "cpu/prefetch.h"

namespace tw::TW_ISA {

inline constexpr int64_t kTermsPerPrefetch = 16;

// Each vector of the window is loaded once, and serves up to `Count` sums.
template <int Count, int Sums, typename V>
TW_INLINE void slide(V (&sums)[Sums], const V* window, const V* factors) {
  V held[Count];
#pragma GCC unroll 4
  for (int m = 0; m < Count; ++m) held[m] = factors[m];
#pragma GCC unroll 16
  for (int i = 0; i < Sums + Count - 1; ++i) {
    V value = window[i];
    keep_in_register(value);
#pragma GCC unroll 4
    for (int m = 0; m < Count; ++m) {
      if (i - m >= 0 && i - m < Sums) sums[i - m] = fma(held[m], value, sums[i - m]);
    }
  }
}

// sums[n] += factors[m] * window[n + m], for each m in [first, last) in turn.
template <int Sums, typename V>
TW_INLINE void correlate(V (&sums)[Sums], const V* window, const V* factors, int64_t first, int64_t last,
                         Prefetcher& prefetcher) {
  int64_t m = first;
  prefetcher.advance();
  for (; m + 4 <= last; m += 4) {
    if ((m - first) % kTermsPerPrefetch == kTermsPerPrefetch - 4 && m + 4 < last) prefetcher.advance();
    asm("" : "+r"(window));  // Or it carries the window from one round to the next, and spills the sums.
    slide<4>(sums, window + m, factors + m);
  }
  if (last - m == 3) {
    slide<3>(sums, window + m, factors + m);
  } else if (last - m == 2) {
    slide<2>(sums, window + m, factors + m);
  } else if (last - m == 1) {
    slide<1>(sums, window + m, factors + m);
  }
}

}  // namespace tw::TW_ISA
