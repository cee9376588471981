#include "common/cpu/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/dtype.h"

namespace tw {
namespace {

constexpr int64_t kHugePage = 1 << 21, kPastTheCache = 1 << 23;
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.

// The whole pages of one size within a buffer.
struct Pages {
  uintptr_t start, end;

  Pages(void* buffer, int64_t bytes, uintptr_t size)
      : start(round_up(reinterpret_cast<uintptr_t>(buffer), size)),
        end((reinterpret_cast<uintptr_t>(buffer) + bytes) / size * size) {}
};

void advise(uintptr_t start, uintptr_t end, int advice) {
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, advice);
}

}  // namespace

void prefer_huge_pages(void* buffer, int64_t bytes) {
  const Pages huge(buffer, bytes, kHugePage);
  if (bytes >= 4 * kHugePage) advise(huge.start, huge.end, MADV_HUGEPAGE);
}

bool prepare_result(void* result, int64_t bytes) {
  if (!result || bytes < 2 * kHugePage) return false;
  const uintptr_t page = getpagesize();
  const Pages small(result, bytes, page), huge(result, bytes, kHugePage);
  unsigned char resident = 1;
  mincore(reinterpret_cast<void*>(small.end - page), page, &resident);
  if (resident & 1) return bytes >= kPastTheCache && reinterpret_cast<uintptr_t>(result) % 64 == 0;
  // Huge pages serve the middle, and each end is mapped in one call. The system zeroes them, which leaves them cached.
  advise(huge.start, huge.end, MADV_HUGEPAGE);
  advise(small.start, huge.start, kPopulateWrite);
  advise(huge.end, small.end, kPopulateWrite);
  return false;
}

}  // namespace tw
