// The CPU kernel: pack a tile, add to the weight gradient, filter in place, unpack.
#include <cstdlib>
#include <memory>
#include <vector>

#include "common/cpu/parallel.h"
#include "cpu/correlate.h"
#include "cpu/tile.h"

namespace tw::TW_ISA {
namespace {

int64_t knob(const char* name, int64_t value) {
  const char* text = getenv(name);
  return text ? atoi(text) : value;
}

// How the work is cut. It depends on the shape alone, so the thread count never changes a sum's order.
//
// A segment is up to `span` frames of one batch row, and a block is up to `width` channels. An item, which one thread
// takes, is one block of `group` segments.
struct Plan {
  int64_t span, width, row_segments, segments, group, groups, blocks;
  int64_t block_heads;  // The most heads that a block touches.

  explicit Plan(const Problem& p) {
    const int64_t longest = std::max<int64_t>(p.frames_inner ? knob("SPAN", 512) : knob("SPAN", 128), 4 * p.taps);
    span = round_up<int64_t>(ceil_div(p.target_frames, ceil_div(p.target_frames, longest)), kSums);
    const int64_t depth = span + std::min(p.taps, p.frames);
    const int64_t widest =
        std::clamp<int64_t>((p.frames_inner ? knob("AREA", 4096) : knob("AREA", 40960)) / depth, 8, 1024);
    width = round_up<int64_t>(ceil_div(p.channels, ceil_div(p.channels, widest)), p.frames_inner ? 8 : 16);
    blocks = ceil_div(p.channels, width);
    row_segments = ceil_div(p.target_frames, span);
    segments = p.batch * row_segments;
    // Enough frames to repay setting up the taps, in at least 16 items where that allows.
    group = std::clamp(segments * blocks / 16, ceil_div<int64_t>(256, span), ceil_div<int64_t>(4096, span));
    groups = ceil_div(segments, group);
    block_heads = std::min(p.heads, ceil_div(width - 1, p.head_channels()) + 1);
  }
};

template <typename T, typename S = Accumulator<T>>
TW_INLINE S read(Parameter parameter, int64_t index) {
  return parameter.wide ? static_cast<S*>(parameter.data)[index] : widen(static_cast<T*>(parameter.data)[index]);
}

// One thread's share of a call, with its scratch memory.
template <typename T>
class Worker {
  using S = Accumulator<T>;
  using V = Vec<S>;
  static constexpr int kWidth = kLanes<S>;

 public:
  Worker(const Problem& problem, const Plan& plan)
      : p_(problem),
        plan_(plan),
        // An odd number of cache lines between columns spreads them over the cache's sets.
        pitch_(round_up<int64_t>(plan.span + problem.taps + 2 * kSums, 4) + 2),
        tap_pitch_(problem.taps + kSums) {
    const int64_t columns = plan.width / kWidth;
    memory_.reset(new Line[ceil_div<int64_t>(columns * (2 * pitch_ + 2 * tap_pitch_ + 1) * sizeof(V), sizeof(Line))]);
    window_ = reinterpret_cast<V*>(memory_.get());
    companion_ = window_ + columns * pitch_;
    taps_ = companion_ + columns * pitch_;
    sums_ = taps_ + columns * tap_pitch_;
    bias_ = sums_ + columns * tap_pitch_;
  }

  void run(int64_t item) {
    const int64_t channel = item % plan_.blocks * plan_.width;
    channels_ = std::min(plan_.width, p_.channels - channel);
    columns_ = ceil_div<int64_t>(channels_, kWidth);
    if (p_.target.data && channel != channel_) spread_parameters(channel);
    channel_ = channel;
    if (p_.gradient.data) std::fill_n(sums_, columns_ * tap_pitch_, V{});
    const int64_t first = item / plan_.blocks * plan_.group, last = std::min(first + plan_.group, plan_.segments);
    for (int64_t segment = first; segment < last; ++segment) {
      run_segment(segment / plan_.row_segments, segment % plan_.row_segments * plan_.span);
    }
    if (p_.gradient.data) write_partials(static_cast<double*>(p_.workspace) + item * plan_.block_heads * p_.taps);
  }

 private:
  struct alignas(64) Line {
    char bytes[64];
  };

  // Gives each lane its head's taps and its channel's bias.
  void spread_parameters(int64_t channel) {
    const int64_t per_head = p_.head_channels();
    for (int64_t column = 0; column < columns_; ++column) {
      V* taps = taps_ + column * tap_pitch_;
      const int64_t first = channel + column * kWidth, last = std::min(first + kWidth, p_.channels);
      int64_t head = first / per_head;
      for (int64_t k = 0; k < p_.taps; ++k) taps[k] = broadcast(read<T>(p_.weight, p_.tap_index(head, k)));
      for (int64_t c = (head + 1) * per_head; c < last; ++c) {
        head = c / per_head;
        for (int64_t k = 0; k < p_.taps; ++k) taps[k][c - first] = read<T>(p_.weight, p_.tap_index(head, k));
      }
      bias_[column] = V{};
      for (int64_t c = first; p_.bias.data && c < last; ++c) bias_[column][c - first] = read<T>(p_.bias, c);
    }
  }

