// The general CPU kernel. For each tile: pack it, add to the weight gradient, filter it in place, unpack it.
#pragma once

#include <memory>

#include "cpu/call.h"
#include "cpu/plan.h"

namespace tw::TW_ISA {

// One thread's share of a call, with its scratch memory.
template <typename T>
class alignas(64) Worker {
  using S = Accumulator<T>;
  using V = Vec<S>;
  static constexpr int kWidth = kLanes<S>;
  static constexpr int64_t kFewFrames = 2;
  static constexpr int64_t kRun = 128;  // The most terms in a sum of type S. Sums of those go on in double.

 public:
  Worker(const Problem& problem, const Plan& plan)
      : p_(problem),
        plan_(plan),
        // An odd number of cache lines between columns spreads them over the cache's sets.
        pitch_(round_up<int64_t>(plan.span + problem.taps + 2 * kSums, 4) + 2),
        tap_pitch_(problem.taps + kSums) {
    while (sharing_ < 3 && (p_.head_channels() | plan.width) % (2 * kWidth << sharing_) == 0) ++sharing_;
    const int64_t tile = plan.strip / kWidth * pitch_, columns = plan.width / kWidth;
    const int64_t slots = (columns >> sharing_) * tap_pitch_;
    memory_.reset(new Line[ceil_div((2 * tile + 2 * slots + columns) * sizeof(V), sizeof(Line))]);
    window_ = reinterpret_cast<V*>(memory_.get());
    companion_ = window_ + tile;
    taps_ = companion_ + tile;
    sums_ = taps_ + slots;
    bias_ = sums_ + slots;
    std::fill_n(window_, tile, V{});  // Unused sums read past the frames, and stray subnormals would slow them.
  }

  void run(int64_t item) {
    const int64_t channel = item % plan_.blocks * plan_.width;
    if (channel != channel_) enter_block(channel);
    double* partials = static_cast<double*>(p_.workspace) + item * plan_.block_heads * p_.taps;
    if (p_.gradient.data) {
      std::fill_n(partials, plan_.block_heads * p_.taps, 0.0);
      std::fill_n(sums_, slots_ * tap_pitch_, V{});
    }
    const int64_t first = item / plan_.blocks * plan_.group, last = std::min(first + plan_.group, plan_.segments);
    int64_t terms = 0;
    Segment current = locate(first, channel);
    for (int64_t segment = first + 1; segment <= last; ++segment) {
      // After this item, one thread alone would go on to the next block, or to the next group if there is none.
      const bool onwards = segment < last || channel + plan_.width >= p_.channels;
      const Segment next =
          onwards ? locate(std::min(segment, plan_.segments - 1), channel) : locate(first, channel + plan_.width);
      run_segment(current, next);
      current = next;
      terms += ceil_div(plan_.span, kRun) << sharing_;
      if (p_.gradient.data && (terms >= kRun || segment == last)) {
        flush_sums(partials);
        terms = 0;
      }
    }
  }

 private:
  struct alignas(64) Line {
    char bytes[64];
  };

  // Window position i is the source's frame start - padding + i. Only [low, low + source.frames) is real.
  struct Segment {
    Patch<T> source, companion, target;
    int64_t start, low;
  };

  // Gives each lane its head's taps and its channel's bias.
  void enter_block(int64_t channel) {
    const int64_t per_head = p_.head_channels(), end = std::min(channel + plan_.width, p_.channels);
    channel_ = channel;
    channels_ = end - channel;
    slots_ = ceil_div<int64_t>(channels_, kWidth << sharing_);
    if (!p_.target.data) return;
    for (int64_t slot = 0; slot < slots_; ++slot) {
      V* taps = taps_ + slot * tap_pitch_;
      const int64_t first = channel + (slot * kWidth << sharing_);
      int64_t head = first / per_head;
      for (int64_t k = 0; k < p_.taps; ++k) taps[k] = broadcast(read<T>(p_.weight, p_.tap_index(head, k)));
      while (++head * per_head < std::min(first + kWidth, end)) {
        const auto later = lane_indices<S>() >= static_cast<S>(head * per_head - first);
        for (int64_t k = 0; k < p_.taps; ++k)
          taps[k] = where(later, broadcast(read<T>(p_.weight, p_.tap_index(head, k))), taps[k]);
      }
    }
    std::fill_n(bias_, plan_.width / kWidth, V{});
    for (int64_t c = 0; p_.bias.data && c < channels_; ++c)
      reinterpret_cast<S*>(bias_)[c] = read<T>(p_.bias, channel + c);
  }

  Segment locate(int64_t segment, int64_t channel) const {
    const int64_t b = segment / plan_.row_segments, start = segment % plan_.row_segments * plan_.span;
    const int64_t channels = std::min(plan_.width, p_.channels - channel), length = p_.length(b);
    const int64_t frames = std::min(plan_.span, p_.frames - start);
    const int64_t live = std::clamp<int64_t>(length - start, 0, frames), origin = start - p_.padding;
    const int64_t low = std::max<int64_t>(-origin, 0);
    const int64_t high = live ? std::min(length - origin, live + p_.taps - 1) : low;
    return {{p_.source, b, channel, origin + low, channels, high - low},
            {p_.companion, b, channel, start, channels, live},
            {p_.target, b, channel, start, channels, frames},
            start,
            low};
  }

