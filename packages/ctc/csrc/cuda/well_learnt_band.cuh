// Well-learnt rows: those whose loss is so near zero that it, and its gradient, are small differences of large sums.
//
// Such a row's paths all stay within a few labels of the greedy path. So the recursion runs again on a band of pairs
// that follows that path, in plain probabilities with twice float32's digits, in half a warp and with no barrier.
// The emissions stay float32. From logits that only moves the input by a rounding error, since the softmax is divided
// by the exact sum of these same emissions. From log-probabilities, the loss is corrected for their rounding.
#pragma once

#include "cuda/frames.cuh"
#include "cuda/workspace.cuh"

namespace tw::cuda::band {

inline constexpr int kThreads = 128;  // Each prepares one frame of a run.
inline constexpr size_t kSharedBytes = kThreads * kBandPairs * sizeof(Pair<float>);
inline constexpr double kLargestLoss = 40;  // Whose probability leaves room in float32's range.

// Pair j lives in slot j % kBandPairs.
TW_INLINE int pair_in(int slot, int start) { return start + ((slot - start) & (kBandPairs - 1)); }

TW_INLINE DoubleFloat from_lane(DoubleFloat value, int lane, unsigned lanes = kAllLanes, int width = kWarp) {
  return {__shfl_sync(lanes, value.high, lane, width), __shfl_sync(lanes, value.low, lane, width)};
}

// What adds up along a row: the greedy path's labels, and the bits by which unscaled sums would grow.
struct Progress {
  static constexpr int kFractionBits = 20;

  int labels, growth;

  TW_INLINE Progress operator+(Progress other) const { return {labels + other.labels, growth + other.growth}; }
};

TW_INLINE Progress progress_at(const RowView<Scaled32>& row, int half, int step, bool from_logits) {
  const int t = row.frame(half, step), best = row.best_columns[t];
  const bool starts_label = best > 0 && (step == 0 || best != row.best_columns[row.frame(half, step - 1)]);
  const Softmax<float> softmax = row.softmaxes[t];
  const float bits = from_logits ? __log2f(1 + softmax.rest) : -softmax.top * float(kLog2E);
  return {starts_label, static_cast<int>(fminf(fmaxf(bits, -8), 8) * (1 << Progress::kFractionBits))};
}

// Returns the sum of `own` over the threads up to this one, and adds that over all threads to `carried`.
TW_INLINE Progress scan(Progress own, Progress& carried) {
  __shared__ Progress totals[kThreads / kWarp];
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const Progress before{__shfl_up_sync(kAllLanes, own.labels, distance),
                          __shfl_up_sync(kAllLanes, own.growth, distance)};
    if (lane_index() >= distance) own = own + before;
  }
  if (lane_index() == kWarp - 1) totals[warp_index()] = own;
  __syncthreads();
#pragma unroll
  for (int warp = 0; warp < kThreads / kWarp; ++warp) {
    if (warp == warp_index()) own = own + carried;
    carried = carried + totals[warp];
  }
  return own;
}

// Gathers the band's emissions for this warp's steps, of which each lane knows the start and scale of one. A label's
// sign bit says that it may follow the label before with no blank. The ends get zeros, so that nothing wraps round.
TW_INLINE void gather(const RowView<Scaled32>& row, int half, int first_step, int start, float scale, Pair<float>* to) {
  const int slot = lane_index() % kBandPairs;
#pragma unroll 4
  for (int i = lane_index() / kBandPairs; i < kWarp; i += kWarp / kBandPairs) {
    const int its_start = __shfl_sync(kAllLanes, start, i), j = pair_in(slot, its_start);
    const float its_scale = __shfl_sync(kAllLanes, scale, i);
    const bool has_blank = j > its_start && j >= 0 && j <= row.labels;
    const bool has_label = has_blank && j < row.labels && j < its_start + kBandPairs - 1;
    const int t = row.frame(half, min(first_step + i, row.frames - 1)), label = has_label ? j : 0;
    const Scaled32* const emissions = row.emissions + int64_t{t} * row.columns;
    const float blank = emissions[0].plain() * its_scale;
    const float own = emissions[row.column(half, label)].plain() * its_scale;
    const float sign = row.skips(half, label);
    to[i * kBandPairs + slot] = {has_blank ? blank : 0, has_label ? copysignf(own, sign) : 0};
  }
}

