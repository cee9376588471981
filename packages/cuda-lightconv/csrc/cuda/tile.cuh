// Moves a tile between global and shared memory, with the whole block and for any strides.
#pragma once

#include "common/cuda/ptx.cuh"
#include "cuda/kernels.cuh"

namespace tw::cuda {

// One axis of a tile. Of its `count` positions, those in [low, high) lie in the tensor, and the rest load as zero.
struct Axis {
  int count, low, high;
  int pitch;       // In shared memory.
  int64_t stride;  // In global memory.
};

template <typename T>
struct Tile {
  T* shared;
  T* global;  // Position 0 of both axes, which may lie outside the tensor.
  Axis channels, frames;
};

// The tile of `width` channels from `channel`, and `count` frames from `first`, of which those before `end` are real.
template <typename T>
__device__ __forceinline__ Tile<T> make_tile(const Problem& p, const View& view, int64_t row, int channel, int width,
                                             int first, int count, int end, T* shared, int channel_pitch,
                                             int frame_pitch) {
  const int channels = min(static_cast<int>(p.channels) - channel, width);
  const int low = max(-first, 0), high = min(end - first, count);
  return {shared, view.at<T>(row, channel, first), Axis{width, 0, channels, channel_pitch, view.channel},
          Axis{count, low, high, frame_pitch, view.frame}};
}

// One thread's walk over a tile. Lanes run along the frames if `frames_inner`, and otherwise along the channels.
template <int Threads>
struct Walk {
  int channel, channel_step, frame, frame_step;

  __device__ __forceinline__ explicit Walk(bool frames_inner)
      : channel(frames_inner ? threadIdx.x / 32 : threadIdx.x % 32),
        channel_step(frames_inner ? Threads / 32 : 32),
        frame(frames_inner ? threadIdx.x % 32 : threadIdx.x / 32),
        frame_step(frames_inner ? 32 : Threads / 32) {}
};

// The caller commits the copies and waits for them.
template <int Threads, typename T>
__device__ __forceinline__ void load_elements(const Tile<T>& tile) {
  const Axis& frames = tile.frames;
  const Walk<Threads> walk(frames.stride < tile.channels.stride);
  const int64_t source_step = walk.frame_step * frames.stride;
  const int target_step = walk.frame_step * frames.pitch;
#pragma unroll 1
  for (int c = walk.channel; c < tile.channels.count; c += walk.channel_step) {
    const T* source = tile.global + c * tile.channels.stride + walk.frame * frames.stride;
    T* target = tile.shared + c * tile.channels.pitch + walk.frame * frames.pitch;
    const unsigned real = c < tile.channels.high ? frames.high - frames.low : 0;
    if constexpr (sizeof(T) == 2) {  // Too small for an asynchronous copy, so several wait in registers.
      constexpr int kInFlight = 9;   // Tiles are a power of two long, and a bit.
#pragma unroll 1
      for (int t = walk.frame; t < frames.count;) {
        T values[kInFlight];
#pragma unroll
        for (int n = 0; n < kInFlight; ++n, source += source_step) {
          values[n] = static_cast<unsigned>(t + n * walk.frame_step - frames.low) < real ? *source : T{};
        }
#pragma unroll
        for (int n = 0; n < kInFlight; ++n, t += walk.frame_step, target += target_step) {
          if (t < frames.count) *target = values[n];
        }
      }
    } else {
#pragma unroll 1
      for (int t = walk.frame; t < frames.count; t += walk.frame_step, source += source_step, target += target_step) {
        if (static_cast<unsigned>(t - frames.low) < real) {
          copy_async<sizeof(T)>(target, source);
        } else {
          *target = 0;
        }
      }
    }
  }
}

// Stores the real part of a tile whose lines are channels, and whose `low`s are 0.
template <int Threads, typename T>
__device__ __forceinline__ void store_elements(const Tile<T>& tile) {
  const Walk<Threads> walk(false);
#pragma unroll 1
  for (int c = walk.channel; c < tile.channels.high; c += walk.channel_step) {
#pragma unroll 2
    for (int t = walk.frame; t < tile.frames.high; t += walk.frame_step) {
      tile.global[c + t * tile.frames.stride] = tile.shared[c + t * tile.frames.pitch];
    }
  }
}

}  // namespace tw::cuda
