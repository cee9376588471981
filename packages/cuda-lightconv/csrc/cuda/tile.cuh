// Moves a tile between global and shared memory, with the whole block.
#pragma once

#include "common/cuda/ptx.cuh"
#include "cuda/kernels.cuh"

namespace tw::cuda {

// One axis of a tile. Of its `count` positions, those in [low, high) lie in the tensor, and the rest load as zero.
struct Axis {
  int count, low, high;
  int pitch;       // In shared memory.
  int64_t stride;  // In global memory.

  __device__ __forceinline__ bool holds(int position) const { return low <= position && position < high; }
};

template <typename T>
struct Tile {
  T* shared;
  T* global;  // Position 0 of both axes, which may lie outside the tensor.
  T* base;    // An address inside it.
  Axis channels, frames;
};

// The tile of `width` channels from `channel`, and `count` frames from `first`, of which those before `end` are real.
template <typename T>
__device__ __forceinline__ Tile<T> make_tile(const Problem& p, const View& view, int64_t row, int64_t channel,
                                             int width, int64_t first, int count, int64_t end, T* shared,
                                             int channel_pitch, int frame_pitch) {
  const int channels = static_cast<int>(min(p.channels - channel, int64_t{width}));
  const int low = static_cast<int>(max(-first, int64_t{0})), high = static_cast<int>(min(end - first, int64_t{count}));
  return {shared, view.at<T>(row, channel, first), static_cast<T*>(view.data),
          Axis{width, 0, channels, channel_pitch, view.channel}, Axis{count, low, high, frame_pitch, view.frame}};
}

// Lanes run along `items` and warps along `lines`. A thread has Lines * Runs loads in flight.
template <int Threads, int Lines, int Runs, typename T>
__device__ __forceinline__ void load_along(const Tile<T>& tile, const Axis& lines, const Axis& items) {
  constexpr int kWarps = Threads / 32;
  for (int line = threadIdx.x / 32; line < lines.count; line += Lines * kWarps) {
    for (int item = threadIdx.x % 32; item < items.count; item += Runs * 32) {
      const T* source = tile.global + line * lines.stride + item * items.stride;
      T* target = tile.shared + line * lines.pitch + item * items.pitch;
      [[maybe_unused]] T values[Lines * Runs];
#pragma unroll
      for (int n = 0; n < Lines * Runs; ++n) {
        const int down = n / Runs * kWarps, across = n % Runs * 32;
        const bool real = lines.holds(line + down) && items.holds(item + across);
        const T* from = source + down * lines.stride + across * items.stride;
        if constexpr (sizeof(T) == 2) {
          values[n] = real ? *from : T{};
        } else if (line + down < lines.count && item + across < items.count) {
          T* to = target + down * lines.pitch + across * items.pitch;
          copy_async<sizeof(T)>(to, real ? from : tile.base, real ? sizeof(T) : 0);
        }
      }
      if constexpr (sizeof(T) == 2) {  // Too small for an asynchronous copy.
#pragma unroll
        for (int n = 0; n < Lines * Runs; ++n) {
          const int down = n / Runs * kWarps, across = n % Runs * 32;
          if (line + down < lines.count && item + across < items.count) {
            target[down * lines.pitch + across * items.pitch] = values[n];
          }
        }
      }
    }
  }
}

// Loads element by element, for any strides. The caller commits the copies and waits for them.
template <int Threads, typename T>
__device__ __forceinline__ void load_elements(const Tile<T>& tile) {
  constexpr int kDepth = sizeof(T) == 2 ? 4 : 1;
  if (tile.frames.stride < tile.channels.stride) {
    load_along<Threads, 4, kDepth>(tile, tile.channels, tile.frames);
  } else {
    load_along<Threads, 4 * kDepth, 1>(tile, tile.frames, tile.channels);
  }
}

// Stores the real part of a tile, whose `low`s are 0.
template <int Threads, typename T>
__device__ __forceinline__ void store_elements(const Tile<T>& tile, bool frames_inner) {
  const Axis lines = frames_inner ? tile.channels : tile.frames, items = frames_inner ? tile.frames : tile.channels;
  for (int item = threadIdx.x % 32; item < items.high; item += 32) {
#pragma unroll 4
    for (int line = threadIdx.x / 32; line < lines.high; line += Threads / 32) {
      tile.global[line * lines.stride + item] = tile.shared[line * lines.pitch + item * items.pitch];
    }
  }
}

// The next two move 16 bytes a thread, and 128 contiguous bytes for each 8 threads. They need 16-bit elements, a view
// that `is_aligned`, and a tile whose inner axis has pitch 1 and starts at a multiple of 8.

// The tile starts `skew` items past a multiple of 64. Starting that much earlier keeps accesses within cache lines.
template <int Threads, bool FramesInner, typename T>
__device__ __forceinline__ void load_packs(const Tile<T>& tile, int skew) {
  const Axis& lines = FramesInner ? tile.channels : tile.frames;
  const Axis& items = FramesInner ? tile.frames : tile.channels;
  const int first_item = threadIdx.x % 8 * 8, first_line = threadIdx.x / 8;
  const auto bytes_at = [&](int item) { return item < items.low ? 0 : 2 * max(0, min(items.high - item, 8)); };
  const T* source = tile.global + first_line * lines.stride;
  T* target = tile.shared + first_line * lines.pitch;
#pragma unroll(FramesInner ? 1 : 4)
  for (int line = first_line; line < lines.count; line += Threads / 8) {
    const auto copy = [&](int item) {
      const int bytes = lines.holds(line) ? bytes_at(item) : 0;
      copy_async<16>(target + item, bytes ? source + item : tile.base, bytes);
    };
    if constexpr (FramesInner) {
#pragma unroll 3
      for (int item = first_item - skew; item < items.count; item += 64) {
        if (item >= 0) copy(item);
      }
    } else {
      copy(first_item);  // Such tiles are 64 channels wide.
    }
    source += Threads / 8 * lines.stride;
    target += Threads / 8 * lines.pitch;
  }
}

// The number of real items must be a multiple of 8.
template <int Threads, bool FramesInner, typename T>
__device__ __forceinline__ void store_packs(const Tile<T>& tile) {
  const Axis& lines = FramesInner ? tile.channels : tile.frames;
  const Axis& items = FramesInner ? tile.frames : tile.channels;
  const int first_item = threadIdx.x % 8 * 8;
  if (first_item >= items.high) return;
#pragma unroll(FramesInner ? 1 : 4)
  for (int line = threadIdx.x / 8; line < lines.high; line += Threads / 8) {
    uint4* target = reinterpret_cast<uint4*>(tile.global + line * lines.stride);
    const uint4* source = reinterpret_cast<const uint4*>(tile.shared + line * lines.pitch);
    if constexpr (FramesInner) {
#pragma unroll 4
      for (int pack = first_item / 8; pack < items.high / 8; pack += 8) target[pack] = source[pack];
    } else {
      target[first_item / 8] = source[first_item / 8];
    }
  }
}

}  // namespace tw::cuda