// Runs the band over all frames from one end, and keeps its states before each frame's emissions.
TW_INLINE void sweep(const RowView<Scaled32>& row, int half, bool from_logits) {
  constexpr unsigned kBandLanes = (1u << kBandPairs) - 1;
  constexpr int kBits = Progress::kFractionBits, kRun = 8;
  Pair<float>* const gathered = dynamic_shared<Pair<float>>();
  const int slot = threadIdx.x;
  const bool keeps = slot < row.band_slots();
  Track<DoubleFloat> kept(row.band_states(half, row.frame(half, 0)) + slot, (half ? -4 : 4) * row.band_slots());
  DoubleFloat blank{slot == 0 ? 1.0f : 0.0f}, label = blank;
  const auto step = [&](Pair<float> emissions) {
    if (keeps) kept[0] = blank, (&kept[0])[row.band_slots()] = label;
    kept.advance();
    const DoubleFloat stayed = blank * emissions.blank;
    label = label * fabsf(emissions.label);
    blank = stayed + from_lane(label, slot + kBandPairs - 1, kBandLanes, kBandPairs);
    label = label + (bit_cast<int32_t>(emissions.label) < 0 ? blank : stayed);
  };

  Progress carried{};
  int64_t halvings = 0;
  for (int first = 0; first < row.frames; first += kThreads) {
    const int own_step = first + threadIdx.x, count = min(row.frames - first, kThreads);
    const Progress own = own_step < row.frames ? progress_at(row, half, own_step, from_logits) : Progress{};
    const Progress reached = scan(own, carried);
    const int start = reached.labels - kBandPairs / 2;
    const int shift = (reached.growth >> kBits) - ((reached.growth - own.growth) >> kBits);
    halvings += carried.growth >> kBits;
    carried.growth &= (1 << kBits) - 1;
    if (own_step < row.frames) row.band_frames[row.frame(half, own_step)].starts[half] = start;
    gather(row, half, own_step - lane_index(), start, bit_cast<float>((127 - shift) << 23),
           gathered + warp_index() * kWarp * kBandPairs);
    __syncthreads();
    if (slot >= kBandPairs) continue;  // The next scan's barrier waits for the band.
    int i = 0;
    for (; i + kRun <= count; i += kRun) {
      Pair<float> emissions[kRun];
#pragma unroll
      for (int k = 0; k < kRun; ++k) emissions[k] = gathered[(i + k) * kBandPairs + slot];
#pragma unroll
      for (int k = 0; k < kRun; ++k) step(emissions[k]);
      blank = blank.tidied(), label = label.tidied();
    }
#pragma unroll 1
    for (; i < count; ++i) step(gathered[i * kBandPairs + slot]);
  }
  if (slot == row.labels % kBandPairs) {
    const bool arrived = pair_in(slot, carried.labels - kBandPairs / 2) == row.labels;
    row.band->totals[half] = arrived ? blank : DoubleFloat{float(kNaN)};
    row.band->halvings[half] = halvings;
  }
}

// The sum of a frame's exp(x - top) over all classes, with the row's own columns exactly as their emissions have it.
template <int Width, typename T>
TW_INLINE DoubleFloat softmax_divisor(const RowView<Scaled32>& row, int t, const T* x, int64_t stride, int classes) {
  const Softmax<float> softmax = row.softmaxes[t];
  DoubleFloat inside;
  for (int u = lane_index(); u < row.columns; u += kWarp) {
    inside = inside + DoubleFloat{row.emissions[int64_t{t} * row.columns + u].plain()};
  }
  inside = reduce_warp(inside, Sum{});
  if (row.columns == classes) return inside;
  const float estimate = (DoubleFloat{1} - inside + DoubleFloat{softmax.rest}).rounded();
  if (estimate >= softmax.rest / 8) return inside + DoubleFloat{estimate};

  // The other classes are too small a part of `rest` to be known from it.
  const auto term = [&](T score) { return DoubleFloat{exponential(widen(score) - softmax.top)}; };
  DoubleFloat all, own;
  for_each_pack<Width>(x, stride, classes, [&](int, const Pack<T, Width>& pack) {
#pragma unroll
    for (int i = 0; i < Width; ++i) all = all + term(pack.of[i]);
  });
  for (int u = lane_index(); u < row.columns; u += kWarp) own = own + term(x[row.classes[u] * stride]);
  return inside + DoubleFloat{reduce_warp(all - own, Sum{}).rounded()};
}

// The sum of `weight` over the lanes that have this lane's `key`. Only the first of them returns true.
TW_INLINE bool sum_by_key(int key, DoubleFloat& weight) {
  const unsigned peers = __match_any_sync(kAllLanes, key);
  const DoubleFloat own = weight;
  for (unsigned later = peers & (peers - 1); __any_sync(kAllLanes, later); later &= later - 1) {
    const DoubleFloat theirs = from_lane(own, later ? __ffs(later) - 1 : 0);
    if (later) weight = weight + theirs;
  }
  return __ffs(peers) - 1 == lane_index();
}

