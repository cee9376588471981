// Forced alignment: each row goes to one thread.
//
// Moves are recorded for one segment of frames at a time. A longer row is first run without them, leaving its states at
// each segment's start, and the segments are then run again from the last to the first.
//
// Such a row is also pruned, with no effect on the result. A narrow search finds some path's score. A state is dropped
// once it would stay below that even with the best class of every later frame.
#include "common/cpu/lanes.h"
#include "common/cpu/pages.h"
#include "common/cpu/parallel.h"
#include "cpu/rows.h"
#include "viterbi.h"

namespace tw::TW_ISA {
namespace {

using V = Vec<double>;
constexpr int kWidth = kLanes<double>;
constexpr double kUnreached = -kInfinity<double>;
constexpr int kRun = 16;  // The frames between two changes of the band.

// The narrow search keeps states within kBeam of the best, and at most kBeamPairs. These only affect the speed.
constexpr double kBeam = 200;
constexpr int kBeamPairs = 256;

// The length at which checkpoints and moves together take the least memory. A second run pays only if it is pruned.
int segment_frames(const Sizes& sizes) {
  const double balanced = std::cbrt(8.0 * sizes.frames * sizes.longest);
  return static_cast<int>(
      std::min<double>(sizes.frames, std::max(balanced, sizes.longest > kBeamPairs ? 1024.0 : 4096.0)));
}

struct Checkpoint {
  Band band;
  Pair<V>* states;  // Of the band alone.
};

struct Scratch {
  int segment;
  int* column_of_class;
  int64_t* offsets;   // Of each column within a frame.
  double* emissions;  // Of each column, in the current frame.
  int* columns;       // Of each label.
  V* skips;
  Pair<V>* states;
  double* ceilings;  // By t: the sum of the best scores of the frames before t.
  Checkpoint* checkpoints;
  Pair<V>* saved_states;
  int64_t* first_moves;  // By frame of the segment: where pair 0 would be in `moves`.
  uint8_t* moves;
  int64_t bytes;

  Scratch(const Sizes& sizes, Arena arena) : segment(segment_frames(sizes)) {
    const int64_t vectors = sizes.longest / kWidth + 1, segments = ceil_div<int64_t>(sizes.frames, segment);
    column_of_class = arena.take<int>(sizes.classes);
    offsets = arena.take<int64_t>(vectors * kWidth);
    emissions = arena.take<double>(vectors * kWidth);
    columns = arena.take<int>(vectors * kWidth);
    skips = arena.take<V>(vectors);
    states = arena.take<Pair<V>>(vectors);
    ceilings = arena.take<double>(sizes.frames + 1);
    checkpoints = arena.take<Checkpoint>(segments);
    saved_states = arena.take<Pair<V>>(segments * vectors);
    first_moves = arena.take<int64_t>(segment);
    moves = arena.take<uint8_t>(segment * std::min<int64_t>(vectors, segment / kWidth + 3) * kWidth);
    bytes = arena.bytes();
  }
};

// The paths that a sweep must keep: those that lie between two pairs after `frames` frames, with at least `score`.
struct Goal {
  int frames, lowest_pair, highest_pair;
  double score;
};

// The low byte of each lane.
TW_INLINE void store_bytes(uint8_t* target, Vec<int64_t> values) {
  if constexpr (kWidth == 8) {  // One instruction.
    using Words = int64_t __attribute__((vector_size(8 * kWidth)));
    using Bytes = uint8_t __attribute__((vector_size(kWidth)));
    const Bytes packed = __builtin_convertvector(__builtin_bit_cast(Words, values), Bytes);
    std::memcpy(target, &packed, kWidth);
  } else {
    const uint64_t packed = sum_lanes(values << (lane_indices<int64_t>() << 3));
    std::memcpy(target, &packed, kWidth);
  }
}

// One frame of the recursion.
template <bool Records>
TW_INLINE void advance_band(const Scratch& scratch, Band band, uint8_t* moves) {
  const double* const emissions = scratch.emissions;
  const int* const columns = scratch.columns;
  const V* const skips = scratch.skips;
  Pair<V>* const states = scratch.states;
  const V blank = broadcast(emissions[0]);
  V before = broadcast(kUnreached);
  for (int64_t v = band.first; v <= band.last; ++v) {
    const V label = generate<V>([&](int lane) { return emissions[columns[v * kWidth + lane]]; });
    const Pair<V> pair = states[v];
    Vec<int64_t> move;
    const Pair<V> best = advance_best(pair, preceding(before, pair.label), skips[v], move);
    states[v] = {best.blank + blank, best.label + label};
    if constexpr (Records) store_bytes(moves + (v - band.first) * kWidth, move);
    before = pair.label;
  }
}

template <typename T>
class Search {
 public:
  Search(const Batch& batch, const Row& row, int64_t n, const Scratch& scratch)
      : batch_(batch), row_(row), n_(n), scratch_(scratch) {
    index_columns();
    if (is_long()) find_ceilings();
  }

