// Forced alignment. Rows of usual sizes take one launch, and a block each.
//
// Larger rows are cut into tiles, and a launch runs all the tiles of kTileFrames frames side by side. A path passes at
// most one pair a frame, so a block that also runs the kTileFrames pairs before its own needs nothing from the others.
//
// Moves are recorded for one segment of frames at a time. A longer row is first run without them, leaving its states at
// each segment's end. The segments are then run again from the last to the first, each on only the pairs from which
// the path's state at its end can be reached.
#include "cuda/best_path.cuh"

namespace tw::cuda {
namespace {

constexpr int kThreads = 768;  // More would leave each too few registers.
constexpr int kTileFrames = 256, kOwnPairs = kThreads - kTileFrames;

// The length at which checkpoints and moves together take the least memory. Rows of usual lengths are run only once.
int segment_frames(const Sizes& sizes) {
  const int balanced = static_cast<int>(std::cbrt(8.0 * sizes.frames * sizes.longest));
  return static_cast<int>(std::min<int64_t>(sizes.frames, round_up(std::max(balanced, 4096), kTileFrames)));
}

int tiles_across(int64_t pairs) { return static_cast<int>(ceil_div<int64_t>(pairs, kOwnPairs)); }

struct Trail {
  int segment, segments;
  bool tiled;
  bool by_row;  // Whether `moves` has room for segment + 1 pairs of each row, which is less than for all pairs.
  uint8_t* moves;

  // Only for tiles.
  int most_tiles;  // Across a row.
  Row* rows = nullptr;
  int* has_nan = nullptr;               // By row and tile.
  Pair<double>* checkpoints = nullptr;  // By segment and pair.
  Pair<double>* carried = nullptr;      // Two sets of states, which launches read and write in turn.

  Trail(const Sizes& sizes, Arena& arena)
      : segment(segment_frames(sizes)),
        segments(static_cast<int>(ceil_div<int64_t>(sizes.frames, segment))),
        tiled(segments > 1 || sizes.longest >= kThreads),
        by_row(sizes.rows * (segment + 1) < sizes.pairs),
        moves(arena.take<uint8_t>((by_row ? sizes.rows * (segment + 1) : sizes.pairs) * segment)),
        most_tiles(tiles_across(sizes.longest + 1)) {
    if (!tiled) return;
    rows = arena.take<Row>(sizes.rows);
    has_nan = arena.take<int>(sizes.rows * most_tiles);
    checkpoints = arena.take<Pair<double>>((segments - 1) * sizes.pairs);
    carried = arena.take<Pair<double>>(2 * sizes.pairs);
  }

