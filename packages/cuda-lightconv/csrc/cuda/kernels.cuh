// The four families of CUDA kernels, and what they share. run.cu picks one for each call.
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

inline unsigned grid_of(int64_t blocks) {
  if (blocks > INT32_MAX) throw std::length_error("lightconv needs " + std::to_string(blocks) + " blocks, over 2^31");
  return static_cast<unsigned>(blocks);
}

inline int bytes_of(DType dtype) {
  return switch_dtype(dtype, [](auto tag) { return static_cast<int>(sizeof tag); });
}

// How many blocks a multiprocessor has the shared memory for. The driver takes 1 KiB from each, and has one to spare.
inline int blocks_that_fit(size_t shared_bytes, const DeviceInfo& device) {
  return static_cast<int>((device.max_shared_bytes + 1024) / (shared_bytes + 1024));
}

// A segment is up to `span` frames of one batch row. A block takes `width` channels of a group's segments in turn.
// Neighbouring blocks take neighbouring channels, so that together they read whole rows of memory.
struct Schedule {
  int width, span, head_channels;
  int channel_blocks, row_segments, segments, long_group, short_group, long_groups;

  // Tiles count channels, frames and segments with 32 bits.
  static bool serves(const Problem& p) {
    return std::max({p.channels, p.frames, p.batch * ceil_div<int64_t>(p.frames, 16)}) < 1 << 30 && p.taps < 1 << 16;
  }

  Schedule(const Problem& p, int width, int span, bool gradient, const DeviceInfo& device)
      : width(width),
        span(span),
        head_channels(static_cast<int>(p.head_channels())),
        channel_blocks(ceil_div(static_cast<int>(p.channels), width)),
        row_segments(ceil_div(static_cast<int>(p.frames), span)),
        segments(static_cast<int>(p.batch) * row_segments) {
    // Several waves of short blocks let the hardware even out rows of different lengths.
    const int64_t share = int64_t{segments} * channel_blocks / (4 * device.multiprocessors);
    long_group = static_cast<int>(std::clamp<int64_t>(share, 1, gradient ? 8 : 4));
    // The last groups are shorter still, so that the card does not end up waiting for a few long blocks.
    short_group = ceil_div(long_group, 4);
    long_groups = std::max(segments / long_group - ceil_div(device.multiprocessors, channel_blocks), 0);
  }

  int64_t groups() const { return long_groups + ceil_div(segments - long_groups * long_group, short_group); }
  unsigned blocks() const { return grid_of(groups() * channel_blocks); }

  __device__ __forceinline__ int group() const { return blockIdx.x / channel_blocks; }
  __device__ __forceinline__ int channel() const { return blockIdx.x % channel_blocks * width; }
  // A group's first segment, which is also the end of the group before.
  __device__ __forceinline__ int first(int group) const {
    return min(group * short_group + min(group, long_groups) * (long_group - short_group), segments);
  }
};

struct Segment {
  int row, start;
  int end;     // The source's frames from here on are masked, or not needed.
  int frames;  // How many the target has here.
  int live;    // How many of those lie before the row's end.
};

__device__ __forceinline__ Segment locate(const Problem& p, const Schedule& schedule, int index) {
  Segment s;
  s.row = static_cast<unsigned>(index) / schedule.row_segments;
  s.start = (index - s.row * schedule.row_segments) * schedule.span;
  const int length = static_cast<int>(p.length(s.row));
  s.frames = min(static_cast<int>(p.frames) - s.start, schedule.span);
  s.live = max(0, min(length - s.start, s.frames));
  s.end = min(length, s.start + s.live + static_cast<int>(p.taps - 1 - p.padding));
  return s;
}

// exp(-x) may overflow, and its reciprocal is then zero.
__device__ __forceinline__ float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
inline __device__ __attribute__((noinline)) double sigmoid(double x) { return 1 / (1 + exp(-x)); }

