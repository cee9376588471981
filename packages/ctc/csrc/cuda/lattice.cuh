// The stages of one row's loss, for either kind of number. A block runs each of them, except `collect`.
#pragma once

#include "cuda/strip.cuh"
#include "cuda/workspace.cuh"

namespace tw::cuda {

// The dynamic shared memory of `sweep` and of `spread`.
template <typename Source>
size_t lattice_bytes(int threads) {
  using Number = typename Source::Number;
  return std::max(strip_bytes<Number, Source::kDepth>(threads),
                  strip_bytes<typename Number::Real, Source::kSpreadDepth>(threads));
}

// Runs one half's recursion up to the middle frame, and leaves the shares of each step.
template <typename Source, typename Number = typename Source::Number>
TW_INLINE void sweep(const RowView<Number>& row, const Source& source, int half) {
  using Real = typename Number::Real;
  using Fetched = typename Source::Fetched;
  const int threads = blockDim.x, strips = ceil_div(row.pairs(), threads);
  const int origin = row.frame(half, 0), direction = half ? -1 : 1;
  for (int index = 0; index < strips; ++index) {
    const int j = index * threads + threadIdx.x;
    const Strip<Number> strip{index, strips, min(threads, row.pairs() - index * threads), row.steps(half),
                              row.template edges_of<Number>(half)};
    const auto blanks = source.track(0, origin, direction),
               labels = source.track(row.column(half, j), origin, direction);
    const Real skips = row.skips(half, j);
    const Number start = j == 0 ? Number::one() : Number::zero();
    Pair<Number> pair{start, start};
    Track<Pair<Real>> cells(row.cells_of(origin) + j, direction * row.pairs());
    const bool keeps = row.cells && j < row.pairs();
    run_strip<1, Source::kDepth, Source::kLean>(
        strip, Number::zero(), [&](int i) { return Pair<Fetched>{blanks[i], labels[i]}; },
        [&](const Pair<Fetched>& fetched) {
          pair.label = Number::multiply(pair.label, Source::finish(fetched.label));
          pair.blank = Number::multiply(pair.blank, Source::finish(fetched.blank));
          return pair.label;
        },
        [&](int, Number previous) {
          Pair<Real> shares;
          pair = advance(pair, previous, skips, shares);
          if (keeps) cells[0] = shares;
          cells.advance();
        });
    if (j < row.pairs()) row.middles[half * row.pairs() + j] = pair;
  }
}

// The weight of all paths through each state of a half's pair `j` at the middle frame.
template <typename Source, typename Number = typename Source::Number>
TW_INLINE Pair<Number> through_middle(const RowView<Number>& row, const Source& source, int half, int j) {
  const Pair<Number>*own = row.middles + half * row.pairs(), *other = row.middles + (1 - half) * row.pairs();
  const auto weigh = [&](Number a, Number b, int column) {
    return Number::multiply(Number::multiply(a, b), Source::finish(source.track(column, row.middle)[0]));
  };
  return {weigh(own[j].blank, other[row.labels - j].blank, 0),
          j < row.labels ? weigh(own[j].label, other[row.labels - 1 - j].label, row.column(half, j)) : Number::zero()};
}

template <typename Number>
struct Joined {
  Number total;
  double log_total, loss;
  Outcome outcome;
};

// Joins the halves. Every thread gets the result.
template <typename Loss, typename Source, typename Number = typename Source::Number>
TW_INLINE Joined<Number> join(const RowView<Number>& row, const Source& source, bool from_logits) {
  const auto add = [](Number a, Number b) {
    typename Number::Real share;
    return Number::add(a, b, share);
  };
  Number total = Number::zero();
  for (int j = threadIdx.x; j < row.pairs(); j += blockDim.x) {
    const Pair<Number> weights = through_middle(row, source, 0, j);
    total = add(total, add(weights.blank, weights.label));
  }
  double offset = 0;
#pragma unroll 4
  for (int t = threadIdx.x; t < row.frames; t += blockDim.x) {
    offset += from_logits ? std::log1p(row.softmaxes[t].rest) : -row.softmaxes[t].top;
  }
  total = reduce_block(total, add);
  Row result{};
  result.frames = row.frames;
  const double log_total = total.log(0);
  record_loss<Number, Loss>(result, log_total, reduce_block(offset, Sum{}), from_logits, row.ends[0] > 0);
  return {total, log_total, result.loss, result.outcome};
}

// Carries the middle frame's posteriors back out through one half, writing them over the shares.
template <typename Source, typename Number = typename Source::Number>
TW_INLINE void spread(const RowView<Number>& row, const Source& source, int half, Number total) {
  using Real = typename Number::Real;
  const int threads = blockDim.x, strips = ceil_div(row.pairs(), threads);
  const int cell_step = half ? row.pairs() : -row.pairs();
  for (int index = 0; index < strips; ++index) {
    const int first = (strips - 1 - index) * threads, j = first + threadIdx.x;
    const Strip<Real> strip{index, strips, min(threads, row.pairs() - first), row.steps(half),
                            row.template edges_of<Real>(half)};
    const Real skips = row.skips(half, j);
    const Track<Pair<Real>> shares(row.cells_of(row.middle) + cell_step + min(j, row.labels), cell_step);
    Track<Pair<Real>> posteriors = shares;
    Pair<Real> pair{};
    if (j < row.pairs()) {
      const Pair<Number> weights = through_middle(row, source, half, j);
      pair = {Number::fraction(weights.blank, total), Number::fraction(weights.label, total)};
      if (half == 0) row.cells_of(row.middle)[j] = pair;
    }
    run_strip<-1, Source::kSpreadDepth, Source::kLean>(
        strip, Real{0}, [&](int i) { return shares[i]; },
        [&](Pair<Real> fetched) { return retreat<Real>(pair, skips, fetched); },
        [&](int, Real arriving) {
          pair.label += arriving;
          if (j < row.pairs()) posteriors[0] = pair;
          posteriors.advance();
        });
  }
}

// One warp sums a frame's posteriors by column, and saves the frame's gradient.
template <typename Loss, typename Source, typename Number = typename Source::Number>
TW_INLINE void collect(const RowView<Number>& row, const Source& source, int t, bool from_logits, Loss* gradient) {
  using Real = typename Number::Real;
  const Pair<Real>* const cells = row.cells_of(t);
  Real blanks = 0, labels = 0;
#pragma unroll 4
  for (int j = lane_index(); j < row.pairs(); j += kWarp) {
    const Pair<Real> pair = cells[j];
    blanks += pair.blank;
    labels += pair.label;
  }
  blanks = reduce_warp(blanks, Sum{});
  // Dividing by the sum of the posteriors stops rounding errors from building up.
  const Real total = blanks + reduce_warp(labels, Sum{});
  const Real rest = from_logits ? row.softmaxes[t].rest : 1;
  const bool reversed = t > row.middle;
  // A class with most of the probability waits, and then takes minus the sum of the other classes' gradients.
  int dominant = -1;
  Real others = 0;
  for (int u = lane_index(); u < row.columns; u += kWarp) {
    const Real emission = from_logits ? Source::finish(source.track(u, t)[0]).plain() : 0;
    Real sum = u == 0 ? blanks : 0;
    const int end = row.ends[u];
#pragma unroll 4
    for (int r = u == 0 ? 0 : row.ends[u - 1]; r < end; ++r) {
      sum += cells[reversed ? row.labels - 1 - row.order[r] : row.order[r]].label;
    }
    if (rest < Real{0.5} && emission > Real{0.75}) {
      dominant = u;
    } else {
      others += sum;
      gradient[u] = static_cast<Loss>(emission / (1 + rest) - sum / total);
    }
  }
  others = reduce_warp(others, Sum{});
  if (dominant >= 0) gradient[dominant] = static_cast<Loss>(others / total - rest / (1 + rest));
}

}  // namespace tw::cuda
