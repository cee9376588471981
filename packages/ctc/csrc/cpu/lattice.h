// One row's loss and posteriors, vectorised across pairs of states.
#pragma once

#include "cpu/rows.h"
#include "cpu/softmax.h"

namespace tw::TW_ISA {

// Which column each label has. Pairs past the last label get the column after the last, whose emission is zero.
struct Columns {
  const int* classes;
  const int* of_label;
};

template <typename Number>
class Lattice {
  using Real = typename Number::Real;
  using V = Vec<Real>;
  static constexpr int kWidth = kLanes<Real>;
  static constexpr int kFields = sizeof(Number) / sizeof(V);
  // Frames whose emissions are prepared together, so that their long dependency chains overlap.
  static constexpr int kRun = 8;

 public:
  Lattice(const Sizes& sizes, bool with_gradients, Arena& arena) {
    const int64_t vectors = sizes.longest / kWidth + 1;
    const int64_t column_vectors = std::min(sizes.classes, sizes.longest + 1) / kWidth + 1;
    const int64_t kept_frames = with_gradients ? sizes.frames : 0;
    frame_ = arena.take<Real>(sizes.classes + kWidth);
    picked_ = arena.take<V>(kRun * column_vectors);
    emissions_ = arena.take<Real>(kRun * column_vectors * kWidth * kFields);
    skips_ = arena.take<V>(vectors);
    states_ = arena.take<Pair<Number>>(vectors);
    posteriors_ = arena.take<Pair<V>>(vectors);
    sums_ = arena.take<V>(kRun * column_vectors);
    probabilities_ = arena.take<V>(kept_frames * column_vectors);
    shares_ = arena.take<Pair<V>>(kept_frames * vectors);
  }

  // Sets the row's loss and outcome, and saves its gradients if they are wanted.
  template <typename Loss>
  void solve(const Forward& call, int64_t n, Columns columns) {
    Row& row = call.saved.rows[n];
    const int vectors = row.labels / kWidth + 1;
    column_vectors_ = row.columns / kWidth + 1;
    for (int v = 0; v < vectors; ++v) {
      const int* column = columns.of_label + v * kWidth;
      skips_[v] = generate<V>([&](int lane) { return v + lane > 0 && column[lane] != column[lane - 1] ? -1 : 0; });
      states_[v] = {Number::zero(), Number::zero()};
    }
    states_[0].blank = Number::select(lane_indices() - 1, Number::one(), Number::zero());

    double offset = 0;
    Pair<V>* shares = shares_;
    for (int start = 0; start < row.frames && offset == offset; start += kRun) {
      const int count = std::min(kRun, row.frames - start);
      offset += emit<Loss>(call, n, columns.classes, start, count);
      for (int i = 0; i < count; ++i) {
        const Band band(row, start + i, kWidth);
        const Real* emissions = emissions_ + int64_t{i} * column_vectors_ * kWidth * kFields;
        if (call.with_gradients) {
          step<true>(band, emissions, columns.of_label, shares);
          shares += band.last + 1 - band.first;
        } else {
          step<false>(band, emissions, columns.of_label, nullptr);
        }
      }
    }

    // Paths end in the last blank or the last label, which is what the last blank would hold one frame later.
    const int last = vectors - 1, lane = row.labels % kWidth;
    V share;
    const Number total = Number::add(states_[last].blank, shifted(label_before(last), states_[last].label), share);
    const bool blank_is_label = std::count(columns.of_label, columns.of_label + row.labels, 0) > 0;
    conclude<Number, Loss>(row, total.log(lane), offset, call.from_logits, blank_is_label);
    if (row.outcome != Outcome::kFinite || !call.with_gradients) return;

    const Parts<Real> ends = divide<Real>(lane_indices() == Real(lane) ? broadcast(Real{1}) : V{}, share);
    for (int v = 0; v < last; ++v) posteriors_[v] = {V{}, V{}};
    posteriors_[last] = {ends.a, following(ends.b, V{})};
    if (last > 0) posteriors_[last - 1].label = following(V{}, ends.b);
    for (int end = row.frames; end > 0; end -= kRun) {
      const int count = std::min(kRun, end);
      for (int i = 0; i < count * column_vectors_; ++i) sums_[i] = V{};
      V blanks[kRun];
      for (int i = 0; i < count; ++i) {
        const Band band(row, end - 1 - i, kWidth);
        shares -= band.last + 1 - band.first;
        blanks[i] = step_back(band, columns.of_label, shares, reinterpret_cast<Real*>(sums_ + i * column_vectors_));
      }
      for (int i = 0; i < count; ++i) save<Loss>(call, row, end - 1 - i, sums_ + i * column_vectors_, blanks[i]);
    }
  }