template <typename S>
__device__ __forceinline__ S silu(S x) {
  return x * sigmoid(x);
}
template <typename S>
__device__ __forceinline__ S silu_slope(S x) {
  const S share = sigmoid(x);
  return share * (1 + x * (1 - share));
}

template <typename T, typename S = Accumulator<T>>
__device__ __forceinline__ S read(const Parameter& parameter, int64_t index) {
  if (parameter.wide) return static_cast<const S*>(parameter.data)[index];
  return widen(static_cast<const T*>(parameter.data)[index]);
}

template <typename T, typename S = Accumulator<T>>
__device__ __forceinline__ void write(const Parameter& parameter, int64_t index, Accumulator<T> value) {
  if (parameter.wide) {
    static_cast<S*>(parameter.data)[index] = value;
  } else {
    static_cast<T*>(parameter.data)[index] = narrow<T>(value);
  }
}

// Elements that move in one access.
template <typename T, int Count>
struct alignas(sizeof(T) * Count) Pack {
  T values[Count];

  // The compiler splits a plain assignment into elements.
  static constexpr int kBytes = sizeof(T) * Count;
  using Word = std::conditional_t<kBytes == 16, uint4, std::conditional_t<kBytes == 8, uint2, Pack>>;

  static __device__ __forceinline__ Pack load(const T* source) {
    const Word word = *reinterpret_cast<const Word*>(source);
    Pack pack;
    memcpy(&pack, &word, kBytes);
    return pack;
  }
  __device__ __forceinline__ Word word() const {
    Word word;
    memcpy(&word, values, kBytes);
    return word;
  }
  __device__ __forceinline__ void store_shared(T* target) const { *reinterpret_cast<Word*>(target) = word(); }
  __device__ __forceinline__ void store(T* target) const {
    if constexpr (kBytes == 16) {
      __stcs(reinterpret_cast<uint4*>(target), word());
    } else {
      store_shared(target);
    }
  }
};

// Rounds two floats into one word.
template <typename T>
__device__ __forceinline__ uint32_t pack(float low, float high) {
  if constexpr (std::is_same_v<T, Half>) {
    const __half2_raw raw = __floats2half2_rn(low, high);
    return raw.x | uint32_t{raw.y} << 16;
  } else {
    const __nv_bfloat162_raw raw = __floats2bfloat162_rn(low, high);
    return raw.x | uint32_t{raw.y} << 16;
  }
}

template <typename T, int Count>
__device__ __forceinline__ Pack<T, Count> narrow_pack(const Accumulator<T>* sums) {
  Pack<T, Count> result;
  if constexpr (sizeof(T) == 2 && Count > 1) {
    uint32_t words[Count / 2];
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) words[i] = pack<T>(sums[2 * i], sums[2 * i + 1]);
    memcpy(&result, words, sizeof words);
  } else {
#pragma unroll
    for (int i = 0; i < Count; ++i) result.values[i] = narrow<T>(sums[i]);
  }
  return result;
}

// Whether every line of `view` along the inner axis is contiguous and starts at a multiple of 16 bytes.
inline bool is_aligned(const View& view, bool frames_inner, size_t element_bytes) {
  const int64_t inner = frames_inner ? view.frame : view.channel, outer = frames_inner ? view.channel : view.frame;
  return inner == 1 && (reinterpret_cast<uintptr_t>(view.data) | (view.batch | outer) * element_bytes) % 16 == 0;
}

// A `plan` is empty if the family cannot serve the problem. It may look at sizes and x's dtype only, because
// workspace_bytes knows nothing else.

// Tensor cores, for 16-bit types whose heads are multiples of 16 channels.
namespace toeplitz {
std::optional<Partials> plan(const Problem& problem, bool gradient, const DeviceInfo& device);
void run(const Problem& problem, const Context& context);
}  // namespace toeplitz

// Tensor cores, for 16-bit types with any heads, where rows are long and their frames are neighbours in memory.
namespace depthwise {
std::optional<Partials> plan(const Problem& problem, bool gradient, const DeviceInfo& device);
void run(const Problem& problem, const Context& context);
}  // namespace depthwise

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
