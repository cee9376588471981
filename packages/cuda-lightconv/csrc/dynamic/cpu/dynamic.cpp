// Dynamic convolution. An item is a span of frames of one head, which it takes a tile of channels at a time.
#include <vector>

#include "common/cpu/parallel.h"
#include "dynamic/cpu/matrix.h"
#include "dynamic/cpu/products.h"
#include "dynamic/problem.h"

namespace tw::TW_ISA {
namespace dynamic {
namespace {

constexpr int64_t kSpan = 64;

// One thread's tiles.
template <typename T, int Vectors>
class Worker {
 public:
  using S = Accumulator<T>;

  Worker(const Dynamic& call, int64_t span, bool streams)
      : call_(call),
        p_(call.filter),
        span_(span),
        streams_(streams),
        pitch_(round_up<int64_t>(std::min(span + (p_.reversed ? p_.taps : 0), p_.frames), 32) + 3 * kBorder),
        source_((span + p_.taps + 4) * kWidth),
        second_input_(has_gradient() ? source_.size() : 0),
        results_(span * kWidth),
        taps_(p_.taps * pitch_ + kBorder),
        totals_(has_gradient() ? (p_.taps + 4) * pitch_ : 0) {}

  void run(int64_t row, int64_t start, int64_t head) {
    row_ = row, head_ = head, start_ = start, length_ = p_.length(row);
    frames_ = std::min(span_, p_.frames - start), live_ = std::clamp<int64_t>(length_ - start, 0, frames_);
    if (live_ > 0) load_taps();
    std::fill(totals_.begin(), totals_.end(), S{});
    for (int64_t c = head * p_.head_channels(), end = c + p_.head_channels(); c < end; c += kWidth) {
      const int64_t width = std::min(kWidth, end - c);
      if (live_ > 0) load_lines(source_, p_.source, c, width, start - p_.padding);
      if (p_.target.data) filter(c, width);
      if (live_ > 0 && has_gradient()) add_products(c, width);
    }
    if (has_gradient()) store_gradient();
    if (streams_) finish_streams();
  }

 private:
  static constexpr int64_t kWidth = Vectors * kLanes<S>, kBorder = 16;
  using Buffer = std::vector<S, xsimd::aligned_allocator<S, kCacheLine>>;

  bool has_gradient() const { return call_.gradient.values.data; }
  S* taps_of(int64_t frame) { return taps_.data() + kBorder + (frame - first_tap_frame_); }

  // Calls `use` with a head's taps from `frame` on, by tap and frame.
  template <typename Use>
  void with_taps(const FrameTaps& tensor, int64_t frame, Use use) const {
    const int64_t offset = tensor.offset(row_, frame, head_);
    if (tensor.values.wide)
      return use(Matrix<S>{static_cast<S*>(tensor.values.data) + offset, tensor.tap, tensor.frame});
    use(Matrix<T>{static_cast<T*>(tensor.values.data) + offset, tensor.tap, tensor.frame});
  }

  // For dx, those of every frame in the window. The frames on either side get zeros.
  void load_taps() {
    first_tap_frame_ = p_.reversed ? std::max<int64_t>(start_ - p_.padding, 0) : start_;
    const int64_t end = p_.reversed ? std::min(start_ + live_ + p_.taps - 1 - p_.padding, length_) : start_ + live_;
    const int64_t frames = end - first_tap_frame_;
    S* const first = taps_of(first_tap_frame_);
    with_taps(call_.taps, first_tap_frame_,
              [&](auto from) { copy_matrix(Matrix<S>{first, pitch_, 1}, from, p_.taps, frames); });
    if (call_.softmax) apply_softmax(first, pitch_, p_.taps, frames);
    for (int64_t k = 0; k < p_.taps; ++k) first[k * pitch_ - 1] = first[k * pitch_ + frames] = 0;
  }

  // Fills a window with the frames from `first`, and with zeros outside the row and the head.
  void load_lines(Buffer& lines, const View& view, int64_t c, int64_t width, int64_t first) {
    const int64_t count = live_ + p_.taps + 4, low = std::clamp<int64_t>(-first, 0, count);
    const int64_t high = std::clamp<int64_t>(length_ - first, low, count - 5);
    const Matrix<T> from{view.at<T>(row_, c, first + low), view.frame, view.channel};
    std::fill_n(lines.data(), (width < kWidth ? high : low) * kWidth, S{});
    std::fill(lines.data() + high * kWidth, lines.data() + count * kWidth, S{});
    if (width < kWidth || view.channel != 1) {
      return copy_matrix(Matrix<S>{lines.data() + low * kWidth, kWidth, 1}, from, high - low, width);
    }
    for (int64_t t = 0; t < high - low; ++t) {
      for (int i = 0; i < kWidth; i += kLanes<S>) store(&lines[(low + t) * kWidth + i], load(from.at(t, 0) + i));
    }
  }

  // Fetches a frame's next tile of channels. The hardware cannot foresee such strides.
  TW_INLINE void prefetch(const View& view, int64_t c, int64_t t) const {
    const char* const next = reinterpret_cast<const char*>(view.at<T>(row_, c + kWidth, t));
    for (size_t i = 0; i < kWidth * sizeof(T); i += kCacheLine) __builtin_prefetch(next + i, 0, 2);
  }

  // The same for a frame's taps of the next head, where they are contiguous.
  TW_INLINE void prefetch(const FrameTaps& tensor, int64_t t) const {
    const int64_t size = tensor.values.wide ? sizeof(S) : sizeof(T), bytes = tensor.tap == 1 ? p_.taps * size : 0;
    const char* const next = static_cast<const char*>(tensor.values.data) + tensor.offset(row_, t, head_ + 1) * size;
    for (int64_t i = bytes - 1; i >= 0; i -= kCacheLine) __builtin_prefetch(next + i, 0, 2);
  }

