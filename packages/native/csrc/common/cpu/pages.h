// Large buffers from torch are often fresh from the system, and their page faults can cost more than the arithmetic.
// Everything here is only advice.
#pragma once

#include <cstdint>

namespace tw {

// For scratch memory, of which only a part may be used.
void prefer_huge_pages(void* buffer, int64_t bytes);

// Readies memory that is about to be filled, and returns whether `stream` is the better way to write it.
bool prepare_result(void* result, int64_t bytes);

}  // namespace tw