  // Queues what the next segment reads and writes, to arrive during this one's arithmetic.
  void plan_prefetches(const Segment& s, const Segment& next) {
    const bool filters = p_.target.data, sums = p_.gradient.data;
    prefetcher_.clear();
    if (filters) prefetcher_.add(next.target);
    // A row's later segments start with frames that the one before has read.
    prefetcher_.add(next.start > 0 ? next.source.after(p_.taps - 1 - next.low) : next.source);
    if (sums) prefetcher_.add(next.companion);
    const int64_t terms =
        ceil_div<int64_t>(s.companion.frames, kSums) * ceil_div(std::min(p_.taps, s.source.frames), kTermsPerPrefetch);
    prefetcher_.pace(1 + channels_ / kWidth *
                             (terms * (filters + sums) + s.companion.frames / kSums * (1 + filters + sums)));
  }

  void run_segment(const Segment& s, const Segment& next) {
    const bool filters = p_.target.data, sums = p_.gradient.data;
    const int64_t live = s.companion.frames, low = s.low, high = low + s.source.frames;
    plan_prefetches(s, next);
    for (int64_t c = 0; c < channels_; c += plan_.strip) {
      const int64_t channels = std::min(plan_.strip, channels_ - c), columns = ceil_div<int64_t>(channels, kWidth);
      transfer<false>(s.source.strip(c, channels), window_ + low, pitch_, prefetcher_);
      if (sums) transfer<false>(s.companion.strip(c, channels), companion_, pitch_, prefetcher_);

      for (int64_t column = 0; column < columns; ++column) {
        V* window = window_ + column * pitch_;
        const int64_t position = c / kWidth + column, slot = (position >> sharing_) * tap_pitch_;
        if (live <= kFewFrames) {
          run_few(window, companion_ + column * pitch_, slot, bias_[position], live, low, high);
        } else {
          // The loops below stray at most kSums from the real frames.
          if (high < live + p_.taps - 1) {
#pragma GCC unroll 8
            for (int i = 0; i < kSums; ++i) window[high + i] = V{};
          }
          if (low > 0) {
#pragma GCC unroll 8
            for (int i = 1; i <= kSums; ++i) window[std::max<int64_t>(low - i, 0)] = V{};
          }
          if (sums) add_gradient(window, companion_ + column * pitch_, sums_ + slot, live, low, high);
          if (filters) filter(window, taps_ + slot, bias_[position], live, low, high);
        }
        if (filters) std::fill(window + live, window + s.target.frames, V{});
      }
      if (filters) transfer<true>(s.target.strip(c, channels), window_, pitch_, prefetcher_);
    }
  }

  // Both of the functions below, without their eight sums, most of which a few frames would leave idle.
  TW_INLINE void run_few(V* window, const V* companion, int64_t slot, V bias, int64_t frames, int64_t low,
                         int64_t high) {
    for (int64_t t = 0; t < frames; ++t) {
      const int64_t first = std::max<int64_t>(low - t, 0), last = std::min(p_.taps, high - t);
      for (int64_t k = first; p_.gradient.data && k < last; ++k) {
        sums_[slot + k] = fma(companion[t], window[t + k], sums_[slot + k]);
      }
      if (!p_.target.data) continue;
      V sum = bias;
      for (int64_t k = first; k < last; ++k) sum = fma(taps_[slot + k], window[t + k], sum);
      window[t] = sum;
    }
  }

  // Frame t's result replaces window[t], which later frames do not read.
  TW_INLINE void filter(V* window, const V* taps, V bias, int64_t frames, int64_t low, int64_t high) {
    const int64_t count = p_.taps;
    for (int64_t t = 0; t < frames; t += kSums) {
      V sums[kSums];
      for (V& sum : sums) sum = bias;
      const int64_t first = std::max<int64_t>(low - t - kSums + 1, 0);
      correlate(sums, window + t, taps, first, std::min(count, high - t), prefetcher_);
#pragma GCC unroll 8
      for (int i = 0; i < kSums; ++i) window[t + i] = sums[i];
    }
  }

  TW_INLINE void add_gradient(const V* window, const V* companion, V* totals, int64_t frames, int64_t low,
                              int64_t high) {
    const int64_t end = std::min(p_.taps, high);
    for (int64_t k = std::max<int64_t>(low - frames + 1, 0); k < end; k += kSums) {
      const int64_t last = std::min(frames, high - k);
      for (int64_t t = std::max<int64_t>(low - k - kSums + 1, 0); t < last; t += kRun) {
        V sums[kSums] = {};
        correlate(sums, window + k, companion, t, std::min(t + kRun, last), prefetcher_);
#pragma GCC unroll 8
        for (int i = 0; i < kSums; ++i) totals[k + i] += sums[i];
      }
    }
  }

  // Moves the lanes' sums to their heads' rows of `partials`.
  void flush_sums(double* partials) {
    const int64_t per_head = p_.head_channels(), per_slot = kWidth << sharing_;
    for (int64_t c = 0, left = per_head - channel_ % per_head; c < channels_;) {
      const V* sums = sums_ + (c / kWidth >> sharing_) * tap_pitch_;
      const int64_t step = c % kWidth == 0 && left >= per_slot ? per_slot : 1;
      for (int64_t k = 0; k < p_.taps; ++k) partials[k] += step == 1 ? at(sums[k], c % kWidth) : sum_lanes(sums[k]);
      c += step;
      if ((left -= step) == 0) partials += p_.taps, left = per_head;
    }
    std::fill_n(sums_, slots_ * tap_pitch_, V{});
  }

  const Problem& p_;
  const Plan& plan_;
  const int64_t pitch_, tap_pitch_;
  int sharing_ = 0;  // 2^sharing neighbouring columns lie in one head, and share a slot of taps and of sums.
  int64_t channel_ = -1, channels_ = 0, slots_ = 0;
  Prefetcher prefetcher_;
  std::unique_ptr<Line[]> memory_;
  V *window_, *companion_, *taps_, *sums_, *bias_;
};

}  // namespace tw::TW_ISA
