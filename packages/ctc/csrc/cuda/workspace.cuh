// The scratch memory of the loss, and one row's view of it.
#pragma once

#include "cuda/double_float.cuh"
#include "cuda/strip.cuh"
#include "number.h"

namespace tw::cuda {

inline constexpr int kFloat32Threads = 1024, kFloat64Threads = 384;

// What well_learnt_band.cuh keeps of a row, and of each of its frames.
inline constexpr int kBandPairs = 16;

struct Band {
  int was_run, too_narrow;
  double full_log_total;  // From the sweep over all pairs.
  DoubleFloat totals[2];  // From each end, or NaN,
  int64_t halvings[2];    // and how often they were halved.
};

struct BandFrame {
  int starts[2];       // The band's first pair, counted from each end.
  DoubleFloat excess;  // The softmax's `rest`, or else what the emissions' rounding took from the log of the total.
};

// The bytes that a row has for each frame. In float32 they hold its emissions, and then either the shares of its pairs
// or the states of its band. In float64 they hold only the shares. Without gradients there are no shares.
struct LatticeRoom {
  int64_t per_row = 0, per_pair = 0, per_column = 0;

  LatticeRoom(const Sizes& sizes, bool with_gradients) {
    constexpr int64_t kColumn = sizeof(Scaled32), kShares = sizeof(Pair<double>), kSlot = 4 * sizeof(DoubleFloat);
    const int64_t most = sizes.longest + 1, band = kSlot * std::min<int64_t>(most, kBandPairs);
    if (sizes.pairs == sizes.rows * most) {
      const int64_t emissions = round_up(kColumn * std::min(most, sizes.classes), kShares);  // Keeps shares aligned.
      per_row = std::max(with_gradients ? kShares * most : 0, emissions + band);
    } else {
      per_row = band;
      with_gradients ? per_pair = kShares : per_column = kColumn;
    }
  }

  TW_HOST_DEVICE int64_t before(int64_t row, int64_t pair, int64_t column) const {
    return per_row * row + per_pair * pair + per_column * column;
  }
};

struct Workspace {
  // By pair.
  int* column_of_label;
  int* keys;   // What the labels are sorted by.
  int* order;  // Label positions, grouped by column.
  int* ends;   // Of each column's group in `order`.
  Pair<Scaled64>* middles;
  // By row.
  Band* bands;
  unsigned long long* weighted_losses;  // The bits of doubles.
  unsigned* finished_rows;              // One counter.
  // By row and frame.
  int* best_columns;
  BandFrame* band_frames;
  Softmax<double>* float64_softmaxes;
  Scaled64* edges;
  LatticeRoom room;
  char* lattice;

  Workspace(const Sizes& sizes, bool with_gradients, Arena& arena)
      : column_of_label(arena.take<int>(sizes.pairs)),
        keys(arena.take<int>(sizes.pairs)),
        order(arena.take<int>(sizes.pairs)),
        ends(arena.take<int>(sizes.pairs)),
        middles(arena.take<Pair<Scaled64>>(2 * sizes.pairs)),
        bands(arena.take<Band>(sizes.rows)),
        weighted_losses(arena.take<unsigned long long>(sizes.rows)),
        finished_rows(arena.take<unsigned>(1)),
        best_columns(arena.take<int>(sizes.rows * sizes.frames)),
        band_frames(arena.take<BandFrame>(sizes.rows * sizes.frames)),
        float64_softmaxes(arena.take<Softmax<double>>(sizes.rows * sizes.frames)),
        edges(arena.take<Scaled64>(sizes.longest < kFloat64Threads ? 0 : 2 * sizes.rows * sizes.frames)),
        room(sizes, with_gradients),
        lattice(arena.take<char>(sizes.frames * room.before(sizes.rows, sizes.pairs, sizes.columns()))) {}
};

// The frames of a row are split at `middle`. Half 0 runs to it from the first frame. Half 1 runs to it from the last,
// over the reversed target, and keeps its pairs in that order.
template <typename Number>
struct RowView {
  using Real = typename Number::Real;

  int frames, labels, columns, middle;
  const int *classes, *column_of_label, *order, *ends;
  Pair<Number>* middles;  // Each half's states at the middle frame, before its emissions.
  Pair<Real>* cells;      // By frame and pair: first its shares, then its posteriors. Null without gradients.
  Scaled32* emissions;    // By frame and column.
  Softmax<Real>* softmaxes;
  Scaled64* edges;
  int* best_columns;  // By frame, or 0 if the best class is no column.
  Band* band;
  BandFrame* band_frames;