  // The moves of the segment from `first_frame`, for a path that is in `state` after it.
  TW_INLINE Moves moves_of(int64_t n, const Row& row, int first_frame, int state) const {
    const int frames = min(segment, row.frames - first_frame), first_pair = max(state / 2 - frames, 0);
    return {{first_frame, frames, first_pair, state / 2 + 1 - first_pair},
            moves + (by_row ? n * (segment + 1) : row.first_pair) * segment};
  }
};

TW_INLINE int64_t* states_of(const Alignment& call, int64_t n) { return call.labels + n * call.batch.sizes.frames; }

TW_INLINE int state_at(const Alignment& call, int64_t n, const Row& row, int64_t frame) {
  return frame < row.frames ? static_cast<int>(states_of(call, n)[frame]) : 2 * row.labels;
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    align_kernel(const Alignment call, const Trail trail, const __grid_constant__ Group group) {
  const int64_t n = group.row();
  const Row row = inspect_row(call.batch, group, true);
  bool has_nan = false;
  if (row.outcome == Outcome::kFinite) {
    const Moves moves = trail.moves_of(n, row, 0, 2 * row.labels);
    has_nan = run_tile<T>(call.batch, n, row, moves.region, 0, nullptr, nullptr, moves);
    if (warp_index() == 0) walk_back(moves, 2 * row.labels, states_of(call, n));
  }
  write_path<T>(call, n, row, __syncthreads_or(has_nan));
}

__global__ void __launch_bounds__(kThreads)
    inspect_kernel(const Batch batch, const Trail trail, const __grid_constant__ Group group) {
  const Row row = inspect_row(batch, group, true);
  if (threadIdx.x == 0) trail.rows[group.row()] = row;
  for (int i = threadIdx.x; i < trail.most_tiles; i += blockDim.x)
    trail.has_nan[group.row() * trail.most_tiles + i] = 0;
}

// The tiles of one launch.
struct Front {
  int segment_start, first_frame, tiles;
  bool records;
  const Pair<double>* before;
  Pair<double>* after;
};

// Without `records`, and in a lone segment, the tiles cover every pair. So no NaN is missed.
template <typename T>
__global__ void __launch_bounds__(kThreads) tile_kernel(const Alignment call, const Trail trail, const Front front) {
  const int64_t n = blockIdx.x / front.tiles;
  const int index = blockIdx.x % front.tiles;
  const Row row = trail.rows[n];
  if (row.outcome != Outcome::kFinite || front.first_frame >= row.frames) return;
  Moves moves{{0, row.frames, 0, row.labels + 1}, nullptr};
  if (front.records) {
    const int state = state_at(call, n, row, int64_t{front.segment_start} + trail.segment);
    moves = trail.moves_of(n, row, front.segment_start, state);
  }
  const int first_own = moves.region.first_pair + index * kOwnPairs;
  const int end = min(moves.region.first_pair + moves.region.pairs, first_own + kOwnPairs);
  if (first_own >= end) return;
  const int first = index > 0 ? first_own - kTileFrames : first_own;
  const Region tile{front.first_frame, min(kTileFrames, row.frames - front.first_frame), first, end - first};
  const Pair<double>* const before = front.before ? front.before + row.first_pair : nullptr;
  const bool has_nan = run_tile<T>(call.batch, n, row, tile, first_own, before, front.after + row.first_pair, moves);
  if (__syncthreads_or(has_nan) && threadIdx.x == 0) trail.has_nan[n * trail.most_tiles + index] = 1;
}

__global__ void __launch_bounds__(kWarp) walk_kernel(const Alignment call, const Trail trail, const int segment_start) {
  const int64_t n = blockIdx.x;
  const Row row = trail.rows[n];
  if (row.outcome != Outcome::kFinite || segment_start >= row.frames) return;
  const int state = state_at(call, n, row, int64_t{segment_start} + trail.segment);
  walk_back(trail.moves_of(n, row, segment_start, state), state, states_of(call, n));
}

template <typename T>
__global__ void __launch_bounds__(kThreads) finish_kernel(const Alignment call, const Trail trail) {
  const int64_t n = blockIdx.x;
  int has_nan = 0;
  for (int i = threadIdx.x; i < trail.most_tiles; i += blockDim.x) has_nan |= trail.has_nan[n * trail.most_tiles + i];
  write_path<T>(call, n, trail.rows[n], __syncthreads_or(has_nan));
}

template <typename T>
void align_in_tiles(const Alignment& call, const Trail& trail, int threads, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  const unsigned rows = static_cast<unsigned>(sizes.rows);
  const auto run_segment = [&](int index, bool records) {
    const int start = index * trail.segment;
    const int frames = static_cast<int>(std::min<int64_t>(sizes.frames - start, trail.segment));
    const int tiles = records ? std::min(trail.most_tiles, tiles_across(frames + 1)) : trail.most_tiles;
    const Pair<double>* before = index > 0 ? trail.checkpoints + (index - 1) * sizes.pairs : nullptr;
    for (int done = 0; done < frames; done += kTileFrames) {
      const bool is_checkpoint = !records && done + kTileFrames >= frames && index + 1 < trail.segments;
      Pair<double>* const after = is_checkpoint ? trail.checkpoints + index * sizes.pairs
                                                : trail.carried + done / kTileFrames % 2 * sizes.pairs;
      launch(tile_kernel<T>, rows * tiles, threads, strip_bytes<double, kPathDepth<T>>(threads), context, call, trail,
             Front{start, start + done, tiles, records, before, after});
      before = after;
    }
  };
  for_each_group(call.batch, [&](const Group& group, unsigned count) {
    launch(inspect_kernel, count, threads, 0, context, call.batch, trail, group);
  });
  for (int index = 0; trail.segments > 1 && index < trail.segments; ++index) run_segment(index, false);
  for (int index = trail.segments - 1; index >= 0; --index) {
    run_segment(index, true);
    launch(walk_kernel, rows, kWarp, 0, context, call, trail, index * trail.segment);
  }
  launch(finish_kernel<T>, rows, threads, 0, context, call, trail);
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
    if (trail.tiled) return align_in_tiles<T>(call, trail, threads, context);
    for_each_group(call.batch, [&](const Group& group, unsigned rows) {
      launch(align_kernel<T>, rows, threads, strip_bytes<double, kPathDepth<T>>(threads), context, call, trail, group);
    });
  });
}

}  // namespace tw::cuda