  void filter(int64_t c, int64_t width) {
    S bias[kWidth] = {};
    for (int64_t i = 0; p_.bias.data && i < width; ++i) bias[i] = read<T>(p_.bias, c + i);
    const bool is_direct = width == kWidth && p_.target.channel == 1;
    const bool streams =
        streams_ && is_direct &&
        (reinterpret_cast<uintptr_t>(p_.target.at<T>(row_, c, 0)) | p_.target.frame * sizeof(T) | kWidth * sizeof(T)) %
                kCacheLine ==
            0;
    for (int64_t t = 0; t < frames_; t += 2) {
      Vec<S> sums[2][Vectors];
      for (int v = 0; v < Vectors; ++v) sums[0][v] = sums[1][v] = load(bias + v * kLanes<S>);
      if (t < live_) {
        // Only the taps at which either frame meets the row.
        const int64_t first = start_ + t - p_.padding;
        const int64_t low = std::max<int64_t>(-first - 1, 0), high = std::min(length_ - first, p_.taps);
        const S* const taps =
            p_.reversed ? taps_of(first + low) + (p_.taps - 1 - low) * pitch_ : taps_of(start_ + t) + low * pitch_;
        filter_pair(sums, &source_[(t + low) * kWidth], taps, p_.reversed ? 1 - pitch_ : pitch_, high - low);
      }
#pragma GCC unroll 2
      for (int n = 0; n < 2; ++n) {
        if (t + n == frames_) break;
        const int64_t newest = start_ + t + n + p_.taps - 1 - p_.padding;
        prefetch(p_.source, c, newest);
        prefetch(call_.taps, p_.reversed ? newest : start_ + t + n);
        if (is_direct && !streams) prefetch(p_.target, c, start_ + t + n);
        T* const target = p_.target.at<T>(row_, c, start_ + t + n);
        for (int v = 0; v < Vectors; ++v) {
          const Vec<S> sum = t + n < live_ ? sums[n][v] : broadcast(S{});
          const int i = v * kLanes<S>;
          streams     ? stream(target + i, sum)
          : is_direct ? store(target + i, sum)
                      : store(&results_[(t + n) * kWidth + i], sum);
        }
      }
    }
    if (is_direct) return;
    copy_matrix(Matrix<T>{p_.target.at<T>(row_, c, start_), p_.target.frame, p_.target.channel},
                Matrix<S>{results_.data(), kWidth, 1}, frames_, width);
  }

  void add_products(int64_t c, int64_t width) {
    load_lines(second_input_, p_.second_input, c, width, start_ - (p_.taps - 1 - p_.padding));
    for (int64_t t = 0; t < live_; t += kSquareFrames<S>) {
      for (int n = 0; n < kSquareFrames<S>; ++n) {
        prefetch(p_.second_input, c, start_ + t + n + p_.padding);
        prefetch(call_.gradient, start_ + t + n);
      }
      for (int64_t k = 0; k < p_.taps; k += kSquareTaps<S>) {
        add_square<Vectors>(&totals_[k * pitch_ + t], pitch_, &source_[(t + p_.padding) * kWidth],
                            &second_input_[(t + k) * kWidth]);
      }
    }
  }

  void store_gradient() {
    if (call_.softmax && live_ > 0) differentiate_softmax(totals_.data(), taps_of(start_), pitch_, p_.taps, live_);
    for (int64_t k = 0; k < p_.taps; ++k) std::fill_n(&totals_[k * pitch_ + live_], frames_ - live_, S{});
    with_taps(call_.gradient, start_,
              [&](auto to) { copy_matrix(to, Matrix<S>{totals_.data(), pitch_, 1}, p_.taps, frames_); });
  }

  const Dynamic& call_;
  const Problem& p_;
  const int64_t span_;
  const bool streams_;
  const int64_t pitch_;
  Buffer source_, second_input_, results_, taps_, totals_;
  int64_t row_ = 0, head_ = 0, start_ = 0, length_ = 0, first_tap_frame_ = 0;
  int64_t frames_ = 0, live_ = 0;  // In the span, and of those before the row's end.
};

template <typename T, int Vectors>
void run_items(const Dynamic& call, const Context& context) {
  const Problem& p = call.filter;
  const int64_t span = std::min(round_up(p.taps, kSpan), p.frames), spans = ceil_div(p.frames, span);
  const int64_t items = p.batch * spans * p.heads, elements = p.batch * p.frames * p.channels;
  const int threads = worthwhile_threads(context, items, elements);
  const bool streams = prepare_result(p.target.data, elements * sizeof(T));
  std::vector<Worker<T, Vectors>> workers(threads, {call, span, streams});
  // A thread takes neighbouring heads, which share cache lines and pages.
  const int64_t run = std::clamp<int64_t>(items / (8 * threads), 1, p.heads);
  parallel_for(ceil_div(items, run), threads, [&](int64_t index, int worker) {
    for (int64_t item = index * run; item < std::min((index + 1) * run, items); ++item) {
      workers[worker].run(item / p.heads / spans, item / p.heads % spans * span, item % p.heads);
    }
  });
}

}  // namespace
}  // namespace dynamic

void run_dynamic(const Dynamic& call, const Context& context) {
  switch_dtype(call.filter.dtype, [&](auto tag) {
    using T = decltype(tag);
    const bool is_wide = call.filter.head_channels() > 2 * kLanes<Accumulator<T>>;
    is_wide ? dynamic::run_items<T, 4>(call, context) : dynamic::run_items<T, 1>(call, context);
  });
}

}  // namespace tw::TW_ISA