  // This reads neither the loss nor the outcome, which another block may be writing.
  TW_INLINE RowView(const Forward& call, const Workspace& space, int64_t n) {
    const Sizes& sizes = call.batch.sizes;
    const Row& row = call.saved.rows[n];
    frames = row.frames, labels = row.labels, columns = row.columns, middle = row.frames / 2;
    classes = call.saved.classes + row.first_column;
    column_of_label = space.column_of_label + row.first_pair;
    order = space.order + row.first_pair;
    ends = space.ends + row.first_pair;
    middles = reinterpret_cast<Pair<Number>*>(space.middles + 2 * row.first_pair);
    char* const own = space.lattice + sizes.frames * space.room.before(n, row.first_pair, row.first_column);
    emissions = reinterpret_cast<Scaled32*>(own);
    if constexpr (std::is_same_v<Number, Scaled64>) {
      cells = reinterpret_cast<Pair<Real>*>(own);
      softmaxes = space.float64_softmaxes + n * sizes.frames;
    } else {
      cells = reinterpret_cast<Pair<Real>*>(after_emissions());
      softmaxes = call.saved.softmax<float>(sizes, n);
    }
    if (!call.with_gradients) cells = nullptr;
    best_columns = space.best_columns + n * sizes.frames;
    band = space.bands + n;
    band_frames = space.band_frames + n * sizes.frames;
    edges = space.edges + 2 * n * sizes.frames;
  }

  TW_INLINE int pairs() const { return labels + 1; }
  TW_INLINE int steps(int half) const { return half ? frames - 1 - middle : middle; }
  TW_INLINE int frame(int half, int step) const { return half ? frames - 1 - step : step; }
  TW_INLINE Pair<Real>* cells_of(int t) const { return cells + int64_t{t} * pairs(); }
  template <typename Value>
  TW_INLINE Value* edges_of(int half) const {
    return reinterpret_cast<Value*>(edges + half * 2 * middle);
  }

  TW_INLINE Scaled32* after_emissions() const { return emissions + int64_t{frames} * columns; }
  TW_INLINE int band_slots() const { return min(pairs(), kBandPairs); }
  // A frame's blanks by slot, and then its labels.
  TW_INLINE DoubleFloat* band_states(int half, int t) const {
    return reinterpret_cast<DoubleFloat*>(after_emissions()) + (int64_t{t} * 2 + half) * 2 * band_slots();
  }

  // The last pair has no label. It gets the blank's column, and its label state is never used.
  TW_INLINE int column(int half, int j) const { return j < labels ? column_of_label[half ? labels - 1 - j : j] : 0; }
  TW_INLINE Real skips(int half, int j) const {
    return j > 0 && j < labels && column(half, j) != column(half, j - 1) ? -1 : 0;
  }
};

// Where emissions come from. `track(column, t, direction)[i]` loads what `finish` needs to give the column's emission
// at frame t + direction * i. It does nothing else, so it can run ahead.

struct EmissionTable {
  using Number = Scaled32;
  using Fetched = Scaled32;
  static constexpr int kDepth = 4, kSpreadDepth = 6;  // Any deeper spills on sm_120.
  static constexpr bool kLean = true;

  const Scaled32* table;
  int columns;

  TW_INLINE Track<const Scaled32> track(int column, int t, int direction = 0) const {
    return {table + int64_t{t} * columns + column, direction * columns};
  }
  static TW_INLINE Scaled32 finish(Scaled32 fetched) { return fetched; }
};

template <typename T>
struct EmissionsFromInput {
  using Number = Scaled64;
  static constexpr int kDepth = 2, kSpreadDepth = 4;
  static constexpr bool kLean = false;
  struct Fetched {
    double top;
    T score;
  };
  struct Fetcher {
    Track<const Softmax<double>> softmaxes;
    Track<const T> scores;

    TW_INLINE Fetched operator[](int i) const { return {softmaxes[i].top, scores[i]}; }
  };

  const T* scores;
  int64_t frame_stride, class_stride;
  const int* classes;
  const Softmax<double>* softmaxes;

  TW_INLINE Fetcher track(int column, int t, int direction = 0) const {
    return {{softmaxes + t, direction},
            {scores + t * frame_stride + classes[column] * class_stride, direction * frame_stride}};
  }
  static TW_INLINE Scaled64 finish(Fetched fetched) { return Scaled64::exp(widen(fetched.score), fetched.top); }
};

// The stages that have files of their own.
void solve_float32(const Forward& call, const Workspace& space, const Context& context);
void solve_float64(const Forward& call, const Workspace& space, const Context& context);

}  // namespace tw::cuda