  void run_segment(int64_t b, int64_t start) {
    const int64_t length = p_.length(b), frames = std::min(plan_.span, p_.target_frames - start);
    const int64_t live = std::clamp<int64_t>(length - start, 0, frames);
    // Window position i is frame origin + i. Only [low, high) is real, and the loops stray at most kSums from that.
    const int64_t origin = start - p_.padding;
    const int64_t low = std::max<int64_t>(-origin, 0), high = std::min(length - origin, live + p_.taps - 1);
    if (live > 0) {
      transfer<false>(Patch<T>(p_.source, b, channel_, origin + low, channels_, high - low), window_ + low, pitch_);
      if (p_.gradient.data)
        transfer<false>(Patch<T>(p_.companion, b, channel_, start, channels_, live), companion_, pitch_);
    }
    for (int64_t column = 0; column < columns_; ++column) {
      V* window = window_ + column * pitch_;
      if (live > 0) {
        for (int i = 0; i < kSums; ++i) window[high + i] = V{};
        for (int i = 1; i <= kSums; ++i) {
          if (i <= low) window[low - i] = V{};
        }
        if (p_.gradient.data)
          add_gradient(window, companion_ + column * pitch_, sums_ + column * tap_pitch_, live, low, high);
        if (p_.target.data) filter(window, taps_ + column * tap_pitch_, bias_[column], live, low, high);
      }
      if (p_.target.data) std::fill(window + live, window + frames, V{});
    }
    if (p_.target.data) transfer<true>(Patch<T>(p_.target, b, channel_, start, channels_, frames), window_, pitch_);
  }

  // Frame t's result replaces window[t], which later frames do not read.
  void filter(V* window, const V* taps, V bias, int64_t frames, int64_t low, int64_t high) const {
    const int64_t count = p_.taps;
    for (int64_t t = 0; t < frames; t += kSums) {
      V sums[kSums];
      for (V& sum : sums) sum = bias;
      correlate(sums, window + t, taps, std::max<int64_t>(low - t - kSums + 1, 0), std::min(count, high - t));
#pragma GCC unroll 8
      for (int i = 0; i < kSums; ++i) window[t + i] = sums[i];
    }
  }

  void add_gradient(const V* window, const V* companion, V* totals, int64_t frames, int64_t low, int64_t high) const {
    constexpr int64_t kRun = 128;  // Short runs keep the rounding of long sums small.
    for (int64_t k = std::max<int64_t>(low - frames + 1, 0); k < std::min(p_.taps, high); k += kSums) {
      const int64_t last = std::min(frames, high - k);
      for (int64_t t = std::max<int64_t>(low - k - kSums + 1, 0); t < last; t += kRun) {
        V sums[kSums] = {};
        correlate(sums, window + k, companion, t, std::min(t + kRun, last));
#pragma GCC unroll 8
        for (int i = 0; i < kSums; ++i) totals[k + i] += sums[i];
      }
    }
  }

  // Sums each head's lanes into one row of `partials`.
  void write_partials(double* partials) const {
    const int64_t per_head = p_.head_channels();
    std::fill_n(partials, plan_.block_heads * p_.taps, 0.0);
    for (int64_t c = 0, left = per_head - channel_ % per_head; c < channels_;) {
      const V* sums = sums_ + c / kWidth * tap_pitch_;
      const int64_t step = c % kWidth == 0 && left >= kWidth ? kWidth : 1;
      for (int64_t k = 0; k < p_.taps; ++k) partials[k] += step == 1 ? sums[k][c % kWidth] : sum_lanes(sums[k]);
      c += step;
      if ((left -= step) == 0) partials += p_.taps, left = per_head;
    }
  }

  const Problem& p_;
  const Plan& plan_;
  const int64_t pitch_, tap_pitch_;
  int64_t channel_ = -1, channels_ = 0, columns_ = 0;
  std::unique_ptr<Line[]> memory_;
  V *window_, *companion_, *taps_, *sums_, *bias_;
};

// The second pass: adds the items' partial sums in a fixed order.
template <typename T>
void reduce_partials(const Problem& p, const Plan& plan) {
  using S = Accumulator<T>;
  std::vector<double> totals(p.heads * p.taps);
  for (int64_t item = 0; item < plan.groups * plan.blocks; ++item) {
    const double* partials = static_cast<double*>(p.workspace) + item * plan.block_heads * p.taps;
    const int64_t head = item % plan.blocks * plan.width / p.head_channels();
    const int64_t count = std::min(plan.block_heads, p.heads - head) * p.taps;
    for (int64_t i = 0; i < count; ++i) totals[head * p.taps + i] += partials[i];
  }
  for (int64_t head = 0; head < p.heads; ++head) {
    for (int64_t k = 0; k < p.taps; ++k) {
      const S total = static_cast<S>(totals[head * p.taps + k]);
      if (p.gradient.wide) {
        static_cast<S*>(p.gradient.data)[p.tap_index(head, k)] = total;
      } else {
        static_cast<T*>(p.gradient.data)[p.tap_index(head, k)] = narrow<T>(total);
      }
    }
  }
}

}  // namespace

size_t workspace_bytes(const Problem& problem, const Context&) {
  const Plan plan(problem);
  return plan.groups * plan.blocks * plan.block_heads * problem.taps * sizeof(double);
}

void run(const Problem& p, const Context& context) {
  const Plan plan(p);
  const int64_t items = plan.groups * plan.blocks;
  // Waking a thread costs about as much as this many elements.
  const int64_t worthwhile = 1 + p.batch * p.channels * p.frames / 32768;
  const int threads = static_cast<int>(std::min<int64_t>({context.threads, items, worthwhile}));
  switch_dtype(p.dtype, [&](auto tag) {
    using T = decltype(tag);
    std::vector<Worker<T>> workers;
    workers.reserve(threads);
    for (int i = 0; i < threads; ++i) workers.emplace_back(p, plan);
    parallel_for(items, threads, [&](int64_t item, int worker) { workers[worker].run(item); });
    if (p.gradient.data) reduce_partials<T>(p, plan);
  });
}

}  // namespace tw::TW_ISA
