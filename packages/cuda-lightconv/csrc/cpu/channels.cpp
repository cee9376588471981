// The CPU kernel for contiguous channels. It reads and writes the tensors in place: a few frames at a time, column by
// column, so that each frame is a stream through memory.
#include "cpu/activation.h"
#include "cpu/block.h"
#include "cpu/kernels.h"

namespace tw::TW_ISA {
namespace {

// The most frames that can be worked on together. Each takes a register for its sum, its second input and the window.
constexpr int kMostFrames = kRegisters / 4;

// One thread's share of a call.
template <typename T, int Frames>
class alignas(kCacheLine) ChannelKernel {
  using S = Accumulator<T>;
  using V = Vec<S>;
  static constexpr int kWidth = kLanes<S>;

 public:
  ChannelKernel(const Problem& problem, const Plan& plan, bool streams)
      : p_(problem),
        plan_(plan),
        streams_(streams),
        block_(problem, plan),
        zeros_(plan.width),
        unused_(plan.width),
        window_(Frames + problem.taps - 1) {}

  void run(int64_t item) {
    block_.begin(item);
    const int64_t first = item / plan_.blocks * plan_.group, last = std::min(first + plan_.group, plan_.segments);
    for (int64_t segment = first; segment < last; ++segment) {
      const int64_t b = segment / plan_.row_segments, start = segment % plan_.row_segments * plan_.span;
      for (int64_t t = start; t < std::min(start + plan_.span, p_.frames); t += Frames) run_frames(b, t);
    }
    block_.flush();
    if (streams_) finish_streams();
  }

 private:
  void run_frames(int64_t b, int64_t t) {
    const int64_t length = p_.length(b), live = std::clamp<int64_t>(length - t, 0, Frames), origin = t - p_.padding;
    for (int64_t i = live; p_.target.data && i < std::min<int64_t>(Frames, p_.frames - t); ++i) {
      std::fill_n(p_.target.at<T>(b, block_.first, t + i), block_.channels, T{});
    }
    if (live == 0) return;
    // Frames outside the row are read from zeros, and written to nowhere.
    const auto locate = [&](const View& view, int64_t frame, std::vector<T>& outside) {
      return view.data && frame >= 0 && frame < length ? view.at<T>(b, block_.first, frame) : outside.data();
    };
    for (size_t i = 0; i < window_.size(); ++i) window_[i] = locate(p_.source, origin + i, zeros_);
    for (int i = 0; i < Frames; ++i) {
      second_inputs_[i] = locate(p_.second_input, t + i, zeros_);
      targets_[i] = locate(p_.target, t + i, unused_);
    }
    // The taps that meet a real frame.
    const int64_t first = std::max<int64_t>(1 - origin - live, 0), last = std::min(p_.taps, length - origin);
    if (!p_.gradient.data) {
      run_columns<true, false>(first, last, streams_ && live == Frames);
    } else if (p_.target.data) {
      run_columns<true, true>(first, last, streams_ && live == Frames);
    } else {
      run_columns<false, true>(first, last, false);
    }
    block_.added(1);
  }

  // Asks for a column of the frames that follow `frames`.
  static TW_INLINE void prefetch(const View& view, const T* const* frames, int64_t c) {
    const int64_t ahead = c + Frames * view.frame;
#pragma GCC unroll 8
    for (int i = 0; i < Frames; ++i) __builtin_prefetch(frames[i] + ahead, 0, 2);
  }

  template <bool Filters, bool Adds>
  void run_columns(int64_t first, int64_t last, bool streams) {
    const T* const* const frames = window_.data();
    for (int64_t column = 0, c = 0; c < block_.channels; ++column, c += kWidth) {
      if (c * sizeof(T) % kCacheLine == 0) {
        prefetch(p_.source, frames + p_.taps - 1, c);
        if (p_.second_input.data) prefetch(p_.second_input, second_inputs_, c);
        if (Filters && !streams) prefetch(p_.target, targets_, c);
      }
      const V* const taps = Filters ? block_.taps(column) : nullptr;
      V* const totals = Adds ? block_.sums(column) : nullptr;
      V sums[Frames], factors[Frames], window[Frames];
#pragma GCC unroll 8
      for (int i = 0; i < Frames; ++i) {
        if (Filters) sums[i] = block_.bias(column);
        if (Adds) factors[i] = load(second_inputs_[i] + c);
        if (i + 1 < Frames) window[i] = load(frames[first + i] + c);
      }
      // The window is a ring of registers. Each tap brings in one frame, so any filter reads a frame once.
      for (int64_t k = first; k < last;) {
#pragma GCC unroll 8
        for (int turn = 0; turn < Frames; ++turn) {
          window[(turn + Frames - 1) % Frames] = load(frames[k + Frames - 1] + c);
          V tap = Filters ? taps[k] : V{}, parts[2] = {};
#pragma GCC unroll 8
          for (int i = 0; i < Frames; ++i) {
            if (Filters) sums[i] = fma(tap, window[(turn + i) % Frames], sums[i]);
            if (Adds) parts[i % 2] = fma(factors[i], window[(turn + i) % Frames], parts[i % 2]);
          }
          if (Adds) totals[k] += parts[0] + parts[1];
          if (++k == last) break;
        }
      }
      if (!Filters) continue;
      if (!Adds && p_.activation != Activation::kNone) {
#pragma GCC unroll 8
        for (int i = 0; i < Frames; ++i) sums[i] = activate(p_.activation, sums[i], load(second_inputs_[i] + c));
      }
#pragma GCC unroll 8
      for (int i = 0; i < Frames; ++i) streams ? stream(targets_[i] + c, sums[i]) : store(targets_[i] + c, sums[i]);
    }
  }

  const Problem& p_;
  const Plan& plan_;
  const bool streams_;
  Block<T> block_;
  std::vector<T> zeros_, unused_;
  std::vector<const T*> window_;  // window_[i + k] is the frame that tap k meets at frame i.
  const T* second_inputs_[Frames];
  T* targets_[Frames];
};

}  // namespace

bool channels_suit(const Problem& p) {
  const auto is_dense = [](const View& view) { return !view.data || view.channel == 1; };
  // A frame comes from the L2 cache once for each kMostFrames taps. With few registers, tiles soon cost less.
  const bool pays = p.frames >= kMostFrames && (kMostFrames >= 8 || p.taps <= 9);
  return pays && !p.frames_inner && p.channels % kLanes<float> == 0 && is_dense(p.source) && is_dense(p.second_input);
}

void run_channels(const Problem& p, const Plan& plan, int threads, bool streams) {
  switch_dtype(p.dtype, [&](auto tag) {
    using T = decltype(tag);
    // A short filter waits for memory, which serves few streams better than many.
    if (p.taps <= 4) return run_items<ChannelKernel<T, 4>>(p, plan, threads, streams);
    run_items<ChannelKernel<T, kMostFrames>>(p, plan, threads, streams);
  });
}

}  // namespace tw::TW_ISA