 private:
  static TW_INLINE V lane_indices() {
    return generate<V>([](int lane) { return lane; });
  }

  struct Fields {
    V of[kFields];
  };

  static TW_INLINE Number shifted(Number before, Number current) {
    Fields result = bit_cast<Fields>(current);
    for (int f = 0; f < kFields; ++f) result.of[f] = preceding(bit_cast<Fields>(before).of[f], result.of[f]);
    return bit_cast<Number>(result);
  }

  TW_INLINE Number label_before(int v) const { return v > 0 ? states_[v - 1].label : Number::zero(); }

  // A table of emissions keeps each column's fields together, so that one load fetches a Narrow.
  static TW_INLINE void put(Real* table, Number number) {
    const Fields fields = bit_cast<Fields>(number);
    if constexpr (kFields == 2) {
      const auto low = generate<MaskOf<V>>([](int lane) { return lane / 2 + lane % 2 * kWidth; });
      store(table, __builtin_shuffle(fields.of[0], fields.of[1], low));
      store(table + kWidth, __builtin_shuffle(fields.of[0], fields.of[1], low + kWidth / 2));
    } else {
      for (int i = 0; i < kWidth * kFields; ++i) table[i] = fields.of[i % kFields][i / kFields];
    }
  }

  static TW_INLINE Number look_up(const Real* table, const int* column) {
    Fields fields;
#ifdef __AVX2__
    if constexpr (kFields == 2) {
      const auto entry = [&](int lane) {
        return _mm256_broadcast_sd(reinterpret_cast<const double*>(table) + column[lane]);
      };
      const auto four = [&](int lane) {
        return _mm256_castpd_ps(_mm256_blend_pd(_mm256_blend_pd(entry(lane), entry(lane + 1), 2),
                                                _mm256_blend_pd(entry(lane + 4), entry(lane + 5), 8), 12));
      };
      const __m256 a = four(0), b = four(2);
      return bit_cast<Number>(Fields{{_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd)}});
    }
#endif
    for (int f = 0; f < kFields; ++f) {
      fields.of[f] = generate<V>([&](int lane) { return table[int64_t{column[lane]} * kFields + f]; });
    }
    return bit_cast<Number>(fields);
  }

  // Fills the emission tables of `count` frames. Returns their part of the offset that `conclude` takes.
  template <typename Loss>
  double emit(const Forward& call, int64_t n, const int* classes, int start, int count) {
    const Batch& batch = call.batch;
    const int columns = call.saved.rows[n].columns, vectors = column_vectors_;
    Softmax<Loss>* saved = call.saved.softmax<Loss>(batch.sizes, n) + start;
    Softmax<Real> softmaxes[kRun];
    switch_dtype(batch.sizes.dtype, [&](auto tag) {
      using T = decltype(tag);
      for (int i = 0; i < count; ++i) {
        const T* x = batch.scores.frame<T>(start + i, n);
        const int64_t stride = batch.scores.class_stride;
        if (call.from_logits) {
          const auto ahead =
              reinterpret_cast<const char*>(x + (batch.sizes.classes < 512 ? kRun : 1) * batch.scores.frame_stride);
          softmaxes[i] = sum_frame(read_frame(batch, start + i, n, frame_),
                                   std::max<int64_t>(batch.sizes.classes, kWidth), ahead, kWidth * sizeof(T));
          saved[i] = {Loss(softmaxes[i].top), Loss(softmaxes[i].rest)};
        }
        V* picked = picked_ + i * vectors;
        picked[vectors - 1] = broadcast(-kInfinity<Real>);
        for (int u = 0; u < columns; ++u) reinterpret_cast<Real*>(picked)[u] = widen(x[classes[u] * stride]);
      }
    });

    double offset = 0, product = 1;
    for (int i = 0; i < count; ++i) {
      const V* picked = picked_ + i * vectors;
      const Real top = call.from_logits ? softmaxes[i].top : top_score(picked);
      for (int v = 0; v < vectors; ++v) {
        const Number emission = Number::exp(picked[v], broadcast(top));
        put(emissions_ + (int64_t{i} * vectors + v) * kWidth * kFields, emission);
        if (call.from_logits && call.with_gradients) {
          // A class with most of the probability keeps p - 1, which has the digits that p would lose.
          const Real rest = softmaxes[i].rest;
          const V numerator =
              picked[v] == (rest < Real{0.5} ? top : kInfinity<Real>) ? -broadcast(rest) : emission.plain();
          probabilities_[int64_t{start + i} * vectors + v] = numerator * (1 / (1 + rest));
        }
      }
      if (!call.from_logits) {
        offset -= top;
      } else if (std::is_same_v<Number, Wide>) {
        offset += std::log1p(softmaxes[i].rest);
      } else {
        product *= 1.0 + softmaxes[i].rest;
      }
    }
    return offset + std::log(product);
  }

