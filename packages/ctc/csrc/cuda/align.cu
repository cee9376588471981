// Forced alignment: a block runs a row's recursion, and one of its warps walks the path back.
//
// Moves are recorded for one segment of frames at a time. A longer row is first run without them, leaving its states at
// each segment's start. The segments are then run again from the last to the first, each on only the pairs from which
// the path's state at its end can be reached.
#include "cuda/rows.cuh"
#include "cuda/strip.cuh"
#include "viterbi.h"

namespace tw::cuda {
namespace {

constexpr int kThreads = 768;  // More would leave each too few registers.
template <typename T>
constexpr int kDepth = sizeof(T) < 8 ? 4 : 2;

// The length at which checkpoints and moves together take the least memory. Rows of usual lengths are run only once.
int segment_frames(const Sizes& sizes) {
  const double balanced = std::cbrt(8.0 * sizes.frames * sizes.longest);
  return static_cast<int>(std::min<double>(sizes.frames, std::max(balanced, 4096.0)));
}

struct Trail {
  int segment, segments;
  bool by_row;     // Whether `moves` has room for segment + 1 pairs of each row, which is less than for all pairs.
  uint8_t* moves;  // By frame of the segment and pair: how the best path enters the next frame.
  Pair<double>* checkpoints;  // By segment and pair: the states after it.
  double* edges;

