// One warp's work on tensor cores: 16 channels of one head, by `Blocks` squares of 16 frames.
//
// Square i of the output is the sum over steps j of band[j] times square i + j of the window, where
// band[j][out][in] = tap[16 j + in - out]. The weight gradient is the sum along each diagonal of
// second input square i times window square i + j. In the comments, g = lane / 4 and t = lane % 4, as in ptx.cuh.
#pragma once

#include "common/cuda/ptx.cuh"
#include "cuda/kernels.cuh"

namespace tw::cuda::toeplitz {

// A warp's part of a tile in shared memory. Its lines are channels if `FramesInner`, and otherwise frames.
// A `Folded` strip's lines are consecutive runs of 16 frames of one channel, so its pitch is 16.
template <typename T, bool FramesInner, bool Folded = false>
struct Strip {
  T* data;
  int pitch;

  __device__ __forceinline__ T* at(int channel, int frame) const {
    return data + (FramesInner ? channel * pitch + frame : frame * pitch + channel);
  }

  // Loads the four quarters of a square. With `FramesFirst`, out[1] is the later frames of the earlier channels, and
  // otherwise the reverse. A word holds two neighbouring frames with `FramePairs`, and otherwise two channels.
  template <bool FramesFirst, bool FramePairs>
  __device__ __forceinline__ void load(uint32_t (&out)[4], int square) const {
    const int lane = threadIdx.x % 32, first = lane & 8, second = lane / 16 * 8;
    const int frame = (FramesFirst ? first : second) + (FramesInner ? 0 : lane % 8);
    const int channel = (FramesFirst ? second : first) + (FramesInner ? lane % 8 : 0);
    constexpr bool kTransposed = FramePairs != FramesInner;
    // Folded lines 4 to 7 of a quarter lie in the banks of lines 0 to 3. So they load their halves in the other order,
    // and the lanes that receive them swap those back.
    load_matrices<kTransposed>(out, at(channel, (Folded ? frame ^ 2 * (lane & 4) : frame) + 16 * square));
    if constexpr (Folded) {
      const bool swapped = lane & (kTransposed ? 2 : 16);
      const uint32_t loaded[4] = {out[0], out[1], out[2], out[3]};
#pragma unroll
      for (int i = 0; i < 4; ++i) out[i] = swapped ? loaded[i ^ (FramesFirst ? 1 : 2)] : loaded[i];
    }
  }
};

// Calls `body(count, step)` on runs of up to three steps. A run loads each square of the window once.
template <typename Body>
__device__ __forceinline__ void for_steps(int steps, Body body) {
  int step = 0;
#pragma unroll 1
  for (; step + 3 <= steps; step += 3) body(std::integral_constant<int, 3>{}, step);
  if (steps - step == 2) body(std::integral_constant<int, 2>{}, step);
  if (steps - step == 1) body(std::integral_constant<int, 1>{}, step);
}

TW_HOST_DEVICE constexpr int band_words(int steps) { return 16 * steps + 16; }

// Fills `band`, whose word i holds taps i - 15 - shift and the next. float32 taps get a second band, of what rounding
// took from the first. Returns the power of two that results must be multiplied by.
template <typename T>
__device__ __forceinline__ float build_band(const Problem& p, int64_t head, int shift, int steps, uint32_t* band) {
  const int lane = threadIdx.x % 32, taps = static_cast<int>(p.taps);
  const auto tap = [&](int k) { return 0 <= k && k < taps ? read<T>(p.weight, p.tap_index(head, k)) : 0.0f; };
  int exponent = 0;
  if (std::is_same_v<T, Half> && p.weight.wide) {  // Moves the largest tap to the top of float16's short range.
    int largest = 0;
    for (int k = lane; k < taps; k += 32) largest = max(largest, __float_as_int(tap(k)) >> 23 & 0xff);
    for (int flip = 16; flip > 0; flip /= 2) largest = max(largest, __shfl_xor_sync(~0u, largest, flip));
    exponent = max(largest - 127 - 14, -126);
  }
  const float scale = __int_as_float((127 - exponent) << 23);
  for (int i = lane; i < band_words(steps); i += 32) {
    const float low = tap(i - 15 - shift) * scale, high = tap(i - 14 - shift) * scale;
    band[i] = pack<T>(low, high);
    if (p.weight.wide) {
      band[band_words(steps) + i] = pack<T>(low - widen(narrow<T>(low)), high - widen(narrow<T>(high)));
    }
  }
  return __int_as_float((127 + exponent) << 23);
}

// sums[i][h] is lines g and g + 8 of square i, at items 8 h + 2 t and the next.
template <int Blocks, typename T, bool FramesInner, bool Folded>
__device__ __forceinline__ void filter(float (&sums)[Blocks][2][4], const Strip<T, FramesInner, Folded>& window,
                                       const uint32_t* band, int steps) {
  const int lane = threadIdx.x % 32;
  band += 7 + lane % 4 * 2 - lane / 4;
  for_steps(steps, [&](auto count, int step) {
    constexpr int kCount = decltype(count)::value;
    uint32_t words[2 * kCount + 1];  // The 8 x 8 quarters of a band matrix repeat along its diagonals.
#pragma unroll
    for (int i = 0; i < 2 * kCount + 1; ++i) words[i] = band[16 * step + 8 * i];
#pragma unroll
    for (int square = 0; square < Blocks + kCount - 1; ++square) {
      uint32_t data[4];
      window.template load<!FramesInner, true>(data, step + square);
#pragma unroll
      for (int j = 0; j < kCount; ++j) {
        const int i = square - j;
        if (i < 0 || i >= Blocks) continue;
        const uint32_t below = words[2 * j], on = words[2 * j + 1], above = words[2 * j + 2];
        if constexpr (FramesInner) {
          multiply_add<T>(sums[i][0], data, on, above);
          multiply_add<T>(sums[i][1], data, below, on);
        } else {
          const uint32_t matrix[4] = {on, below, above, on};
          multiply_add<T>(sums[i][0], matrix, data[0], data[1]);
          multiply_add<T>(sums[i][1], matrix, data[2], data[3]);
        }
      }
    }
  });
}

// Adds to `totals`, which has a float4 for each step and lane. With d = 16 j + 2 t - g, that of step j holds products
// at distances d - 8, d - 7, d and d + 1. Tensor cores truncate as they add, so their own sums are kept short.
template <int Blocks, typename T, bool FramesInner, bool Folded>
__device__ __forceinline__ void add_gradient(float4* totals, const Strip<T, FramesInner, Folded>& window,
                                             const Strip<T, FramesInner, Folded>& second_input, int steps) {
  uint32_t held[Blocks][4];
#pragma unroll
  for (int i = 0; i < Blocks; ++i) second_input.template load<true, false>(held[i], i);
  float carried[2] = {};
  for_steps(steps, [&](auto count, int step) {
    constexpr int kCount = decltype(count)::value;
    float sums[kCount][2][4] = {};
#pragma unroll
    for (int square = 0; square < Blocks + kCount - 1; ++square) {
      uint32_t data[4];
      window.template load<false, false>(data, step + square);
#pragma unroll
      for (int j = 0; j < kCount; ++j) {
        if (square - j < 0 || square - j >= Blocks) continue;
        multiply_add<T>(sums[j][0], held[square - j], data[0], data[1]);
        multiply_add<T>(sums[j][1], held[square - j], data[2], data[3]);
      }
    }
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      float4& slot = totals[(step + j) * 32 + threadIdx.x % 32];
      const float4 old = slot;
      slot = {old.x + (sums[j][0][2] + carried[0]), old.y + (sums[j][0][3] + carried[1]),
              old.z + (sums[j][0][0] + sums[j][1][2]), old.w + (sums[j][0][1] + sums[j][1][3])};
      carried[0] = sums[j][1][0];
      carried[1] = sums[j][1][1];
    }
  });
}

// The sum of a warp's products at one distance.
__device__ __forceinline__ float diagonal(const float4* totals, int distance) {
  float sum = 0;
#pragma unroll
  for (int g = 0; g < 8; ++g) {
    const int column = distance + g + 8;
    const float4* slot = totals + column / 16 * 32 + 4 * g + column % 8 / 2;
    sum += reinterpret_cast<const float*>(slot)[column / 8 % 2 * 2 + column % 2];
  }
  return sum;
}

}  // namespace tw::cuda::toeplitz
