// Reductions over a warp or a block. Their order is fixed, so every run gives the same bits.
#pragma once

#include "common/cuda/scalar.cuh"

namespace tw::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffffu;

TW_INLINE int lane_index() { return threadIdx.x % kWarp; }
TW_INLINE int warp_index() { return threadIdx.x / kWarp; }
TW_INLINE int warp_count() { return blockDim.x / kWarp; }

// Whole warps for `count` items, up to `limit` threads.
inline int threads_for(int64_t count, int limit) {
  return static_cast<int>(count < limit ? round_up<int64_t>(count, kWarp) : limit);
}

template <typename T>
TW_INLINE T swap_lanes(T value, int distance) {
  struct Words {
    uint32_t of[sizeof(T) / 4];
  } words = bit_cast<Words>(value);
#pragma unroll
  for (uint32_t& word : words.of) word = __shfl_xor_sync(kAllLanes, word, distance);
  return bit_cast<T>(words);
}

// Every lane gets the result, if `combine` commutes.
template <typename T, typename Combine>
TW_INLINE T reduce_warp(T value, Combine combine) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value = combine(value, swap_lanes(value, distance));
  return value;
}

// Every thread gets the result. It is also a barrier.
template <typename T, typename Combine>
TW_INLINE T reduce_block(T value, Combine combine) {
  __shared__ T partial[kWarp];
  value = reduce_warp(value, combine);
  if (lane_index() == 0) partial[warp_index()] = value;
  __syncthreads();
  value = partial[0];
  for (int warp = 1; warp < warp_count(); ++warp) value = combine(value, partial[warp]);
  __syncthreads();
  return value;
}

struct Sum {
  template <typename T>
  TW_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  template <typename T>
  TW_INLINE T operator()(T a, T b) const {
    return larger(a, b);
  }
};

}  // namespace tw::cuda
