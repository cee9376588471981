// The three families of CUDA kernels, and what they share. run.cu picks one for each call.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>

#include "common/cuda/convert.cuh"
#include "common/cuda/launch.cuh"
#include "problem.h"

namespace tw::cuda {

// The first pass of the weight gradient fills the workspace with sums of shape (groups, channels / unit, taps), in the
// accumulator's type. A unit's channels belong to one head.
struct Partials {
  int64_t groups, unit;
};

// A segment is up to `span` frames of one batch row. A block takes `width` channels of a group's segments in turn.
// Neighbouring blocks take neighbouring channels, so that together they read whole rows of memory.
struct Schedule {
  int width, span, long_group, short_group;
  int64_t channel_blocks, row_segments, segments, long_groups;

  Schedule(const Problem& p, int width, int span, bool gradient, const DeviceInfo& device)
      : width(width),
        span(span),
        channel_blocks(ceil_div<int64_t>(p.channels, width)),
        row_segments(ceil_div<int64_t>(p.frames, span)),
        segments(p.batch * row_segments) {
    // Several waves of short blocks let the hardware even out rows of different lengths.
    const int64_t share = segments * channel_blocks / (4 * device.multiprocessors);
    long_group = static_cast<int>(std::clamp<int64_t>(share, 1, gradient ? 8 : 4));
    // The last groups are shorter still, so that the card does not end up waiting for a few long blocks.
    short_group = ceil_div(long_group, 4);
    long_groups =
        std::max<int64_t>(segments / long_group - ceil_div<int64_t>(device.multiprocessors, channel_blocks), 0);
  }

  int64_t groups() const { return long_groups + ceil_div<int64_t>(segments - long_groups * long_group, short_group); }

  // A group's first segment, which is also the end of the group before.
  __device__ __forceinline__ int64_t first(int64_t group) const {
    return min(group * short_group + min(group, long_groups) * (long_group - short_group), segments);
  }
};

struct Segment {
  int64_t row, start;
  int64_t end;  // The source's frames from here on are masked, or not needed.
  int frames;   // How many the target has here.
  int live;     // How many of those lie before the row's end.
};

__device__ __forceinline__ Segment locate(const Problem& p, const Schedule& schedule, int64_t index) {
  Segment s;
  s.row = index / schedule.row_segments;
  s.start = (index - s.row * schedule.row_segments) * schedule.span;
  const int64_t length = p.length(s.row);
  s.frames = static_cast<int>(min(p.frames - s.start, int64_t{schedule.span}));
  s.live = static_cast<int>(max(int64_t{0}, min(length - s.start, int64_t{s.frames})));
  s.end = min(length, s.start + s.live + p.taps - 1 - p.padding);
  return s;
}

template <typename T, typename S = Accumulator<T>>
__device__ __forceinline__ S read(const Parameter& parameter, int64_t index) {
  if (parameter.wide) return static_cast<const S*>(parameter.data)[index];
  return widen(static_cast<const T*>(parameter.data)[index]);
}

// Elements that move in one access.
template <typename T, int Count>
struct alignas(sizeof(T) * Count) Pack {
  T values[Count];

  // The compiler splits a plain assignment into words.
  __device__ __forceinline__ void store(T* target) const {
    if constexpr (sizeof values == 16) {
      uint4 words;
      memcpy(&words, values, sizeof words);
      __stcs(reinterpret_cast<uint4*>(target), words);
    } else {
      *reinterpret_cast<Pack*>(target) = *this;
    }
  }
};

// Whether every line of `view` along the inner axis is contiguous and starts at a multiple of 16 bytes.
inline bool is_aligned(const View& view, bool frames_inner, size_t element_bytes) {
  const int64_t inner = frames_inner ? view.frame : view.channel, outer = frames_inner ? view.channel : view.frame;
  return inner == 1 && (reinterpret_cast<uintptr_t>(view.data) | (view.batch | outer) * element_bytes) % 16 == 0;
}

inline unsigned grid_of(int64_t blocks) {
  if (blocks > INT32_MAX) throw std::length_error("lightconv needs " + std::to_string(blocks) + " blocks, over 2^31");
  return static_cast<unsigned>(blocks);
}

// A `plan` is empty if the family cannot serve the problem. It may look at sizes and x's dtype only, because
// workspace_bytes knows nothing else.

// Tensor cores, for 16-bit types whose heads are multiples of 16 channels.
namespace toeplitz {
std::optional<Partials> plan(const Problem& problem, bool gradient, const DeviceInfo& device);
void run(const Problem& problem, const Context& context);
}  // namespace toeplitz

// A sliding window in registers, for any dtype and heads, while the taps fit in shared memory.
namespace sliding {
std::optional<Partials> plan(const Problem& problem, bool gradient, const DeviceInfo& device);
void run(const Problem& problem, const Context& context);
}  // namespace sliding

// No tiles: for a few frames, and whatever the others cannot serve.
namespace direct {
Partials plan(const Problem& problem);
void run(const Problem& problem, const Context& context);
}  // namespace direct

}  // namespace tw::cuda
