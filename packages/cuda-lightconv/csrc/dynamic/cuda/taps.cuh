// A block's taps in shared memory: a run of taps for a run of frames, with their softmax.
#pragma once

#include <limits>

#include "cuda/kernels.cuh"
#include "dynamic/problem.h"

namespace tw::cuda::dynamic {

inline constexpr int kThreads = 128;

__device__ __forceinline__ float exponential(float x) { return __expf(x); }
__device__ __forceinline__ double exponential(double x) { return exp(x); }

// Tap `first_tap + k` of frame `first_frame + f` lies at shared[k * step + f].
template <typename T>
struct TapTile {
  using S = Accumulator<T>;

  S* shared;
  int step;
  int64_t row, head, length, first_frame, first_tap;
  int frames, taps;

  __device__ __forceinline__ S& at(int f, int k) const { return shared[k * step + f]; }
  __device__ __forceinline__ bool is_live(int f) const { return first_frame + f >= 0 && first_frame + f < length; }

  // Calls `use(f, k, offset in the tensor)` for each element, neighbouring threads taking neighbouring memory.
  // `fetch` is called alike for several elements first, and its result is `use`'s last argument.
  template <typename Fetch, typename Use>
  __device__ __forceinline__ void visit(const FrameTaps& tensor, Fetch fetch, Use use) const {
    constexpr int kInFlight = 8;
    const bool along_taps = tensor.tap < tensor.frame;
    const int tap_bits = along_taps ? min(32 - __clz(taps - 1), 5) : 2, frame_lanes = kThreads >> tap_bits;
    const int own_tap = along_taps ? threadIdx.x & ((1 << tap_bits) - 1) : threadIdx.x / 32;
    const int own_frame = along_taps ? threadIdx.x >> tap_bits : threadIdx.x % 32;
    const int64_t stride = frame_lanes * tensor.frame;
#pragma unroll 1
    for (int k = own_tap; k < taps; k += 1 << tap_bits) {
      int64_t offset = tensor.offset(row, first_frame + own_frame, head) + (first_tap + k) * tensor.tap;
#pragma unroll 1
      for (int f = own_frame; f < frames; f += kInFlight * frame_lanes, offset += kInFlight * stride) {
        S values[kInFlight] = {};
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          if (f + i * frame_lanes < frames) values[i] = fetch(f + i * frame_lanes, k, offset + i * stride);
        }
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          if (f + i * frame_lanes < frames) use(f + i * frame_lanes, k, offset + i * stride, values[i]);
        }
      }
    }
  }

  // Frames outside the row get zeros. A barrier must follow.
  __device__ __forceinline__ void load(const Dynamic& call) const {
    visit(
        call.taps, [&](int f, int, int64_t offset) { return is_live(f) ? read<T>(call.taps.values, offset) : 0; },
        [&](int f, int k, int64_t, S value) { at(f, k) = value; });
    if (!call.softmax) return;
    __syncthreads();
    taps < call.filter.taps ? softmax_of_part(call) : softmax();
  }

  __device__ __forceinline__ void softmax() const {
#pragma unroll 1
    for (int f = threadIdx.x; f < frames; f += kThreads) {
      if (!is_live(f)) continue;
      S top = -INFINITY, sum = 0;
#pragma unroll 4
      for (int k = 0; k < taps; ++k) top = max(top, at(f, k));
#pragma unroll 4
      for (int k = 0; k < taps; ++k) sum += at(f, k) = exponential(at(f, k) - top);
      const S reciprocal = 1 / sum;
#pragma unroll 4
      for (int k = 0; k < taps; ++k) at(f, k) *= reciprocal;
    }
  }

  // The tile holds only some of each frame's taps, so their maximum and sum come from one pass over the tensor. Where
  // taps are neighbours in memory, several lanes share a frame, and together they read whole sectors.
  __device__ __forceinline__ void softmax_of_part(const Dynamic& call) const {
    constexpr int kInFlight = 8;
    const FrameTaps& tensor = call.taps;
    const int lanes = tensor.tap < tensor.frame ? 8 : 1, member = threadIdx.x % lanes;
#pragma unroll 1
    for (int first = 0; first < frames; first += kThreads / lanes) {
      const int f = first + threadIdx.x / lanes;
      const bool live = f < frames && is_live(f);
      int64_t offset = tensor.offset(row, first_frame + f, head) + member * tensor.tap;
      S top = std::numeric_limits<S>::lowest(), sum = 0;  // A finite start lets a lane's taps all be -inf.
#pragma unroll 1
      for (int64_t left = live ? call.filter.taps - member : 0; left > 0; left -= kInFlight * lanes) {
        const int count = static_cast<int>(min(left, int64_t{kInFlight} * lanes));
        const S old_top = top;
        S values[kInFlight];
#pragma unroll
        for (int i = 0; i < kInFlight; ++i, offset += lanes * tensor.tap) {
          values[i] = i * lanes < count ? read<T>(tensor.values, offset) : -INFINITY;
          top = max(top, values[i]);
        }
        sum *= exponential(old_top - top);
#pragma unroll
        for (const S value : values) sum += exponential(value - top);
      }
      const S own_top = top;
      for (int flip = 1; flip < lanes; flip *= 2) top = max(top, __shfl_xor_sync(~0u, top, flip));
      sum *= exponential(own_top - top);
      for (int flip = 1; flip < lanes; flip *= 2) sum += __shfl_xor_sync(~0u, sum, flip);
      const S reciprocal = 1 / sum;
#pragma unroll 4
      for (int k = live ? member : taps; k < taps; k += lanes) at(f, k) = exponential(at(f, k) - top) * reciprocal;
    }
  }

  __device__ __forceinline__ void store(const FrameTaps& tensor) const {
    visit(
        tensor, [&](int f, int k, int64_t) { return is_live(f) ? at(f, k) : 0; },
        [&](int, int, int64_t offset, S value) { write<T>(tensor.values, offset, value); });
  }
};

}  // namespace tw::cuda::dynamic
