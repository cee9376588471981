// A vector that is read at random, so that huge pages save most of its address translations.
#pragma once

#include <memory>
#include <vector>

#include "common/cpu/pages.h"

namespace tw::decoding {

template <typename Value>
struct HugePageAllocator {
  using value_type = Value;

  HugePageAllocator() = default;
  template <typename Other>
  HugePageAllocator(const HugePageAllocator<Other>&) {}

  Value* allocate(size_t count) {
    Value* const values = std::allocator<Value>().allocate(count);
    prefer_huge_pages(values, count * sizeof(Value));
    return values;
  }
  void deallocate(Value* values, size_t count) { std::allocator<Value>().deallocate(values, count); }
  bool operator==(const HugePageAllocator&) const { return true; }
  bool operator!=(const HugePageAllocator&) const { return false; }
};

template <typename Value>
using LargeVector = std::vector<Value, HugePageAllocator<Value>>;

// How many elements ahead a loop fetches what it will read at random.
inline constexpr size_t kPrefetchDistance = 32;

}  // namespace tw::decoding
