// What one block does for a forced alignment: the recursion over a tile of frames and pairs, and the walk back.
#pragma once

#include "cuda/rows.cuh"
#include "cuda/strip.cuh"
#include "viterbi.h"

namespace tw::cuda {

template <typename T>
inline constexpr int kPathDepth = sizeof(T) < 8 ? 4 : 2;

// A range of one row's frames and pairs.
struct Region {
  int first_frame, frames, first_pair, pairs;
};

// How the best path enters the next frame, by frame and pair of a region.
struct Moves {
  Region region;
  uint8_t* data;

  TW_INLINE uint8_t* at(int frame, int pair) const {
    return data + int64_t{frame - region.first_frame} * region.pairs + (pair - region.first_pair);
  }
};

// Runs the recursion over `tile`, a thread for each pair, and returns whether this thread met a NaN. `before` holds the
// row's states at the start, and is null at frame 0. Pairs from `first_own` on leave their states in `after` and their
// moves in `moves`, where those are not null.
template <typename T>
TW_INLINE bool run_tile(const Batch& batch, int64_t n, const Row& row, const Region& tile, int first_own,
                        const Pair<double>* before, Pair<double>* after, const Moves& moves) {
  const int j = tile.first_pair + threadIdx.x;
  const bool inside = static_cast<int>(threadIdx.x) < tile.pairs, owns = inside && j >= first_own;
  const T* const frame = batch.scores.frame<T>(tile.first_frame, n);
  const int64_t label = j < row.labels ? label_of(batch, row, j) : batch.blank;
  const Track<const T> blanks(frame + batch.blank * batch.scores.class_stride, batch.scores.frame_stride);
  const Track<const T> labels(frame + label * batch.scores.class_stride, batch.scores.frame_stride);
  const double skips = j > 0 && j < row.labels && label != label_of(batch, row, j - 1) ? -1 : 0;
  const double start = j == 0 ? 0 : -kInfinity<double>;
  Pair<double> pair{start, start};
  if (before && inside) pair = before[j];
  uint8_t* const own_moves = owns && moves.data ? moves.at(tile.first_frame, j) : nullptr;
  bool has_nan = false;
  struct Fetched {
    T blank, label;
  };
  run_strip<1, kPathDepth<T>, false>(
      Strip<double>{0, 1, tile.pairs, tile.frames, nullptr}, -kInfinity<double>,
      [&](int t) { return Fetched{blanks[t], labels[t]}; },
      [&](Fetched fetched) {
        const auto blank = widen(fetched.blank), score = widen(fetched.label);
        has_nan |= blank != blank || score != score;
        pair = {pair.blank + bounded(blank), pair.label + bounded(score)};
        return pair.label;
      },
      [&](int t, double previous) {
        int move;
        pair = advance_best(pair, previous, skips, move);
        if (own_moves) own_moves[int64_t{t} * moves.region.pairs] = static_cast<uint8_t>(move);
      });
  if (after && owns) after[j] = pair;
  return has_nan;
}

// One warp writes the state of each of the region's frames, given the `state` that follows them. A step back passes at
// most one pair, so a square of moves serves kWarp steps.
TW_INLINE void walk_back(const Moves& moves, int state, int64_t* states) {
  __shared__ uint8_t square[kWarp][kWarp];
  const Region& region = moves.region;
  const int lane = lane_index();
  for (int last = region.first_frame + region.frames - 1; last >= region.first_frame; last -= kWarp) {
    const int count = min(kWarp, last + 1 - region.first_frame), top = state / 2;
    const uint8_t* const column = moves.at(last, max(top - lane, region.first_pair));
#pragma unroll 8
    for (int i = 0; i < count; ++i) square[i][lane] = column[-int64_t{i} * region.pairs];
    __syncwarp();
    int own = 0;
    for (int i = 0; i < count; ++i) {
      state = state_before(state, square[i][top - state / 2]);
      if (i == lane) own = state;
    }
    if (lane < count) states[last - lane] = own;
    __syncwarp();
  }
}

// Replaces the states in row n of the call's labels by their labels, and writes their scores.
template <typename T>
TW_INLINE void write_path(const Alignment& call, int64_t n, const Row& row, bool has_nan) {
  const Batch& batch = call.batch;
  const int64_t frames = batch.sizes.frames;
  int64_t* const labels = call.labels + n * frames;
  T* const scores = static_cast<T*>(call.scores) + n * frames;
  const bool valid = row.outcome == Outcome::kFinite;
  for (int64_t t = threadIdx.x; t < frames; t += blockDim.x) {
    const bool inside = !valid || t < row.frames;
    const int64_t label = valid && inside && labels[t] % 2 ? label_of(batch, row, labels[t] / 2) : batch.blank;
    labels[t] = label;
    T score = narrow<T>(inside ? kNaN : 0);
    if (inside && valid && !has_nan) score = batch.scores.frame<T>(t, n)[label * batch.scores.class_stride];
    scores[t] = score;
  }
}

}  // namespace tw::cuda
