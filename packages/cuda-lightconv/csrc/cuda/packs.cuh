// Moves a tile of 16-bit elements in packs of 16 bytes. Each 8 threads cover 128 contiguous bytes of one line.
//
// The inner axis has stride and pitch 1, and its `count` and `low` are multiples of 8. Lines of channels are 64 long
// and aligned. Lines of frames, as with an odd T, may start anywhere: they are then shifted in shared memory, where
// each has one pack to spare.
#pragma once

#include "cuda/tile.cuh"

namespace tw::cuda {

// How a view's tiles can move.
enum class Access { kElements, kPacks, kShiftedPacks, kRepeats };

inline Access access_of(const View& view, bool frames_inner) {
  if (is_aligned(view, frames_inner, 2)) return Access::kPacks;
  if ((frames_inner ? view.frame : view.channel) == 0) return Access::kRepeats;
  // Loads start at the pack that holds a line's first frame, and that must not lie before the tensor.
  const bool shiftable = frames_inner && view.frame == 1 && reinterpret_cast<uintptr_t>(view.data) % 16 == 0;
  return shiftable ? Access::kShiftedPacks : Access::kElements;
}

// How many elements `address` lies past the start of a pack.
__device__ __forceinline__ int misalignment(const void* address) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(address) % 16 / 2);
}

// The 8 elements that start `shift` elements into packs[0].
__device__ __forceinline__ uint4 shifted(const uint4* packs, int shift) {
  const uint4 a = packs[0], b = packs[1];
  uint32_t words[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = shift & 4 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = shift & 2 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 16 * (shift & 1));
  return {words[0], words[1], words[2], words[3]};
}

// Starts to load lines of channels.
template <int Threads, typename T>
__device__ __forceinline__ void load_channel_packs(const Tile<T>& tile) {
  constexpr int kStep = Threads / 8;
  const Axis& frames = tile.frames;
  const int channel = threadIdx.x % 8 * 8, high = channel < tile.channels.high ? frames.high : 0;
  int t = threadIdx.x / 8;
  const auto target = [&] { return reinterpret_cast<uint4*>(tile.shared + t * frames.pitch + channel); };
#pragma unroll 1
  for (; t < frames.low; t += kStep) *target() = {0, 0, 0, 0};
  const T* source = tile.global + t * frames.stride + channel;
#pragma unroll 4
  for (; t < high; t += kStep, source += kStep * frames.stride) copy_async<16>(target(), source);
#pragma unroll 1
  for (; t < frames.count; t += kStep) *target() = {0, 0, 0, 0};
}

// Starts to load lines of frames. If they are `unaligned`, `align_frame_packs` must follow.
template <int Threads, typename T>
__device__ __forceinline__ void load_frame_packs(const Tile<T>& tile, bool unaligned) {
  const Axis& frames = tile.frames;
#pragma unroll 1
  for (int c = threadIdx.x / 8; c < tile.channels.count; c += Threads / 8) {
    const T* source = tile.global + c * tile.channels.stride;
    const int shift = misalignment(source), high = c < tile.channels.high ? frames.high + shift : 0;
    source -= shift;
    T* target = tile.shared + c * tile.channels.pitch;
    int t = frames.low + threadIdx.x % 8 * 8;
#pragma unroll 1
    for (int early = threadIdx.x % 8 * 8; early < frames.low; early += 64) {
      *reinterpret_cast<uint4*>(target + early) = {0, 0, 0, 0};
    }
    // From a multiple of 32 bytes, each round of the 8 threads reads whole sectors.
    if (reinterpret_cast<uintptr_t>(source + frames.low) % 32 && frames.low + 8 <= high) {
      if (t == frames.low) copy_async<16>(target + t, source + t);
      t += 8;
    }
    const int whole = max(high - t + 56, 0) / 64;
#pragma unroll 4
    for (int i = 0; i < whole; ++i) copy_async<16>(target + t + 64 * i, source + t + 64 * i);
    t += 64 * whole;
    if (t < high) {
      copy_async<16>(target + t, source + t, 2 * (high - t));
      t += 64;
    }
#pragma unroll 1
    for (; t < frames.count + 8 * unaligned; t += 64) *reinterpret_cast<uint4*>(target + t) = {0, 0, 0, 0};
  }
}

