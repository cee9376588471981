// Overlaps memory traffic with arithmetic. Tiles alternate between the two, so the hardware alone would not.
#pragma once

#include "cpu/tile.h"

namespace tw::TW_ISA {

// A queue of patches, fetched into the cache a few lines at a time.
class Prefetcher {
 public:
  void clear() { count_ = next_ = lines_ = left_ = 0, current_.runs = 0; }

  template <typename T>
  void add(const Patch<T>& patch) {
    const bool frames_inner = patch.channel_stride != 1;
    if (patch.frames <= 0 || (frames_inner && patch.frame_stride != 1)) return;
    Region region{reinterpret_cast<const char*>(patch.data),
                  (frames_inner ? patch.channel_stride : patch.frame_stride) * int64_t{sizeof(T)},
                  (frames_inner ? patch.frames : patch.channels) * int64_t{sizeof(T)},
                  frames_inner ? patch.channels : patch.frames};
    if (region.stride <= region.bytes) region = {region.start, 0, region.bytes + region.stride * (region.runs - 1), 1};
    regions_[count_++] = region;
    lines_ += region.runs * (region.bytes / kCacheLine + 1);
  }

  // Spreads the queue over about this many calls of `advance`.
  void pace(int64_t calls) { rate_ = ceil_div(lines_, calls); }

  TW_INLINE void advance() {
    if (left_ >= rate_) {
      const char* address = address_;
      for (int64_t i = 0; i < rate_; ++i, address += kCacheLine) __builtin_prefetch(address, 0, 2);
      address_ = address;
      left_ -= rate_;
    } else {
      cross();
    }
  }

 private:
  struct Region {
    const char* start;
    int64_t stride, bytes, runs;
  };

  // `advance`, across the end of a run.
  TW_INLINE void cross() {
    for (int64_t wanted = rate_;;) {
      for (; left_ > 0 && wanted > 0; --left_, --wanted, address_ += kCacheLine) __builtin_prefetch(address_, 0, 2);
      if (wanted == 0) return;
      if (current_.runs == 0) {
        if (next_ == count_) return void(rate_ = 0);
        current_ = regions_[next_++];
      }
      address_ = current_.start;
      left_ = ceil_div<int64_t>(reinterpret_cast<uintptr_t>(address_) % kCacheLine + current_.bytes, kCacheLine);
      current_.start += current_.stride;
      --current_.runs;
    }
  }

  Region regions_[3], current_{};
  const char* address_ = nullptr;
  int64_t count_ = 0, next_ = 0, lines_ = 0, left_ = 0, rate_ = 0;
};

}  // namespace tw::TW_ISA
