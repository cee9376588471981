// The recursion over one side of a row, and the walk back. A vector's lanes are neighbouring pairs of states.
//
// Emissions and posteriors go between that layout and the one of Columns by transposing squares, which costs a few
// instructions a vector, where gathering and scattering would cost some for each lane.
#pragma once

#include "common/cpu/interrupt.h"
#include "cpu/columns.h"
#include "cpu/rows.h"

namespace tw::TW_ISA {

// A number of any kind, as its vectors.
template <typename Number>
struct Fields {
  using V = Vec<typename Number::Real>;
  static constexpr int kCount = sizeof(Number) / sizeof(V);

  static TW_INLINE V& of(Number& number, int field) { return reinterpret_cast<V*>(&number)[field]; }

  // The number whose fields are make(0), make(1) and so on.
  template <typename Make>
  static TW_INLINE Number make(Make make) {
    if constexpr (std::is_same_v<Number, Scaled32>) {
      return {make(0), bit_cast<Vec<int32_t>>(make(1))};
    } else if constexpr (std::is_same_v<Number, Scaled64>) {
      return {make(0), make(1), make(2)};
    } else {
      return {make(0)};
    }
  }

  // In a sequence of numbers, the one before each lane of `current`.
  static TW_INLINE Number shifted(Number before, Number current) {
    return make([&](int f) TW_INLINE_LAMBDA { return preceding(of(before, f), of(current, f)); });
  }
};

template <typename Number>
class Sweep {
  using Real = typename Number::Real;
  using V = Vec<Real>;
  using F = Fields<Number>;
  static constexpr int kWidth = kLanes<Real>;
  // The most vectors that go through a block's steps together. Their chains overlap, and their squares stay in L1.
  static constexpr int kChunk = 6;

 public:
  // What the walk back needs. The two sides of a row share it.
  struct Trail {
    V* columns;
    Band* bands;  // Of each block.
    Pair<V>* shares;

    Trail(const Sizes& sizes, int64_t frames, Arena& arena)
        : columns(Columns<Number>::take_kept(sizes, frames, arena)),
          bands(arena.take<Band>(frames / kWidth + 1)),
          shares(arena.take<Pair<V>>(frames * most_vectors(sizes))) {}
  };

  static int64_t most_vectors(const Sizes& sizes) { return sizes.longest / kWidth + 1; }

  Sweep(const Sizes& sizes, const Trail& trail, Arena& arena)
      : skips(arena.take<V>(most_vectors(sizes))),
        states(arena.take<Pair<Number>>(most_vectors(sizes))),
        posteriors(arena.take<Pair<V>>(most_vectors(sizes))),
        columns_(sizes, trail.columns, arena),
        trail_(trail) {}

  // Leaves the `states` of the side's last step, and its `offset`. Plain drops vectors that hold `negligible` at most.
  void run(Side& side, double negligible) {
    const Row& row = *side.row;
    const int vectors = row.labels / kWidth + 1;
    const int* const column = side.column_of_label;
    for (int j = 0; j < vectors * kWidth; ++j) {
      reinterpret_cast<Real*>(skips)[j] = j > 0 && column[j] != column[j - 1] ? -1 : 0;
    }
    std::fill_n(states, vectors, nothing());
    states[0].blank = Number::select(lane_indices<Real>() - Real{1}, Number::one(), Number::zero());

    offset = 0;
    shares_ = trail_.shares + int64_t{side.steps_before} * vectors;
    Band band{0, 0};
    for (int start = 0; start < side.steps && offset == offset; start += kWidth) {
      throw_if_interrupted();
      const int count = std::min(kWidth, side.steps - start);
      offset += columns_.emit(side, start, count);
      if (side.call->with_gradients) {
        trail_.bands[(side.steps_before + start) / kWidth] = band;
        advance_block<true>(band, column, count);
      } else {
        advance_block<false>(band, column, count);
      }
      while (band.first < std::min(band_at(row, start + count - 1, kWidth).first, band.last)) {
        states[band.first++] = nothing();
      }
      if constexpr (std::is_same_v<Number, Plain>) {
        const auto matters = [&](int v) {
          return xsimd::any(states[v].blank.value + states[v].label.value > negligible);
        };
        while (band.first < band.last && !matters(band.first)) states[band.first++] = nothing();
        while (band.first < band.last && !matters(band.last)) states[band.last--] = nothing();
      }
      band.last = std::min(band.last + 1, vectors - 1);  // A path moves one pair a step at most.
    }
  }

