// The work of each frame and column: emissions on the way in, and gradients on the way out.
//
// It goes by blocks of as many steps as a vector has lanes, and a vector is one column of a block. So nothing is summed
// across lanes, and no lane is wasted on a row with few columns.
#pragma once

#include "cpu/plain.h"
#include "cpu/side.h"

namespace tw::TW_ISA {

template <typename Number>
class Columns {
  using Real = typename Number::Real;
  using V = Vec<Real>;
  static constexpr int kWidth = kLanes<Real>;

 public:
  static int64_t most_columns(const Sizes& sizes) { return std::min(sizes.classes, sizes.longest + 1); }

  // `kept` is shared by the two sides of a row.
  static V* take_kept(const Sizes& sizes, int64_t frames, Arena& arena) {
    return arena.take<V>(ceil_div<int64_t>(frames, kWidth) * (most_columns(sizes) + 1));
  }

  Columns(const Sizes& sizes, V* kept, Arena& arena)
      : emissions(arena.take<Number>(most_columns(sizes))),
        posteriors(arena.take<V>(most_columns(sizes) + 1)),
        kept_(kept) {}

  // Fills `emissions` for a block. Returns its part of the offset that `record_loss` takes.
  double emit(Side& side, int start, int count) {
    const int columns = side.row->columns;
    const bool from_logits = side.call->from_logits;
    V* const scores = side.call->with_gradients && from_logits ? kept(side, start) : posteriors;
    if (count < kWidth) std::fill_n(scores, columns, V{});
    V top{}, outside{};
    side.read(start, count, scores, top, outside);
    if (!from_logits) top = top_score(scores, columns);

    // The exponentials take the scores' place. Their sum is 1 + rest, and the 1 stays apart.
    V rest{}, ones = broadcast(Real{-1});
    for (int u = 0; u < columns; ++u) {
      Number emission = Number::exp(scores[u], top);
      const V plain = emission.plain();
      emissions[u] = emission;
      scores[u] = plain;
      rest += where(plain == Real{1}, V{}, plain);
      ones = where(plain == Real{1}, ones + Real{1}, ones);
    }
    scores[columns] = rest += outside + ones;
    const Real* const rests = reinterpret_cast<const Real*>(scores + columns);
    if (from_logits) with_loss_type(side, [&](auto loss) { side.save_rests<decltype(loss)>(start, count, rests); });

    const auto sum = [count](V terms, auto change) {
      double total = 0;
      for (int i = 0; i < count; ++i) total += change(at(terms, i));
      return total;
    };
    const auto same = [](double term) { return term; };
    const auto log_product = [count](V terms, double added) {
      double product = 1;
      for (int i = 0; i < count; ++i) product *= added + at(terms, i);
      return std::log(product);
    };
    if constexpr (std::is_same_v<Number, Plain>) {
      // A frame's emissions are made to sum to 1, unless they do so nearly that dividing would round the rest away.
      const auto nearly = rest < 0x1p-27;
      const V scale = where(nearly, broadcast(1.0), 1.0 / (1.0 + rest));
      for (int u = 0; u < columns; ++u) emissions[u].value *= scale;
      if (from_logits) return sum(where(nearly, rest - 0.5 * rest * rest, V{}), same);
      return log_product(scale, 0) - sum(top, same);
    } else {
      if (!from_logits) return -sum(top, same);
      if (std::is_same_v<Number, Scaled32>) return log_product(rest, 1);
      return sum(rest, [](double term) { return std::log1p(term); });
    }
  }

  // Zeroes `posteriors`, and asks for the memory that `save` will write.
  void clear(const Side& side, int start, int count) {
    std::fill_n(posteriors, side.row->columns, V{});
    with_loss_type(side, [&](auto loss) {
      const int t = std::min(side.frame(start), side.frame(start + count - 1));
      const auto* const first = side.call->saved.gradient<decltype(loss)>(side.call->batch.sizes, *side.row, t);
      for (int64_t i = 0; i < int64_t{count} * side.row->columns; i += kCacheLine / sizeof loss) {
        __builtin_prefetch(first + i, 1);
      }
    });
  }

  // Saves a block's gradient, from its `posteriors`. Dividing by their sum stops rounding errors from building up.
  void save(const Side& side, int start, int count) {
    const int columns = side.row->columns;
    V* const values = posteriors;
    V total{};
    if (side.call->from_logits) {
      // For a class with most of the probability, p - 1 and 1 - posterior have the digits that p and it would lose.
      const V* const plain = kept(side, start);
      const V rest = plain[columns], dominant = where(rest < Real{0.5}, broadcast(Real{1}), broadcast(Real{-1}));
      V others{};
      for (int u = 0; u < columns; ++u) {
        total += values[u];
        others += where(plain[u] == dominant, V{}, values[u]);
      }
      const V scale = Real{1} / (Real{1} + rest), share = Real{1} / total, own = others * share - rest * scale;
      for (int u = 0; u < columns; ++u) {
        values[u] = where(plain[u] == dominant, own, xsimd::fnma(values[u], share, plain[u] * scale));
      }
    } else {
      for (int u = 0; u < columns; ++u) total += values[u];
      for (int u = 0; u < columns; ++u) values[u] = V{} - values[u] / total;
    }
    with_loss_type(side, [&](auto loss) { write<decltype(loss)>(side, start, count); });
  }

  Number* const emissions;
  V* const posteriors;

 private:
  template <typename Body>
  static TW_INLINE void with_loss_type(const Side& side, Body body) {
    if constexpr (std::is_same_v<Number, Scaled64>) {
      if (side.call->batch.sizes.dtype == DType::kFloat64) return body(double{});
    }
    body(float{});
  }

  // A block's exponentials, and then its rests.
  V* kept(const Side& side, int start) const {
    return kept_ + int64_t{(side.steps_before + start) / kWidth} * (side.row->columns + 1);
  }

  // What to subtract from log-probabilities: NaN if one is NaN or +inf. Scaled64 has range without it.
  static TW_INLINE V top_score(const V* scores, int columns) {
    V top = broadcast(std::numeric_limits<Real>::lowest()), poison{};
    for (int u = 0; u < columns; ++u) {
      top = larger(top, scores[u]);
      poison = where(scores[u] < kInfinity<Real>, poison, broadcast(Real(kNaN)));
    }
    return std::is_same_v<Number, Scaled64> ? poison : poison + top;
  }

  // Saved gradients go by frame and then by column.
  template <typename Loss>
  void write(const Side& side, int start, int count) const {
    const int columns = side.row->columns;
    Loss* const first = side.call->saved.gradient<Loss>(side.call->batch.sizes, *side.row, side.frame(start));
    const int64_t pitch = int64_t{side.frame(start + 1) - side.frame(start)} * columns;
    if (columns < kWidth || count < kWidth) {
      for (int i = 0; i < count; ++i) {
        for (int u = 0; u < columns; ++u) first[i * pitch + u] = Loss(reinterpret_cast<Real*>(posteriors + u)[i]);
      }
      return;
    }
    for (int next = 0; next < columns; next += kWidth) {
      const int u = std::min(next, columns - kWidth);  // The last square overlaps the one before.
      const V* const values = posteriors + u;
      transposed<Real>([&](int i) { return values[i]; },
                       [&](int i, V row) { row.store_unaligned(first + i * pitch + u); });
    }
  }

  V* const kept_;
};

}  // namespace tw::TW_ISA