  bool has_nan() const { return xsimd::any(has_nan_); }

  // Writes each frame's state on the best path.
  void find_path(int64_t* path) {
    const int segment = scratch_.segment, last = std::max(row_.frames - 1, 0) / segment;
    Goal goal{row_.frames, row_.labels - 1, row_.labels, kUnreached};
    if (is_long() && row_.labels > kBeamPairs) goal.score = score_of_some_path(goal);

    restart();
    Pair<V>* unused = scratch_.saved_states;
    for (int s = 0; s <= last; ++s) {
      scratch_.checkpoints[s] = {band_, unused};
      unused = std::copy_n(scratch_.states + band_.first, band_.size(), unused);
      if (s < last) sweep<false>(s * segment, (s + 1) * segment, goal);
    }
    sweep<true>(last * segment, row_.frames, goal);

    int state = 2 * row_.labels;
    if (state > 0 && score_of(state - 1) > score_of(state)) --state;
    for (int s = last;; --s) {
      const int begin = s * segment;
      for (int t = goal.frames - 1; t >= begin; --t) {
        path[t] = state;
        state = state_before(state, scratch_.moves[scratch_.first_moves[t - begin] + state / 2]);
      }
      if (s == 0) return;
      restore(scratch_.checkpoints[s]);
      goal = {begin, state / 2, state / 2, score_of(state)};
      restore(scratch_.checkpoints[s - 1]);
      sweep<true>(begin - segment, begin, goal);
    }
  }

 private:
  bool is_long() const { return row_.frames > scratch_.segment; }

  void index_columns() {
    std::fill_n(scratch_.column_of_class, batch_.sizes.classes, -1);
    const auto column_of = [&](int64_t label) {
      int& column = scratch_.column_of_class[label];
      if (column < 0) scratch_.offsets[column = columns_++] = label * batch_.scores.class_stride;
      return column;
    };
    column_of(batch_.blank);
    for (int j = 0; j < (row_.labels / kWidth + 1) * kWidth; ++j) {
      scratch_.columns[j] = j < row_.labels ? column_of(label_of(batch_, row_, j)) : 0;
      const bool skips = j > 0 && j < row_.labels && scratch_.columns[j] != scratch_.columns[j - 1];
      reinterpret_cast<double*>(scratch_.skips)[j] = skips ? -1 : 0;
    }
    std::fill(scratch_.offsets + columns_, scratch_.offsets + round_up(columns_, kWidth), scratch_.offsets[0]);
  }

  // The scores of the columns from `first` on.
  TW_INLINE V read_columns(const T* frame, int first) {
    const V scores = generate<V>([&](int lane) { return widen(frame[scratch_.offsets[first + lane]]); });
    has_nan_ = has_nan_ | xsimd::isnan(scores);
    return bounded(scores);
  }

  void find_ceilings() {
    scratch_.ceilings[0] = 0;
    for (int t = 0; t < row_.frames; ++t) {
      if (t % kRun == 0) throw_if_interrupted();
      V best = broadcast(kUnreached);
      for (int c = 0; c < columns_; c += kWidth) best = larger(read_columns(batch_.scores.frame<T>(t, n_), c), best);
      const double top = at(fold_max(best), 0);
      scratch_.ceilings[t + 1] = scratch_.ceilings[t] + top;
      magnitude_ += std::fabs(top);
    }
  }

  // Reads every column, or the band's labels if they are far fewer and find_ceilings has looked for NaN.
  TW_INLINE void read_emissions(int t) {
    const T* const frame = batch_.scores.frame<T>(t, n_);
    if (!is_long() || columns_ <= 4 * band_.size() * kWidth) {
      for (int c = 0; c < columns_; c += kWidth) store(scratch_.emissions + c, read_columns(frame, c));
      return;
    }
    const auto read = [&](int c) {
      scratch_.emissions[c] = at(bounded(broadcast<double>(widen(frame[scratch_.offsets[c]]))), 0);
    };
    read(0);
    for (int j = band_.first * kWidth; j < (band_.last + 1) * kWidth; ++j) read(scratch_.columns[j]);
  }

  void restart() {
    band_ = {0, 0};
    scratch_.states[0] = {where(lane_indices<double>() == 0.0, V{}, broadcast(kUnreached)), broadcast(kUnreached)};
  }

  void restore(const Checkpoint& checkpoint) {
    band_ = checkpoint.band;
    std::copy_n(checkpoint.states, band_.size(), scratch_.states + band_.first);
  }

  double score_of(int state) const {
    const int v = state / 2 / kWidth;
    if (v < band_.first || v > band_.last) return kUnreached;
    return at(state % 2 ? scratch_.states[v].label : scratch_.states[v].blank, state / 2 % kWidth);
  }