  // What to subtract from a frame of log-probabilities: NaN if one is NaN or +inf. Wide has range without it.
  TW_INLINE Real top_score(const V* picked) const {
    V top = broadcast(std::numeric_limits<Real>::lowest()), poison{};
    for (int v = 0; v < column_vectors_; ++v) {
      top = larger(top, picked[v]);
      poison = picked[v] < kInfinity<Real> ? poison : broadcast(Real(kNaN));
    }
    return fold_sum(poison)[0] + (std::is_same_v<Number, Wide> ? 0 : fold_max(top)[0]);
  }

  template <bool KeepShares>
  TW_INLINE void step(Band band, const Real* emissions, const int* column, Pair<V>* shares) const {
    Fields blank_emission;
    for (int f = 0; f < kFields; ++f) blank_emission.of[f] = generate<V>([&](int) { return emissions[f]; });
    Pair<Number>* const states = states_;
    const V* const skips = skips_;
    Number before = label_before(band.first);
    for (int64_t v = band.first; v <= band.last; ++v) {
      const Pair<Number> pair = states[v];
      Pair<V> share;
      const Pair<Number> sums = advance(pair, shifted(before, pair.label), skips[v], share);
      if constexpr (KeepShares) *shares++ = share;
      states[v].blank = Number::multiply(sums.blank, bit_cast<Number>(blank_emission));
      states[v].label = Number::multiply(sums.label, look_up(emissions, column + v * kWidth));
      before = pair.label;
    }
  }

  // Adds this frame's label posteriors to `sums`, by column, and returns its blank posteriors. Then moves a frame back.
  TW_INLINE V step_back(Band band, const int* column, const Pair<V>* shares, Real* sums) const {
    Pair<V>* const posteriors = posteriors_;
    const V* const skips = skips_;
    V blanks{}, after{};
    for (int64_t v = band.last; v >= band.first; --v) {
      Pair<V> pair = posteriors[v];
      const Real* labels = reinterpret_cast<const Real*>(&posteriors[v].label);
      for (int lane = 0; lane < kWidth; ++lane) sums[column[v * kWidth + lane]] += labels[lane];
      blanks += pair.blank;
      const V leaving = retreat<Real>(pair, skips[v], shares[v - band.first]);
      posteriors[v] = {pair.blank, pair.label + following(leaving, after)};
      after = leaving;
    }
    if (band.first > 0) posteriors[band.first - 1].label = following(V{}, after);
    return blanks;
  }

  // Saves a frame's gradient. Dividing by the sum of its posteriors stops rounding errors from building up.
  template <typename Loss>
  TW_INLINE void save(const Forward& call, const Row& row, int t, V* sums, V blanks) const {
    const int vectors = column_vectors_;
    const V* probabilities = probabilities_ + int64_t{t} * vectors;
    sums[0] += lane_indices() == 0 ? fold_sum(blanks) : V{};
    V total{}, others{};
    for (int v = 0; v < vectors; ++v) {
      total += sums[v];
      if (call.from_logits) others += if_negative(probabilities[v], V{}, sums[v]);
    }
    total = fold_sum(total);
    others = fold_sum(others);
    Loss* gradient = call.saved.gradient<Loss>(call.batch.sizes, row, t);
    for (int v = 0; v < vectors; ++v) {
      const V value = call.from_logits ? probabilities[v] + if_negative(probabilities[v], others, -sums[v]) / total
                                       : 0 - sums[v] / total;
      const int count = std::min(kWidth, row.columns - v * kWidth);
      if constexpr (std::is_same_v<Loss, Real>) {
        if (count == kWidth) {
          store(gradient + v * kWidth, value);
          continue;
        }
      }
      for (int lane = 0; lane < kWidth; ++lane) {
        if (lane < count) gradient[v * kWidth + lane] = Loss(value[lane]);
      }
    }
  }

  int column_vectors_ = 0;
  Real* frame_;
  V* picked_;  // The scores of the columns.
  Real* emissions_;
  V* skips_;
  Pair<Number>* states_;
  Pair<V>* posteriors_;
  V* sums_;
  V* probabilities_;
  Pair<V>* shares_;
};

}  // namespace tw::TW_ISA
