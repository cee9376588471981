// The CPU kernel for contiguous frames and a short filter, where memory is the limit. One loop reads, multiplies and
// writes, so that the traffic never pauses. A vector's lanes are frames, and may run on from one channel into the next:
// each lane knows its frame, and takes zero for a tap that falls outside its row.
#include "cpu/activation.h"
#include "cpu/call.h"
#include "cpu/kernels.h"

namespace tw::TW_ISA {
namespace {

// Reads a view in runs that may reach past either end of its memory.
template <typename T>
class Reader {
 public:
  Reader(const Problem& p, const View& view, int64_t most) : view_(view), spare_(view.data ? most : 0) {
    last_ = view.at<T>(p.batch - 1, p.channels - 1, p.frames - 1);
  }

  void begin_line(int64_t row, int64_t channel) {
    line_ = view_.at<T>(row, channel, 0);
    if (view_.frame == 0) std::fill(spare_.begin(), spare_.end(), *line_);  // As in the gradient of a sum.
  }

  // Returns `count` elements from `start` of the line on. Those outside the line have any value.
  TW_INLINE const T* run(int64_t start, int64_t count) {
    if (view_.frame == 0) return spare_.data();
    const T *const first = line_ + start, *const lowest = static_cast<T*>(view_.data);
    if (__builtin_expect(first >= lowest && first + count - 1 <= last_, 1)) return first;
    return copy_within_bounds(first, count);
  }

 private:
  __attribute__((noinline)) const T* copy_within_bounds(const T* first, int64_t count) {
    const int64_t skipped = std::max<int64_t>(static_cast<T*>(view_.data) - first, 0);
    std::copy(first + skipped, std::min(first + count, last_ + 1), spare_.begin() + skipped);
    return spare_.data();
  }

  const View view_;
  const T *line_ = nullptr, *last_;
  std::vector<T> spare_;
};

// One thread's share of a call.
template <typename T>
class alignas(kCacheLine) RowKernel {
  using S = Accumulator<T>;
  using V = Vec<S>;
  using Index = xsimd::as_integer_t<S>;
  using Indices = Vec<Index>;
  static constexpr int kWidth = kLanes<S>;
  // The vectors of one round. Each takes a register for its result, its second input and its distance from the row's
  // end.
  static constexpr int kVectors = 4, kRound = kVectors * kWidth;
  static constexpr int kRun = 128;  // About the most terms in a sum of type S. Sums of those go on in double.
  static constexpr int kAhead = 4096 / sizeof(T);  // The hardware does not prefetch across pages.

 public:
  RowKernel(const Problem& problem, const RowPlan& plan, bool streams)
      : p_(problem),
        plan_(plan),
        streams_(streams && plan.line_size * sizeof(T) % kCacheLine == 0),
        source_(problem, problem.source, kRound + problem.taps),
        second_input_(problem, problem.second_input, kRound),
        taps_(plan.block_heads * problem.taps),
        sums_(taps_.size()) {}

  void run(int64_t item) {
    const int64_t first_head = item % plan_.blocks * plan_.block_heads, first = item / plan_.blocks * plan_.group;
    const int64_t heads = heads_ = std::min(plan_.block_heads, p_.heads - first_head), taps = p_.taps;
    for (int64_t h = 0; p_.target.data && h < heads; ++h) {
      for (int64_t k = 0; k < taps; ++k) taps_[h * taps + k] = read<T>(p_.weight, p_.tap_index(first_head + h, k));
    }
    if (p_.gradient.data) {
      partials_ = static_cast<double*>(p_.workspace) + item * plan_.block_heads * taps;
      std::fill_n(partials_, plan_.block_heads * taps, 0.0);
    }
    for (int64_t piece = first; piece < std::min(first + plan_.group, plan_.pieces); ++piece) {
      const int64_t row = piece / plan_.line_pieces, start = piece % plan_.line_pieces * plan_.span;
      for (int64_t h = 0, channel = first_head * head_channels_; h < heads; ++h, channel += head_channels_) {
        if (!p_.gradient.data) {
          run_piece<true, false>(h, row, channel, start);
        } else if (p_.target.data) {
          run_piece<true, true>(h, row, channel, start);
        } else {
          run_piece<false, true>(h, row, channel, start);
        }
      }
    }
    for (int64_t h = 0; p_.gradient.data && h < heads; ++h) flush(h);
    if (streams_) finish_streams();
  }

 private:
  // Moves the lanes' sums for a head of the block to the item's partial sums.
  void flush(int64_t h) {
    for (int64_t k = h * p_.taps; k < (h + 1) * p_.taps; ++k) partials_[k] += sum_lanes(std::exchange(sums_[k], V{}));
  }

  // Applies taps [first, last). `keep(i, k, value)` zeroes the lanes of vector i that tap k must not meet.
  template <bool Filters, bool Adds, typename Keep>
  TW_INLINE void apply(V (&results)[kVectors], const V (&factors)[kVectors], const T* window, int64_t h, int first,
                       int last, Keep keep) {
    const S* const taps = &taps_[h * p_.taps];
    V* const sums = &sums_[h * p_.taps];
    for (int k = first; k < last; ++k) {
      const V tap = Filters ? broadcast(taps[k]) : V{};
      V sum = Adds ? sums[k] : V{};
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i) {
        V value = keep(i, k, load(window + i * kWidth + k));
        keep_in_register(value);
        if (Filters) results[i] = fma(tap, value, results[i]);
        if (Adds) sum = fma(factors[i], value, sum);
      }
      if (Adds) sums[k] = sum;
    }
  }

