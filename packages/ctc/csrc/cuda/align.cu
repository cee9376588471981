// Forced alignment: a block runs a row's recursion, and one of its warps walks the path back.
#include "cuda/rows.cuh"
#include "cuda/strip.cuh"
#include "viterbi.h"

namespace tw::cuda {
namespace {

constexpr int kThreads = 1024;
template <typename T>
constexpr int kDepth = sizeof(T) < 8 ? 4 : 2;

struct Trail {
  uint8_t* moves;  // By pair and frame: how the best path enters the next frame.
  double* edges;

  Trail(const Sizes& sizes, Arena& arena)
      : moves(arena.take<uint8_t>(sizes.pairs * sizes.frames)),
        edges(arena.take<double>(sizes.longest < kThreads ? 0 : 2 * sizes.rows * sizes.frames)) {}
};

// Returns whether this thread met a NaN.
template <typename T>
TW_INLINE bool record_moves(const Batch& batch, int64_t n, const Row& row, uint8_t* moves, double* edges) {
  const int threads = blockDim.x, pairs = row.labels + 1, strips = ceil_div(pairs, threads);
  const T* const blanks = batch.scores.frame<T>(0, n) + batch.blank * batch.scores.class_stride;
  bool has_nan = false;
  for (int index = 0; index < strips; ++index) {
    const int j = index * threads + threadIdx.x;
    const Strip<double> strip{index, strips, min(threads, pairs - index * threads), row.frames, edges};
    const int64_t label = j < row.labels ? label_of(batch, row, j) : batch.blank;
    const T* const labels = batch.scores.frame<T>(0, n) + label * batch.scores.class_stride;
    const double skips = j > 0 && j < row.labels && label != label_of(batch, row, j - 1) ? -1 : 0;
    const double start = j == 0 ? 0 : -kInfinity<double>;
    Pair<double> pair{start, start};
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
          moves[int64_t{t} * pairs + j] = static_cast<uint8_t>(move);
        });
  }
  return has_nan;
}

// Writes each frame's state. A step back passes at most one pair, so a square tile of moves serves kWarp steps.
TW_INLINE void walk_back(const Row& row, const uint8_t* moves, int64_t* states) {
  __shared__ uint8_t tile[kWarp][kWarp];
  const int lane = lane_index();
  int state = 2 * row.labels;
  for (int last = row.frames - 1; last >= 0; last -= kWarp) {
    const int count = min(kWarp, last + 1), top = state / 2;
#pragma unroll 8
    for (int i = 0; i < count; ++i) tile[i][lane] = moves[int64_t{last - i} * (row.labels + 1) + max(top - lane, 0)];
    __syncwarp();
    int own = 0;
    for (int i = 0; i < count; ++i) {
      state = state_before(state, tile[i][top - state / 2]);
      if (i == lane) own = state;
    }
    if (lane < count) states[last - lane] = own;
    __syncwarp();
  }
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
  bool undefined = !valid;
  if (valid) {
    uint8_t* const moves = trail.moves + row.first_pair * frames;
    undefined = __syncthreads_or(record_moves<T>(batch, n, row, moves, trail.edges + 2 * n * frames));
    if (warp_index() == 0) walk_back(row, moves, labels);
    __syncthreads();
  }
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
