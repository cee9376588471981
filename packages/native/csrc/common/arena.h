#pragma once

#include <cstdint>

#include "common/dtype.h"

namespace tw {

// Cuts aligned arrays out of one buffer. With a null buffer it only measures.
class Arena {
 public:
  explicit Arena(void* buffer) : start_(reinterpret_cast<uintptr_t>(buffer)) {}

  template <typename T>
  T* take(int64_t count) {
    const int64_t offset = bytes_;
    bytes_ += round_up<int64_t>(count * sizeof(T), 64);
    return reinterpret_cast<T*>(start_ + offset);
  }
  int64_t bytes() const { return bytes_; }

 private:
  uintptr_t start_;
  int64_t bytes_ = 0;
};

}  // namespace tw
