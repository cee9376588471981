// Moves a tile in packs of 16 bytes, with `Lanes` neighbouring threads on each line.
//
// The inner axis has stride and pitch 1, and its `count` and `low` are whole packs. Lines of channels are aligned, and
// have a pack for each lane. Lines of frames, as with an odd T, may start anywhere: they are then shifted in shared
// memory, where each has one pack to spare.
#pragma once

#include "cuda/tile.cuh"

namespace tw::cuda {

template <typename T>
inline constexpr int kPerPack = 16 / sizeof(T);

// How a view's tiles can move.
enum class Access { kElements, kPacks, kShiftedPacks, kRepeats };

inline Access access_of(const Problem& p, const View& view, size_t element_bytes) {
  const bool whole = p.frames_inner || p.channels * element_bytes % 16 == 0;
  if (whole && is_aligned(view, p.frames_inner, element_bytes)) return Access::kPacks;
  if ((p.frames_inner ? view.frame : view.channel) == 0) return Access::kRepeats;
  // Loads start at the pack that holds a line's first frame, and that must not lie before the tensor.
  const bool shiftable = p.frames_inner && view.frame == 1 && reinterpret_cast<uintptr_t>(view.data) % 16 == 0;
  return shiftable ? Access::kShiftedPacks : Access::kElements;
}

// How many elements `address` lies past the start of a pack.
template <typename T>
__device__ __forceinline__ int misalignment(const T* address) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(address) % 16 / sizeof(T));
}

// The pack that starts `shift` elements into packs[0].
template <typename T>
__device__ __forceinline__ uint4 shifted(const uint4* packs, int shift) {
  const uint4 a = packs[0], b = packs[1];
  const int bytes = shift * sizeof(T);
  uint32_t words[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = bytes & 4 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * (bytes & 2));
  return {words[0], words[1], words[2], words[3]};
}

// Starts to load lines of channels. `lanes` is a power of two.
template <int Threads, typename T>
__device__ __forceinline__ void load_channel_packs(const Tile<T>& tile, int lanes) {
  const int lane_bits = 31 - __clz(lanes), step = Threads >> lane_bits;
  const Axis& frames = tile.frames;
  const int channel = (threadIdx.x & (lanes - 1)) * kPerPack<T>, high = channel < tile.channels.high ? frames.high : 0;
  int t = threadIdx.x >> lane_bits;
  const auto target = [&] { return reinterpret_cast<uint4*>(tile.shared + t * frames.pitch + channel); };
#pragma unroll 1
  for (; t < frames.low; t += step) *target() = {0, 0, 0, 0};
  const T* source = tile.global + t * frames.stride + channel;
#pragma unroll 4
  for (; t < high; t += step, source += step * frames.stride) copy_async<16>(target(), source);
#pragma unroll 1
  for (; t < frames.count; t += step) *target() = {0, 0, 0, 0};
}

// Starts to load lines of frames. If they are `unaligned`, `align_frame_packs` must follow.
template <int Threads, int Lanes, typename T>
__device__ __forceinline__ void load_frame_packs(const Tile<T>& tile, bool unaligned) {
  constexpr int kPack = kPerPack<T>, kRound = Lanes * kPack;
  const Axis& frames = tile.frames;
  const int own = threadIdx.x % Lanes * kPack;
#pragma unroll 1
  for (int c = threadIdx.x / Lanes; c < tile.channels.count; c += Threads / Lanes) {
    const T* source = tile.global + c * tile.channels.stride;
    const int shift = misalignment(source), high = c < tile.channels.high ? frames.high + shift : 0;
    source -= shift;
    T* target = tile.shared + c * tile.channels.pitch;
    int t = frames.low + own;
#pragma unroll 1
    for (int early = own; early < frames.low; early += kRound) *reinterpret_cast<uint4*>(target + early) = {0, 0, 0, 0};
    // From a multiple of 32 bytes, each round of the lanes reads whole sectors.
    if (reinterpret_cast<uintptr_t>(source + frames.low) % 32 && frames.low + kPack <= high) {
      if (t == frames.low) copy_async<16>(target + t, source + t);
      t += kPack;
    }
    const int whole = max(high - t + kRound - kPack, 0) / kRound;
#pragma unroll 4
    for (int i = 0; i < whole; ++i) copy_async<16>(target + t + kRound * i, source + t + kRound * i);
    t += kRound * whole;
    if (t < high) {
      copy_async<16>(target + t, source + t, sizeof(T) * (high - t));
      t += kRound;
    }
#pragma unroll 1
    for (; t < frames.count + kPack * unaligned; t += kRound) *reinterpret_cast<uint4*>(target + t) = {0, 0, 0, 0};
  }
}

