// Writing a large result. Its page faults and cache misses can cost more than the arithmetic.
#pragma once

#include <sys/mman.h>

#include "common/cpu/simd.h"

namespace tw::TW_ISA {

// Readies the memory for a result, and returns whether to write it with `stream`. Every call here is only advice.
inline bool prepare_result(void* result, uintptr_t bytes) {
  constexpr uintptr_t kPage = 1 << 12, kHugePage = 1 << 21, kPastTheCache = 1 << 23;
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.
  if (!result || bytes < 2 * kHugePage) return false;
  const uintptr_t address = reinterpret_cast<uintptr_t>(result);
  const uintptr_t start = round_up(address, kPage), end = (address + bytes) / kPage * kPage;
  const uintptr_t first = round_up(start, kHugePage), last = end / kHugePage * kHugePage;
  const auto advise = [](uintptr_t from, uintptr_t to, int advice) {
    if (from < to) madvise(reinterpret_cast<void*>(from), to - from, advice);
  };
  const auto is_fresh = [](uintptr_t page) {
    unsigned char resident = 1;
    mincore(reinterpret_cast<void*>(page), kPage, &resident);
    return !(resident & 1);
  };
  if (!is_fresh(end - kPage)) return bytes >= kPastTheCache && address % 64 == 0;
  // Huge pages serve the middle, and each end is mapped in one call. The system zeroes them, which leaves them cached.
  advise(first, last, MADV_HUGEPAGE);
  advise(start, first, kPopulateWrite);
  advise(last, end, kPopulateWrite);
  return false;
}

// `store` to an aligned address, without first reading its cache line. The thread must then call `finish_streams`.
template <typename S>
TW_INLINE void stream(S* target, Vec<S> vector) {
#ifdef __AVX2__
  _mm256_stream_si256(reinterpret_cast<__m256i*>(target), bit_cast<__m256i>(vector));
#else
  store(target, vector);
#endif
}

inline void finish_streams() { __builtin_ia32_sfence(); }

}  // namespace tw::TW_ISA
