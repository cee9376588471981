// Turns the tensor cores' sums (band.cuh) into results in shared memory.
#pragma once

#include "cuda/band.cuh"

namespace tw::cuda::toeplitz {

// Scales the sums, adds the bias, applies `activate(sum, the second input)` and rounds them into `results`, which
// holds the second input until then. Returns whether this lane may hold a NaN.
template <int Blocks, typename T, bool FramesInner, bool Folded, typename Activate>
__device__ __forceinline__ bool write_activated(const Strip<T, FramesInner, Folded>& results,
                                                const float (&sums)[Blocks][2][4], float scale, const float (&bias)[4],
                                                Activate activate) {
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  float checks[4] = {};
#pragma unroll
  for (int i = 0; i < Blocks; ++i) {
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const int h = quarter / 2, lower = quarter % 2, line = g + 8 * lower, item = 8 * h + 2 * t;
      const float low = sums[i][h][2 * lower], high = sums[i][h][2 * lower + 1];
      checks[quarter] += low + high;
      T* target = FramesInner ? results.at(line, 16 * i + item) : results.at(item, 16 * i + line);
      *reinterpret_cast<uint32_t*>(target) =
          pack<T>(activate(fma(low, scale, bias[FramesInner ? lower : 2 * h]), target),
                  activate(fma(high, scale, bias[FramesInner ? lower : 2 * h + 1]), target + 1));
    }
  }
  const float check = (checks[0] + checks[1]) + (checks[2] + checks[3]);
  return check != check;
}

template <int Blocks, typename T, bool FramesInner, bool Folded>
__device__ __forceinline__ bool write_results(const Problem& p, const Strip<T, FramesInner, Folded>& results,
                                              const float (&sums)[Blocks][2][4], float scale, const float (&bias)[4]) {
  const auto write = [&](auto activate) { return write_activated(results, sums, scale, bias, activate); };
  if (p.activation == Activation::kNone) return write([](float sum, const T*) { return sum; });
  if (p.activation == Activation::kSilu) return write([](float sum, const T*) { return silu(sum); });
  return write([](float sum, const T* upstream) { return widen(*upstream) * silu_slope(sum); });
}

// A zero of the band times an infinity or a NaN puts NaNs where the definition has none. If `result` is a NaN, this
// computes it again one tap at a time, from a window whose frames lie `pitch` apart.
template <typename T>
__device__ __forceinline__ void recompute_nan(const Problem& p, T* result, const T* window, int pitch, int row,
                                              int channel, int head, int frame) {
  if (const float value = widen(*result); value == value) return;
  float sum = p.bias.data ? read<T>(p.bias, channel) : 0;
#pragma unroll 1
  for (int k = 0; k < p.taps; ++k) sum = fma(read<T>(p.weight, p.tap_index(head, k)), widen(window[k * pitch]), sum);
  if (p.activation == Activation::kSilu) sum = silu(sum);
  if (p.activation == Activation::kSiluGradient) {
    sum = widen(*p.second_input.at<T>(row, channel, frame)) * silu_slope(sum);
  }
  *result = narrow<T>(sum);
}

}  // namespace tw::cuda::toeplitz
