// A warp's pass over the classes of one frame.
#pragma once

#include "common/cuda/collective.cuh"
#include "number.h"

namespace tw::cuda {

inline constexpr int kFrameWarps = 8;  // Per block, in the kernels that give each warp a frame.

inline unsigned frame_blocks(const Sizes& sizes) {
  return static_cast<unsigned>(ceil_div<int64_t>(sizes.frames * sizes.rows, kFrameWarps));
}

// Finds this warp's frame. Neighbouring warps take neighbouring memory. Returns false past the last frame.
TW_INLINE bool locate_frame(const Sizes& sizes, bool by_row, int& t, int& n) {
  const int64_t index = int64_t{blockIdx.x} * kFrameWarps + warp_index();
  const int64_t inner_size = by_row ? sizes.frames : sizes.rows;
  const int outer = static_cast<int>(index / inner_size), inner = static_cast<int>(index - outer * inner_size);
  t = by_row ? inner : outer;
  n = by_row ? outer : inner;
  return index < sizes.frames * sizes.rows;
}

// What one load fetches.
template <typename T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  T of[Width];
};

// The loads that a lane has in flight.
template <int Width>
inline constexpr int kLoads = Width == 1 ? 8 : 4;

template <typename T>
inline constexpr int kFullWidth = 16 / sizeof(T);

// Whether every frame can be read in 16-byte packs, and has enough of them to occupy a warp.
template <typename T>
bool is_packed(const Scores& scores, const Sizes& sizes) {
  return scores.class_stride == 1 && sizes.classes >= kWarp * kFullWidth<T> &&
         (sizes.classes | scores.frame_stride | scores.row_stride) % kFullWidth<T> == 0 &&
         reinterpret_cast<uintptr_t>(scores.data) % 16 == 0;
}

// Calls `use(c, pack)` for this lane's packs of a frame. Several loads are issued before the first use.
template <int Width, typename T, typename Use>
TW_INLINE void for_each_pack(const T* x, int64_t stride, int classes, Use use) {
  constexpr int step = kWarp * Width;
  for (int first = lane_index() * Width; first < classes; first += kLoads<Width> * step) {
    Pack<T, Width> packs[kLoads<Width>];
#pragma unroll
    for (int k = 0; k < kLoads<Width>; ++k) {
      const int c = first + k * step;
      if (c < classes) packs[k] = *reinterpret_cast<const Pack<T, Width>*>(x + c * (Width == 1 ? stride : 1));
    }
#pragma unroll
    for (int k = 0; k < kLoads<Width>; ++k) {
      if (first + k * step < classes) use(first + k * step, packs[k]);
    }
  }
}

// Reads the frame once. `rest` is NaN if there is a NaN or a +inf, or nothing but -inf.
template <typename Real, int Width, typename T>
TW_INLINE Softmax<Real> sum_frame(const T* x, int64_t stride, int classes) {
  Real top = std::numeric_limits<Real>::lowest(), rest = 0, ties = 0;
  const auto raise = [&](Real candidate) {
    if (candidate > top) {
      rest = (rest + ties) * exponential(top - candidate);
      ties = 0;
      top = candidate;
    }
  };
  for_each_pack<Width>(x, stride, classes, [&](int, const Pack<T, Width>& pack) {
    Real most = top;
#pragma unroll
    for (int i = 0; i < Width; ++i) most = larger<Real>(widen(pack.of[i]), most);
    raise(most);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const Real difference = widen(pack.of[i]) - top, term = exponential(difference);
      ties += difference == 0 ? 1 : 0;
      rest += difference == 0 ? 0 : term;
    }
  });
  raise(reduce_warp(top, Max{}));
  ties = reduce_warp(ties, Sum{});
  return {top, reduce_warp(rest, Sum{}) + (ties > 0 ? ties - 1 : Real(kNaN))};
}

// The best log-probability among a row's columns, or NaN if one is NaN or +inf.
template <typename Real, typename T>
TW_INLINE Real top_score(const T* x, int64_t stride, const int* classes, int columns) {
  Real top = std::numeric_limits<Real>::lowest();
  bool poisoned = false;
  for (int u = lane_index(); u < columns; u += kWarp) {
    const Real score = widen(x[classes[u] * stride]);
    top = larger(score, top);
    poisoned |= !(score < kInfinity<Real>);
  }
  top = reduce_warp(top, Max{});
  return __any_sync(kAllLanes, poisoned) ? Real(kNaN) : top;
}

}  // namespace tw::cuda