  double best_in(int v) const { return at(fold_max(larger(scratch_.states[v].blank, scratch_.states[v].label)), 0); }

  void drop_below(double floor) {
    while (band_.size() > 1 && best_in(band_.first) < floor) ++band_.first;
    while (band_.size() > 1 && best_in(band_.last) < floor) --band_.last;
  }

  // Makes the band hold what the kRun frames from `t` on can reach on the way to the goal. It may end up empty.
  void fit_band(int t, const Goal& goal) {
    const int last = std::min(band_.last + kRun / kWidth, goal.highest_pair / kWidth);
    for (int v = band_.last + 1; v <= last; ++v) scratch_.states[v] = {broadcast(kUnreached), broadcast(kUnreached)};
    band_ = {std::max(band_.first, (goal.lowest_pair - (goal.frames - t)) / kWidth), last};
  }

  template <bool Records>
  void sweep(int begin, int end, const Goal& goal) {
    // No sum on a path that meets the goal is larger than magnitude_ + |score|, which bounds all their rounding.
    const double rounding = (row_.frames + 2) * 0x1p-50 * (magnitude_ + std::fabs(goal.score));
    int64_t recorded = 0;
    for (int t = begin; t < end; ++t) {
      if ((t - begin) % kRun == 0) {
        throw_if_interrupted();
        if (goal.score > kUnreached)
          drop_below(goal.score - rounding - (scratch_.ceilings[goal.frames] - scratch_.ceilings[t]));
        fit_band(t, goal);
      }
      read_emissions(t);
      advance_band<Records>(scratch_, band_, scratch_.moves + recorded);
      if constexpr (Records) {
        scratch_.first_moves[t - begin] = recorded - band_.first * kWidth;
        recorded += band_.size() * kWidth;
      }
    }
  }

  // The score of the path that the narrow search finds, or -inf if it finds none.
  double score_of_some_path(const Goal& goal) {
    restart();
    for (int t = 0; t < row_.frames; t += kRun) {
      double best = kUnreached;
      for (int v = band_.first; v <= band_.last; ++v) best = std::max(best, best_in(v));
      drop_below(best - kBeam);
      while (band_.size() > kBeamPairs / kWidth) {
        best_in(band_.first) < best_in(band_.last) ? ++band_.first : --band_.last;
      }
      sweep<false>(t, std::min(t + kRun, row_.frames), goal);
      if (band_.size() < 1) return kUnreached;
    }
    return std::max(score_of(2 * row_.labels - 1), score_of(2 * row_.labels));
  }

  const Batch& batch_;
  const Row& row_;
  const int64_t n_;
  const Scratch scratch_;
  int columns_ = 0;
  double magnitude_ = 0;  // The sum of the sizes of the frames' best scores.
  xsimd::batch_bool<double> has_nan_{false};
  Band band_{};  // The vectors of states that are in use. All others count as unreached.
};

template <typename T>
void align_row(const Alignment& call, const Row& row, int64_t n, const Scratch& scratch) {
  const Batch& batch = call.batch;
  int64_t* labels = call.labels + n * batch.sizes.frames;
  T* scores = static_cast<T*>(call.scores) + n * batch.sizes.frames;
  Search<T> search(batch, row, n, scratch);
  search.find_path(labels);
  for (int t = 0; t < row.frames; ++t) {
    labels[t] = labels[t] % 2 ? label_of(batch, row, labels[t] / 2) : batch.blank;
    scores[t] = search.has_nan() ? narrow<T>(kNaN) : batch.scores.frame<T>(t, n)[labels[t] * batch.scores.class_stride];
  }
  for (int64_t t = row.frames; t < batch.sizes.frames; ++t) labels[t] = batch.blank, scores[t] = T{};
}

}  // namespace

int64_t align_bytes(const Sizes& sizes, const Context& context) {
  Arena arena(nullptr);
  arena.take<Row>(sizes.rows);
  return arena.bytes() + std::min<int64_t>(context.threads, sizes.rows) * Scratch(sizes, Arena(nullptr)).bytes;
}

void align(const Alignment& call, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  prefer_huge_pages(call.workspace, align_bytes(sizes, context));
  Arena arena(call.workspace);
  Row* const rows = arena.take<Row>(sizes.rows);
  char* const scratch = arena.take<char>(0);
  const int64_t scratch_bytes = Scratch(sizes, Arena(nullptr)).bytes;
  place_rows(call.batch, rows);
  switch_dtype(sizes.dtype, [&](auto tag) {
    parallel_for(sizes.rows, useful_threads(context, sizes.frames * sizes.pairs), [&](int64_t n, int worker) {
      align_row<decltype(tag)>(call, rows[n], n, Scratch(sizes, Arena(scratch + worker * scratch_bytes)));
    });
  });
}

}  // namespace tw::TW_ISA