// Loads lines that each repeat one value, as the gradient of a sum does.
template <int Threads, typename T>
__device__ __forceinline__ void load_repeats(const Tile<T>& tile, const Axis& lines, const Axis& items) {
#pragma unroll 1
  for (int line = threadIdx.x / 8; line < lines.count; line += Threads / 8) {
    const uint32_t value = lines.low <= line && line < lines.high ? tile.global[line * lines.stride].bits : 0;
#pragma unroll 1
    for (int item = threadIdx.x % 8 * 8; item < items.count; item += 64) {
      const int real = item < items.low ? 0 : items.high - item;
      const auto word = [&](int i) { return real > i + 1 ? value * 0x10001 : real > i ? value : 0; };
      *reinterpret_cast<uint4*>(tile.shared + line * lines.pitch + item) = {word(0), word(2), word(4), word(6)};
    }
  }
}

// Shifts the lines that this warp has loaded, and waited for, into place.
template <int Threads, typename T>
__device__ __forceinline__ void align_frame_packs(const Tile<T>& tile) {
  __syncwarp();
#pragma unroll 1
  for (int c = threadIdx.x / 8; c < tile.channels.count; c += Threads / 8) {
    const int shift = misalignment(tile.global + c * tile.channels.stride), end = ceil_div(tile.frames.high, 8);
    uint4* packs = reinterpret_cast<uint4*>(tile.shared + c * tile.channels.pitch);
#pragma unroll 1
    for (int first = tile.frames.low / 8; first <= end; first += 16) {
      const int own = first + threadIdx.x % 8;
      uint4 values[2] = {};  // Pack `end` may hold the last frames, unshifted.
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (own + 8 * i < end) values[i] = shifted(packs + own + 8 * i, shift);
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (own + 8 * i <= end) packs[own + 8 * i] = values[i];
      }
    }
  }
}

template <int Threads, typename T>
__device__ __forceinline__ void store_channel_packs(const Tile<T>& tile) {
  constexpr int kStep = Threads / 8;
  const int channel = threadIdx.x % 8 * 8, high = channel < tile.channels.high ? tile.frames.high : 0;
  int t = threadIdx.x / 8;
  T* target = tile.global + t * tile.frames.stride + channel;
#pragma unroll 4
  for (; t < high; t += kStep, target += kStep * tile.frames.stride) {
    *reinterpret_cast<uint4*>(target) = *reinterpret_cast<const uint4*>(tile.shared + t * tile.frames.pitch + channel);
  }
}

template <int Threads, typename T>
__device__ __forceinline__ void store_frame_packs(const Tile<T>& tile, bool unaligned) {
  const int own = threadIdx.x % 8, frames = tile.frames.high;
#pragma unroll 1
  for (int c = threadIdx.x / 8; c < tile.channels.high; c += Threads / 8) {
    T* target = tile.global + c * tile.channels.stride;
    const T* source = tile.shared + c * tile.channels.pitch;
    const int head = min(-misalignment(target) & 7, frames), packs = (frames - head) / 8, tail = head + 8 * packs;
    uint4* to = reinterpret_cast<uint4*>(target + head);
    const uint4* from = reinterpret_cast<const uint4*>(source);
    if (unaligned) {
#pragma unroll 2
      for (int i = own; i < packs; i += 8) to[i] = shifted(from + i, head);
    } else {
#pragma unroll 4
      for (int i = own; i < packs; i += 8) to[i] = from[i];
    }
    if (own < head) target[own] = source[own];
    if (tail + own < frames) target[tail + own] = source[tail + own];
  }
}

template <int Threads, bool FramesInner, typename T>
__device__ __forceinline__ void load(const Tile<T>& tile, Access access) {
  if (access == Access::kElements) {
    load_elements<Threads>(tile);
  } else if (access == Access::kRepeats) {
    load_repeats<Threads>(tile, FramesInner ? tile.channels : tile.frames, FramesInner ? tile.frames : tile.channels);
  } else if constexpr (FramesInner) {
    load_frame_packs<Threads>(tile, access == Access::kShiftedPacks);
  } else {
    load_channel_packs<Threads>(tile);
  }
}

// The target is contiguous, so its lines of channels are aligned.
template <int Threads, bool FramesInner, typename T>
__device__ __forceinline__ void store(const Tile<T>& tile, Access access) {
  if constexpr (FramesInner) {
    store_frame_packs<Threads>(tile, access != Access::kPacks);
  } else {
    store_channel_packs<Threads>(tile);
  }
}

}  // namespace tw::cuda