  Trail(const Sizes& sizes, Arena& arena)
      : segment(segment_frames(sizes)),
        segments(static_cast<int>(ceil_div<int64_t>(sizes.frames, segment))),
        by_row(sizes.rows * (segment + 1) < sizes.pairs),
        moves(arena.take<uint8_t>((by_row ? sizes.rows * (segment + 1) : sizes.pairs) * segment)),
        checkpoints(arena.take<Pair<double>>(segments > 1 ? segments * sizes.pairs : 0)),
        edges(arena.take<double>(sizes.longest < kThreads ? 0 : 2 * sizes.rows * segment)) {}
};

// One run of the recursion, over a segment's frames and a range of pairs.
struct Sweep {
  int first_frame, frames, first_pair, pairs;
  const Pair<double>* before;  // The row's states at the start, or null at frame 0.
  Pair<double>* after;         // Where to leave the states at the end, or null to record `moves` instead.
  uint8_t* moves;
  double* edges;
};

// Returns whether this thread met a NaN.
template <typename T>
TW_INLINE bool run_sweep(const Batch& batch, int64_t n, const Row& row, const Sweep& sweep) {
  const int threads = blockDim.x, pairs = sweep.pairs, strips = ceil_div(pairs, threads);
  const T* const frame = batch.scores.frame<T>(sweep.first_frame, n);
  const T* const blanks = frame + batch.blank * batch.scores.class_stride;
  const bool records = sweep.after == nullptr;
  bool has_nan = false;
  for (int index = 0; index < strips; ++index) {
    const int slot = index * threads + threadIdx.x, j = sweep.first_pair + slot;
    const Strip<double> strip{index, strips, min(threads, pairs - index * threads), sweep.frames, sweep.edges};
    const int64_t label = j < row.labels ? label_of(batch, row, j) : batch.blank;
    const T* const labels = frame + label * batch.scores.class_stride;
    const double skips = j > 0 && j < row.labels && label != label_of(batch, row, j - 1) ? -1 : 0;
    const double start = j == 0 ? 0 : -kInfinity<double>;
    Pair<double> pair{start, start};
    if (sweep.before && slot < pairs) pair = sweep.before[j];
    uint8_t* const moves = sweep.moves + slot;
    struct Fetched {
      T blank, label;
    };
    run_strip<1, kDepth<T>, false>(
        strip, -kInfinity<double>,
        [&](int t) { return Fetched{blanks[t * batch.scores.frame_stride], labels[t * batch.scores.frame_stride]}; },
        [&](Fetched fetched) {
          const auto blank = widen(fetched.blank), score = widen(fetched.label);
          has_nan |= blank != blank || score != score;
          pair = {pair.blank + bounded(blank), pair.label + bounded(score)};
          return pair.label;
        },
        [&](int t, double previous) {
          int move;
          pair = advance_best(pair, previous, skips, move);
          if (records) moves[int64_t{t} * pairs] = static_cast<uint8_t>(move);
        });
    if (!records && slot < pairs) sweep.after[j] = pair;
  }
  return has_nan;
}

// Writes the state of each of the sweep's frames, given the `state` that follows them. A step back passes at most one
// pair, so a square tile of moves serves kWarp steps.
TW_INLINE void walk_back(const Sweep& sweep, int state, int64_t* states) {
  __shared__ uint8_t tile[kWarp][kWarp];
  const int lane = lane_index();
  for (int last = sweep.frames - 1; last >= 0; last -= kWarp) {
    const int count = min(kWarp, last + 1), top = state / 2, slot = max(top - lane - sweep.first_pair, 0);
#pragma unroll 8
    for (int i = 0; i < count; ++i) tile[i][lane] = sweep.moves[int64_t{last - i} * sweep.pairs + slot];
    __syncwarp();
    int own = 0;
    for (int i = 0; i < count; ++i) {
      state = state_before(state, tile[i][top - state / 2]);
      if (i == lane) own = state;
    }
    if (lane < count) states[sweep.first_frame + last - lane] = own;
    __syncwarp();
  }
}

// Writes each frame's state, and returns whether this thread met a NaN. A lone segment's sweep covers every pair, and
// so do the sweeps that leave checkpoints.
template <typename T>
TW_INLINE bool find_path(const Batch& batch, int64_t n, const Row& row, const Trail& trail, int64_t* states) {
  __shared__ Sweep sweep;
  const int segments = ceil_div(row.frames, trail.segment);
  bool has_nan = false;
#pragma unroll 1
  for (int step = segments > 1 ? -segments : 0; step < segments; ++step) {
    const bool records = step >= 0;
    const auto state_at = [&](int t) { return t < row.frames ? static_cast<int>(states[t]) : 2 * row.labels; };
    if (threadIdx.x == 0) {
      const int index = records ? segments - 1 - step : segments + step;
      const auto checkpoint = [&](int i) { return trail.checkpoints + i * batch.sizes.pairs + row.first_pair; };
      sweep.first_frame = index * trail.segment;
      sweep.frames = min(trail.segment, row.frames - sweep.first_frame);
      const int last_pair = records ? state_at(sweep.first_frame + sweep.frames) / 2 : row.labels;
      sweep.first_pair = records ? max(last_pair - sweep.frames, 0) : 0;
      sweep.pairs = last_pair + 1 - sweep.first_pair;
      sweep.before = index > 0 ? checkpoint(index - 1) : nullptr;
      sweep.after = records ? nullptr : checkpoint(index);
      sweep.moves = trail.moves + (trail.by_row ? n * (trail.segment + 1) : row.first_pair) * trail.segment;
      sweep.edges = trail.edges + 2 * n * trail.segment;
    }
    __syncthreads();
    has_nan |= run_sweep<T>(batch, n, row, sweep);
    if (records && warp_index() == 0) walk_back(sweep, state_at(sweep.first_frame + sweep.frames), states);
    __syncthreads();
  }
  return has_nan;
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    align_kernel(const Alignment call, const Trail trail, const __grid_constant__ Group group) {
  const Batch& batch = call.batch;
  const int64_t n = group.row(), frames = batch.sizes.frames;
  const Row row = inspect_row(batch, group, true);
  int64_t* const labels = call.labels + n * frames;
  T* const scores = static_cast<T*>(call.scores) + n * frames;
  const bool valid = row.outcome == Outcome::kFinite;
  const bool undefined = !valid || __syncthreads_or(find_path<T>(batch, n, row, trail, labels));
  for (int64_t t = threadIdx.x; t < frames; t += blockDim.x) {
    const bool inside = !valid || t < row.frames;
    const int64_t label = valid && inside && labels[t] % 2 ? label_of(batch, row, labels[t] / 2) : batch.blank;
    labels[t] = label;
    T score = narrow<T>(inside ? kNaN : 0);
    if (inside && !undefined) score = batch.scores.frame<T>(t, n)[label * batch.scores.class_stride];
    scores[t] = score;
  }
}

}  // namespace

int64_t align_bytes(const Sizes& sizes, const Context&) {
  Arena arena(nullptr);
  const Trail trail(sizes, arena);
  return arena.bytes();
}

void align(const Alignment& call, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  Arena arena(call.workspace);
  const Trail trail(sizes, arena);
  const int threads = threads_for(sizes.longest + 1, kThreads);
  switch_dtype(sizes.dtype, [&](auto tag) {
    using T = decltype(tag);
    const size_t shared_bytes = strip_bytes<double, kDepth<T>>(threads);
    for_each_group(call.batch, [&](const Group& group, unsigned rows) {
      launch(align_kernel<T>, rows, threads, shared_bytes, context, call, trail, group);
    });
  });
}

}  // namespace tw::cuda