// One warp joins the two sweeps at a frame, with a lane for each state. It leaves the frame's part of the loss, and
// its gradient unless that is null.
template <int Width, typename T>
TW_INLINE void collect(const Forward& call, const RowView<Scaled32>& row, int t, const T* x, float* gradient) {
  const int64_t stride = call.batch.scores.class_stride;
  const bool is_label = lane_index() >= kBandPairs;
  const int* const starts = row.band_frames[t].starts;
  const int j = pair_in(lane_index(), starts[0]), reversed = row.labels - is_label - j;
  const int ahead = j - starts[0], behind = reversed - starts[1];
  const bool is_state = j >= 0 && reversed >= 0 && behind >= 0 && behind < kBandPairs;
  const int column = is_state && is_label ? row.column_of_label[j] : 0;
  const Scaled32* const emissions = row.emissions + int64_t{t} * row.columns;
  const Scaled32 emission = emissions[column];
  DoubleFloat weight;
  if (is_state) {
    const int kind = is_label * row.band_slots();
    weight = row.band_states(0, t)[kind + j % kBandPairs] * row.band_states(1, t)[kind + reversed % kBandPairs] *
             emission.plain();
  }
  const DoubleFloat total = reduce_warp(weight, Sum{});
  const bool at_edge = min(ahead, behind) <= 1 || max(ahead, behind) >= kBandPairs - 2;
  if (at_edge && weight.high > 0x1p-24f * total.high) atomicOr(&row.band->too_narrow, 1);

  DoubleFloat divisor{1}, excess;
  if (call.from_logits) {
    divisor = softmax_divisor<Width>(row, t, x, stride, static_cast<int>(call.batch.sizes.classes));
    excess = divisor - DoubleFloat{1};
  } else {
    float error = 0;
    if (weight.high > 0) {
      const DoubleFloat r = DoubleFloat{widen(x[row.classes[column] * stride])} - DoubleFloat{row.softmaxes[t].top} -
                            DoubleFloat{float(kLn2), Format<float>::kLn2Low} * static_cast<float>(emission.exponent);
      error = weight.high * exp_error(r.tidied(), emission.mantissa);
    }
    excess = {reduce_warp(error, Sum{}) / total.high};
  }
  if (lane_index() == 0) row.band_frames[t].excess = excess;
  if (!gradient) return;

  const auto softmax_of = [&](Scaled32 value) { return call.from_logits ? value.plain() : 0; };
  const float reciprocal = 1 / divisor.rounded();
  for (int u = lane_index(); u < row.columns; u += kWarp) gradient[u] = softmax_of(emissions[u]) * reciprocal;
  __syncwarp();
  const DoubleFloat blanks = reduce_warp(column == 0 ? weight : DoubleFloat{}, Sum{});
  const bool is_first = sum_by_key(column > 0 ? column : -lane_index(), weight);
  if (column > 0 ? is_first : lane_index() == 0) {
    const DoubleFloat difference = total * softmax_of(emission) - (column > 0 ? weight : blanks) * divisor;
    gradient[column] = difference.rounded() * reciprocal / total.rounded();
  }
}

// A block records the row's loss, unless the band lost paths or digits. Returns whether it did.
TW_INLINE bool record_loss(const RowView<Scaled32>& row, bool from_logits, Row& saved) {
  const Band& band = *row.band;
  if (!band.was_run || band.too_narrow) return false;
  const double allowed = 0x1p-23 * (row.frames + 8);  // The rounding errors of the sweep over all pairs.
  double log_total = 0;
#pragma unroll 1
  for (int half = 0; half < 2; ++half) {
    log_total = log1p(band.totals[half].high - 1.0 + band.totals[half].low) + band.halvings[half] * kLn2;
    if (!(fabs(log_total - band.full_log_total) < allowed)) return false;
  }
  double offset = 0;
  for (int t = threadIdx.x; t < row.frames; t += blockDim.x) {
    const DoubleFloat parts = row.band_frames[t].excess;
    const double excess = double{parts.high} + parts.low;
    offset += from_logits ? log1p(excess) : -excess - row.softmaxes[t].top;
  }
  offset = reduce_block(offset, Sum{});
  const double loss = offset - log_total;
  // The last test of Scaled32::suffices, with 23 more bits. Errors also scale with `offset` itself, where that is tiny.
  if (from_logits && offset > 16 * fabs(loss) && loss * loss < 0x1p-59 * offset * row.frames) return false;
  if (threadIdx.x == 0) {
    saved.loss = from_logits && row.ends[0] == 0 && loss < 0 ? 0 : loss;
    saved.outcome = Outcome::kFinite;
  }
  return true;
}

}  // namespace tw::cuda::band
