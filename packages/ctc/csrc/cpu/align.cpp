// Forced alignment: each row goes to one thread.
#include "common/cpu/lanes.h"
#include "common/cpu/pages.h"
#include "common/cpu/parallel.h"
#include "cpu/rows.h"
#include "viterbi.h"

namespace tw::TW_ISA {
namespace {

using V = Vec<double>;
constexpr int kWidth = kLanes<double>;

struct Scratch {
  int64_t* offsets;  // Of each label within a frame.
  V* skips;
  Pair<V>* states;
  uint8_t* moves;
  int64_t bytes;

  Scratch(const Sizes& sizes, Arena arena) {
    const int64_t vectors = sizes.longest / kWidth + 1;
    offsets = arena.take<int64_t>(vectors * kWidth);
    skips = arena.take<V>(vectors);
    states = arena.take<Pair<V>>(vectors);
    moves = arena.take<uint8_t>(sizes.frames * vectors * kWidth);
    bytes = arena.bytes();
  }
};

// The low byte of each lane.
TW_INLINE void store_bytes(uint8_t* target, Vec<int64_t> values) {
  const uint64_t packed = sum_lanes(values << (lane_indices<int64_t>() << 3));
  std::memcpy(target, &packed, kWidth);
}

template <typename T>
void align_row(const Alignment& call, const Row& row, int64_t n, const Scratch scratch) {
  const Batch& batch = call.batch;
  const int64_t vectors = row.labels / kWidth + 1, pitch = vectors * kWidth, stride = batch.scores.class_stride;
  const V unreached = broadcast(-kInfinity<double>);
  for (int j = 0; j < pitch; ++j) {
    scratch.offsets[j] = (j < row.labels ? label_of(batch, row, j) : batch.blank) * stride;
    const bool skips = j > 0 && j < row.labels && label_of(batch, row, j) != label_of(batch, row, j - 1);
    reinterpret_cast<double*>(scratch.skips)[j] = skips ? -1 : 0;
  }
  for (int v = 0; v < vectors; ++v) scratch.states[v] = {unreached, unreached};
  scratch.states[0].blank = where(lane_indices<double>() == 0.0, V{}, unreached);

  xsimd::batch_bool<double> has_nan(false);
  const auto checked = [&](V scores) {
    has_nan = has_nan | xsimd::isnan(scores);
    return bounded(scores);
  };
  for (int t = 0; t < row.frames; ++t) {
    const T* x = batch.scores.frame<T>(t, n);
    const Band band = band_at(row, t, kWidth);
    const V blank = checked(broadcast<double>(widen(x[batch.blank * stride])));
    V before = band.first > 0 ? scratch.states[band.first - 1].label : unreached;
    for (int64_t v = 0; v < vectors; ++v) {
      const V label = checked(generate<V>([&](int lane) { return widen(x[scratch.offsets[v * kWidth + lane]]); }));
      if (v < band.first || v > band.last) continue;
      const Pair<V> pair = scratch.states[v];
      Vec<int64_t> moves;
      const Pair<V> best = advance_best(pair, preceding(before, pair.label), scratch.skips[v], moves);
      scratch.states[v] = {best.blank + blank, best.label + label};
      store_bytes(scratch.moves + t * pitch + v * kWidth, moves);
      before = pair.label;
    }
  }

  const int last = row.labels;
  int state = 2 * last;
  if (last > 0) {
    state -= at(scratch.states[(last - 1) / kWidth].label, (last - 1) % kWidth) >
             at(scratch.states[last / kWidth].blank, last % kWidth);
  }
  const bool undefined = xsimd::any(has_nan);
  int64_t* labels = call.labels + n * batch.sizes.frames;
  T* scores = static_cast<T*>(call.scores) + n * batch.sizes.frames;
  for (int64_t t = row.frames; t < batch.sizes.frames; ++t) labels[t] = batch.blank, scores[t] = T{};
  for (int t = row.frames - 1; t >= 0; --t) {
    labels[t] = state % 2 ? label_of(batch, row, state / 2) : batch.blank;
    scores[t] = undefined ? narrow<T>(kNaN) : batch.scores.frame<T>(t, n)[labels[t] * stride];
    state = state_before(state, scratch.moves[t * pitch + state / 2]);
  }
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