  // Takes the `posteriors` of the side's last step back to its first, and saves the gradients.
  void walk_back(const Side& side) {
    for (int start = round_up(side.steps, kWidth) - kWidth; start >= 0; start -= kWidth) {
      throw_if_interrupted();
      const int count = std::min(kWidth, side.steps - start);
      columns_.clear(side, start, count);
      retreat_block(trail_.bands[(side.steps_before + start) / kWidth], side, count);
      columns_.save(side, start, count);
    }
  }

  V* const skips;
  Pair<Number>* const states;
  Pair<V>* const posteriors;
  double offset = 0;

 private:
  static TW_INLINE Pair<Number> nothing() { return {Number::zero(), Number::zero()}; }
  static int chunk_size(Band band) { return ceil_div(band.size(), ceil_div(band.size(), kChunk)); }

  template <bool KeepShares>
  void advance_block(Band band, const int* column, int count) {
    Number* const emissions = columns_.emissions;
    Pair<V>* shares = shares_;
    Number carried[kWidth];  // For each step, the labels of the vector before the chunk.
    std::fill_n(carried, kWidth, Number::zero());
    for (int first = band.first, step = chunk_size(band); first <= band.last; first += step) {
      const int size = std::min(step, band.last + 1 - first);
      Number labels[kWidth][kChunk];
      for (int v = 0; v < size; ++v) {
        const int* const own = column + (first + v) * kWidth;
#pragma GCC unroll 1
        for (int f = 0; f < F::kCount; ++f) {
          transposed<Real>([&](int lane) { return F::of(emissions[own[lane]], f); },
                           [&](int i, V row) { F::of(labels[i][v], f) = row; });
        }
      }
      Pair<Number>* const pairs = states + first;
      const V* const may_skip = skips + first;
      for (int i = 0; i < count; ++i) {
        Number blank = F::make([&](int f) { return broadcast(reinterpret_cast<Real*>(emissions)[f * kWidth + i]); });
        Number before = carried[i];
#pragma GCC unroll 1
        for (int v = 0; v < size; ++v) {
          Pair<Number> pair = pairs[v];
          Pair<V> share;
          Pair<Number> sums = advance(pair, F::shifted(before, pair.label), may_skip[v], share);
          if constexpr (KeepShares) *shares++ = share;
          pairs[v] = {Number::multiply(sums.blank, blank), Number::multiply(sums.label, labels[i][v])};
          before = pair.label;
        }
        carried[i] = before;
      }
    }
    shares_ = shares;
  }

  // The reverse of advance_block. It adds each step's posteriors to their columns.
  void retreat_block(Band band, const Side& side, int count) {
    V* const sums = columns_.posteriors;
    Pair<V>* shares = shares_;
    V carried[kWidth] = {}, blanks[kWidth] = {};
    const int step = chunk_size(band);
    for (int first = band.first + (band.size() - 1) / step * step; first >= band.first; first -= step) {
      const int size = std::min(step, band.last + 1 - first);
      V labels[kChunk][kWidth];
      for (int v = 0; v < size; ++v) std::fill(labels[v] + count, labels[v] + kWidth, V{});
      Pair<V>* const pairs = posteriors + first;
      const V* const may_skip = skips + first;
      for (int i = count - 1; i >= 0; --i) {
        V after = carried[i], blank = blanks[i];
#pragma GCC unroll 1
        for (int v = size - 1; v >= 0; --v) {
          Pair<V> pair = pairs[v];
          labels[v][i] = pair.label;
          blank += pair.blank;
          const V leaving = retreat<Real>(pair, may_skip[v], *--shares);
          pairs[v] = {pair.blank, pair.label + following(leaving, after)};
          after = leaving;
        }
        carried[i] = after, blanks[i] = blank;
      }
      for (int v = 0; v < size; ++v) {
        const int* const own = side.column_of_label + (first + v) * kWidth;
        const int real = side.row->labels - (first + v) * kWidth;
        transposed<Real>([&](int i) { return labels[v][i]; },
                         [&](int lane, V row) {
                           if (lane < real) sums[own[lane]] += row;
                         });
      }
    }
    V total = sums[0];
    transposed<Real>([&](int i) { return blanks[i]; }, [&](int, V row) { total += row; });
    sums[0] = total;
    shares_ = shares;
  }

  Columns<Number> columns_;
  const Trail trail_;
  Pair<V>* shares_ = nullptr;  // The end of those that this side has kept.
};

}  // namespace tw::TW_ISA