// Loads lines that each repeat one value, as the gradient of a sum does.
template <int Threads, int Lanes, typename T>
__device__ __forceinline__ void load_repeats(const Tile<T>& tile, const Axis& lines, const Axis& items) {
  constexpr int kPack = kPerPack<T>;
#pragma unroll 1
  for (int line = threadIdx.x / Lanes; line < lines.count; line += Threads / Lanes) {
    const T value = lines.low <= line && line < lines.high ? tile.global[line * lines.stride] : T{};
#pragma unroll 1
    for (int item = threadIdx.x % Lanes * kPack; item < items.count; item += Lanes * kPack) {
      const int real = item < items.low ? 0 : items.high - item;
      Pack<T, kPack> pack;
#pragma unroll
      for (int i = 0; i < kPack; ++i) pack.values[i] = i < real ? value : T{};
      pack.store_shared(tile.shared + line * lines.pitch + item);
    }
  }
}

// Shifts the lines that this warp has loaded, and waited for, into place.
template <int Threads, int Lanes, typename T>
__device__ __forceinline__ void align_frame_packs(const Tile<T>& tile) {
  __syncwarp();
#pragma unroll 1
  for (int c = threadIdx.x / Lanes; c < tile.channels.count; c += Threads / Lanes) {
    const int shift = misalignment(tile.global + c * tile.channels.stride);
    const int end = ceil_div(tile.frames.high, kPerPack<T>);
    uint4* packs = reinterpret_cast<uint4*>(tile.shared + c * tile.channels.pitch);
#pragma unroll 1
    for (int first = tile.frames.low / kPerPack<T>; first <= end; first += 2 * Lanes) {
      const int own = first + threadIdx.x % Lanes;
      uint4 values[2] = {};  // Pack `end` may hold the last frames, unshifted.
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (own + Lanes * i < end) values[i] = shifted<T>(packs + own + Lanes * i, shift);
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (own + Lanes * i <= end) packs[own + Lanes * i] = values[i];
      }
    }
  }
}

template <int Threads, int Lanes, typename T>
__device__ __forceinline__ void store_channel_packs(const Tile<T>& tile) {
  constexpr int kStep = Threads / Lanes;
  const int channel = threadIdx.x % Lanes * kPerPack<T>, high = channel < tile.channels.high ? tile.frames.high : 0;
  int t = threadIdx.x / Lanes;
  T* target = tile.global + t * tile.frames.stride + channel;
#pragma unroll 4
  for (; t < high; t += kStep, target += kStep * tile.frames.stride) {
    *reinterpret_cast<uint4*>(target) = *reinterpret_cast<const uint4*>(tile.shared + t * tile.frames.pitch + channel);
  }
}

template <int Threads, int Lanes, typename T>
__device__ __forceinline__ void store_frame_packs(const Tile<T>& tile, bool unaligned) {
  constexpr int kPack = kPerPack<T>;
  const int own = threadIdx.x % Lanes, frames = tile.frames.high;
#pragma unroll 1
  for (int c = threadIdx.x / Lanes; c < tile.channels.high; c += Threads / Lanes) {
    T* target = tile.global + c * tile.channels.stride;
    const T* source = tile.shared + c * tile.channels.pitch;
    const int head = min(-misalignment(target) & (kPack - 1), frames);
    const int packs = (frames - head) / kPack, tail = head + kPack * packs;
    uint4* to = reinterpret_cast<uint4*>(target + head);
    const uint4* from = reinterpret_cast<const uint4*>(source);
    if (unaligned) {
#pragma unroll 2
      for (int i = own; i < packs; i += Lanes) to[i] = shifted<T>(from + i, head);
    } else {
#pragma unroll 4
      for (int i = own; i < packs; i += Lanes) to[i] = from[i];
    }
    if (own < head) target[own] = source[own];
    if (tail + own < frames) target[tail + own] = source[tail + own];
  }
}

template <int Threads, int Lanes, bool FramesInner, typename T>
__device__ __forceinline__ void load(const Tile<T>& tile, Access access) {
  if (access == Access::kElements) {
    load_elements<Threads>(tile);
  } else if (access == Access::kRepeats) {
    load_repeats<Threads, Lanes>(tile, FramesInner ? tile.channels : tile.frames,
                                 FramesInner ? tile.frames : tile.channels);
  } else if constexpr (FramesInner) {
    load_frame_packs<Threads, Lanes>(tile, access == Access::kShiftedPacks);
  } else {
    load_channel_packs<Threads>(tile, Lanes);
  }
}

// The target is contiguous.
template <int Threads, int Lanes, bool FramesInner, typename T>
__device__ __forceinline__ void store(const Tile<T>& tile, Access access) {
  if constexpr (FramesInner) {
    store_frame_packs<Threads, Lanes>(tile, access != Access::kPacks);
  } else if (access == Access::kPacks) {
    store_channel_packs<Threads, Lanes>(tile);
  } else {
    store_elements<Threads>(tile);
  }
}

}  // namespace tw::cuda
