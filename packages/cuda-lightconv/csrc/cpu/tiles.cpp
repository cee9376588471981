// The general CPU kernel. For each tile: pack it, add to the weight gradient, filter it in place, unpack it.
#include "cpu/activation.h"
#include "cpu/block.h"
#include "cpu/correlate.h"
#include "cpu/kernels.h"

namespace tw::TW_ISA {
namespace {

// One thread's share of a call, with its scratch memory.
template <typename T>
class alignas(kCacheLine) TileKernel {
  using S = Accumulator<T>;
  using V = Vec<S>;
  static constexpr int kWidth = kLanes<S>, kPerLine = kCacheLine / kVectorBytes;
  static constexpr int64_t kFewFrames = 2;
  static constexpr int64_t kRun = Block<T>::kRun;

 public:
  TileKernel(const Problem& problem, const Plan& plan)
      : p_(problem),
        plan_(plan),
        // An odd number of cache lines between columns spreads them over the cache's sets.
        pitch_((ceil_div<int64_t>(plan.span + problem.taps + 2 * kSums, kPerLine) | 1) * kPerLine),
        block_(problem, plan),
        window_(plan.strip / kWidth * pitch_),
        second_input_(problem.second_input.data ? window_.size() : 0) {}

  void run(int64_t item) {
    block_.begin(item);
    const int64_t channel = block_.first;
    const int64_t first = item / plan_.blocks * plan_.group, last = std::min(first + plan_.group, plan_.segments);
    Segment current = locate(first, channel);
    for (int64_t segment = first + 1; segment <= last; ++segment) {
      // After this item, one thread alone would go on to the next block, or to the next group if there is none.
      const bool onwards = segment < last || channel + plan_.width >= p_.channels;
      const Segment next =
          onwards ? locate(std::min(segment, plan_.segments - 1), channel) : locate(first, channel + plan_.width);
      run_segment(current, next);
      current = next;
      block_.added(ceil_div(plan_.span, kRun));
    }
    block_.flush();
  }

 private:
  // Window position i is the source's frame start - padding + i. Only [low, low + source.frames) is real.
  struct Segment {
    Patch<T> source, second_input, target;
    int64_t start, low;
  };

  Segment locate(int64_t segment, int64_t channel) const {
    const int64_t b = segment / plan_.row_segments, start = segment % plan_.row_segments * plan_.span;
    const int64_t channels = std::min(plan_.width, p_.channels - channel), length = p_.length(b);
    const int64_t frames = std::min(plan_.span, p_.frames - start);
    const int64_t live = std::clamp<int64_t>(length - start, 0, frames), origin = start - p_.padding;
    const int64_t low = std::max<int64_t>(-origin, 0);
    const int64_t high = live ? std::min(length - origin, live + p_.taps - 1) : low;
    return {{p_.source, b, channel, origin + low, channels, high - low},
            {p_.second_input, b, channel, start, channels, live},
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
    if (p_.second_input.data) prefetcher_.add(next.second_input);
    const int64_t terms = ceil_div<int64_t>(s.second_input.frames, kSums) *
                          ceil_div(std::min(p_.taps, s.source.frames), kTermsPerPrefetch);
    prefetcher_.pace(1 + block_.channels / kWidth *
                             (terms * (filters + sums) + s.second_input.frames / kSums * (1 + filters + sums)));
  }

  void run_segment(const Segment& s, const Segment& next) {
    const bool filters = p_.target.data, sums = p_.gradient.data;
    const int64_t live = s.second_input.frames, low = s.low, high = low + s.source.frames;
    plan_prefetches(s, next);
    for (int64_t c = 0; c < block_.channels; c += plan_.strip) {
      const int64_t channels = std::min(plan_.strip, block_.channels - c),
                    columns = ceil_div<int64_t>(channels, kWidth);
      transfer<false>(s.source.strip(c, channels), &window_[low], pitch_, prefetcher_);
      if (p_.second_input.data)
        transfer<false>(s.second_input.strip(c, channels), second_input_.data(), pitch_, prefetcher_);

      for (int64_t column = 0; column < columns; ++column) {
        V* const window = &window_[column * pitch_];
        const V* const second_input = p_.second_input.data ? &second_input_[column * pitch_] : window;
        const int64_t position = c / kWidth + column;
        if (live <= kFewFrames) {
          run_few(window, second_input, position, live, low, high);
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
          if (sums) add_gradient(window, second_input, block_.sums(position), live, low, high);
          if (filters) filter(window, block_.taps(position), block_.bias(position), live, low, high);
        }
        for (int64_t t = 0; p_.activation != Activation::kNone && t < live; ++t) {
          window[t] = activate(p_.activation, window[t], second_input[t]);
        }
        if (filters) std::fill(window + live, window + s.target.frames, V{});
      }
      if (filters) transfer<true>(s.target.strip(c, channels), window_.data(), pitch_, prefetcher_);
    }
  }

  // Both of the functions below, without their eight sums, most of which a few frames would leave idle.
  TW_INLINE void run_few(V* window, const V* second_input, int64_t column, int64_t frames, int64_t low, int64_t high) {
    for (int64_t t = 0; t < frames; ++t) {
      const int64_t first = std::max<int64_t>(low - t, 0), last = std::min(p_.taps, high - t);
      if (p_.gradient.data) {
        V* const sums = block_.sums(column);
        for (int64_t k = first; k < last; ++k) sums[k] = fma(second_input[t], window[t + k], sums[k]);
      }
      if (!p_.target.data) continue;
      const V* const taps = block_.taps(column);
      V sum = block_.bias(column);
      for (int64_t k = first; k < last; ++k) sum = fma(taps[k], window[t + k], sum);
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

  TW_INLINE void add_gradient(const V* window, const V* second_input, V* totals, int64_t frames, int64_t low,
                              int64_t high) {
    const int64_t end = std::min(p_.taps, high);
    for (int64_t k = std::max<int64_t>(low - frames + 1, 0); k < end; k += kSums) {
      const int64_t last = std::min(frames, high - k);
      for (int64_t t = std::max<int64_t>(low - k - kSums + 1, 0); t < last; t += kRun) {
        V sums[kSums] = {};
        correlate(sums, window + k, second_input, t, std::min(t + kRun, last), prefetcher_);
#pragma GCC unroll 8
        for (int i = 0; i < kSums; ++i) totals[k + i] += sums[i];
      }
    }
  }

  const Problem& p_;
  const Plan& plan_;
  const int64_t pitch_;
  Block<T> block_;
  Prefetcher prefetcher_;
  std::vector<V> window_, second_input_;
};

}  // namespace

void run_tiles(const Problem& p, const Plan& plan, int threads) {
  switch_dtype(p.dtype, [&](auto tag) { run_items<TileKernel<decltype(tag)>>(p, plan, threads); });
}

}  // namespace tw::TW_ISA