  template <bool Filters, bool Adds>
  void run_piece(int64_t h, int64_t row, int64_t channel, int64_t start) {
    const int taps = p_.taps, padding = p_.padding, frames = p_.frames, length = p_.length(row);
    const int64_t end = std::min(start + plan_.span, plan_.line_size);
    T* const target = p_.target.at<T>(row, channel, 0);
    // A line's last round may run on into the block's next line, which is written afterwards.
    const bool streams = streams_;
    const int64_t room = end + (streams ? 0 : (heads_ - 1 - h) * plan_.line_size);
    const Indices lanes = lane_indices<Index>();
    source_.begin_line(row, channel);
    if (p_.second_input.data) second_input_.begin_line(row, channel);
    int frame = 0;  // With `channel`, where the next vector starts.
    if (start) frame = start % frames, channel += start / frames;
    for (; start < end; start += kRound) {
      const T* const window = source_.run(start - padding, kRound + taps - 1);
      const T* const second_input = Adds || p_.second_input.data ? second_input_.run(start, kRound) : window;
#pragma GCC unroll 8
      for (int i = 0; i < kRound; i += kCacheLine / sizeof(T)) {
        __builtin_prefetch(window + i + kAhead, 0, 2);
        if (Adds) __builtin_prefetch(second_input + i + kAhead, 0, 2);
        if (Filters && !streams) __builtin_prefetch(target + start + i + kAhead, 0, 2);
      }
      V results[kVectors], factors[kVectors];
      if (frame >= padding && frame + kRound + taps - 1 - padding <= length) {
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) {
          if (Filters) results[i] = broadcast(p_.bias.data ? read<T>(p_.bias, channel) : S{});
          if (Adds) factors[i] = load(second_input + i * kWidth);
        }
        apply<Filters, Adds>(results, factors, window, h, 0, taps, [](int, int, V value) { return value; });
        if (!Adds) activate_all(results, second_input);
        if ((frame += kRound) == frames) frame = 0, ++channel;
      } else {
        Indices reach[kVectors];  // How many frames of its row lie before each lane, or -1 if it is past the length.
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) {
          const Indices unwrapped = lanes + frame;
          const auto wraps = unwrapped >= frames;
          const Indices own = where(wraps, unwrapped - frames, unwrapped);
          const auto live = (own < length) & (lanes < static_cast<Index>(end - start - i * kWidth));
          reach[i] = where(live, own, Indices(-1));
          if (Adds) factors[i] = where(live, load(second_input + i * kWidth), V{});
          if (Filters) results[i] = Adds || !p_.bias.data ? V{} : where(wraps, bias(channel + 1), bias(channel));
          if ((frame += kWidth) >= frames) frame -= frames, ++channel;
        }
        apply<Filters, Adds>(results, factors, window, h, 0, padding,
                             [&](int i, int k, V value) { return where(reach[i] >= padding - k, value, V{}); });
        apply<Filters, Adds>(results, factors, window, h, padding, taps, [&](int i, int k, V value) {
          using Unsigned = std::make_unsigned_t<Index>;
          return where(bit_cast<Vec<Unsigned>>(reach[i]) < static_cast<Unsigned>(std::max(length + padding - k, 0)),
                       value, V{});
        });
        if (!Adds) activate_all(results, second_input);
#pragma GCC unroll 8
        for (int i = 0; i < (Filters ? kVectors : 0); ++i) results[i] = where(reach[i] >= 0, results[i], V{});
      }
      if (Adds && (start + kRound) % (kRun * kWidth) == 0) flush(h);
      if (!Filters) continue;
      if (start + kRound <= room) {
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) {
          streams ? stream(target + start + i * kWidth, results[i]) : store(target + start + i * kWidth, results[i]);
        }
      } else {
        T values[kRound];
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) store(values + i * kWidth, results[i]);
        std::memcpy(target + start, values, (end - start) * sizeof(T));
      }
    }
  }

  TW_INLINE V bias(int64_t channel) const { return broadcast(read<T>(p_.bias, std::min(channel, p_.channels - 1))); }

  TW_INLINE void activate_all(V (&results)[kVectors], const T* second_input) const {
    if (p_.activation == Activation::kNone) return;
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i)
      results[i] = activate(p_.activation, results[i], load(second_input + i * kWidth));
  }

  const Problem& p_;
  const RowPlan& plan_;
  const bool streams_;
  const int64_t head_channels_ = p_.head_channels();
  Reader<T> source_, second_input_;
  std::vector<S> taps_;
  std::vector<V> sums_;
  int64_t heads_ = 0;  // Of the item's block.
  double* partials_ = nullptr;
};

}  // namespace

bool rows_suit(const Problem& p) {
  const auto has_lines = [&](const View& view) {
    return !view.data || (view.frame <= 1 && (p.head_channels() == 1 || view.channel == view.frame * p.frames));
  };
  return RowPlan::suits_shape(p) && has_lines(p.source) && has_lines(p.second_input);
}

void run_rows(const Problem& p, const RowPlan& plan, int threads, bool streams) {
  switch_dtype(p.dtype, [&](auto tag) { run_items<RowKernel<decltype(tag)>>(p, plan, threads, streams); });
}

}  // namespace tw::TW_ISA
