#pragma once

#include <sys/mman.h>

#include "common/dtype.h"

namespace tw::TW_ISA {

// A large buffer from torch is fresh from the system, and faulting it in 4 KiB at a time costs more than filling it.
// This is only advice, so failure is harmless.
inline void prefer_huge_pages(void* buffer, int64_t bytes) {
  constexpr uintptr_t huge_page = 2 << 20;
  if (bytes < int64_t{4 * huge_page}) return;
  const uintptr_t start = round_up(reinterpret_cast<uintptr_t>(buffer), huge_page);
  const uintptr_t end = (reinterpret_cast<uintptr_t>(buffer) + bytes) / huge_page * huge_page;
  madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
}

}  // namespace tw::TW_ISA
