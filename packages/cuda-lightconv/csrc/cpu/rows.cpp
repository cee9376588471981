// The CPU kernel for short filters over contiguous frames, where memory is the limit. A vector's lanes are frames, and
// one loop reads, multiplies and writes, so that the traffic never pauses.
#include "cpu/activation.h"
#include "cpu/call.h"
#include "cpu/kernels.h"

namespace tw::TW_ISA {
namespace {

// Writes a piece's activations. Only `live` of its frames are within the row's length.
template <typename S>
__attribute__((noinline)) void activate_piece(Activation activation, const S* sums, const S* second_input, S* target,
                                              int frames, int live) {
  const auto result = [&](int t, auto fetch) TW_INLINE_LAMBDA {
    return activate(activation, fetch(sums + t), second_input ? fetch(second_input + t) : Vec<S>{});
  };
  int t = 0;
  for (; t + kLanes<S> <= live; t += kLanes<S>) store(target + t, result(t, [](const S* data) { return load(data); }));
  if (t < live) {
    S values[kLanes<S>];
    store(values, result(t, [&](const S* data) { return load_lanes(data, 0, live - t); }));
    std::copy_n(values, live - t, target + t);
  }
  std::fill(target + live, target + frames, S{});
}

// One item's work.
template <typename S, int Taps>
class RowKernel {
  using V = Vec<S>;
  static constexpr int kWidth = kLanes<S>, kSpan = RowPlan::span;
  static constexpr int kAhead = 4096 / sizeof(S);  // The hardware does not prefetch across pages.
  // Vectors computed before any is written. A load waits for a recent store with the same offset in its page, and large
  // tensors tend to start at the same offset.
  static constexpr int kBatch = 4;

 public:
  static void run(const Problem& p, const RowPlan& plan, bool streams, int64_t item) {
    const int64_t head = item % p.heads, first = item / p.heads * plan.group, line = first / plan.row_pieces;
    RowKernel kernel(p, head, streams && p.frames % kWidth == 0 && p.activation == Activation::kNone);
    int64_t row = line / plan.width, c = line % plan.width, start = first % plan.row_pieces * kSpan;
    for (int64_t left = std::min(plan.group, plan.pieces - first); left > 0; --left) {
      kernel.run_piece(row, head * plan.width + c, start);
      if ((start += kSpan) < p.frames) continue;
      start = 0;
      if (++c == plan.width) c = 0, ++row;
    }
    double* const partials = static_cast<double*>(p.workspace) + item * Taps;
    for (int k = 0; p.gradient.data && k < Taps; ++k) partials[k] = sum_lanes(kernel.totals_[k]);
    if (streams) finish_streams();
  }

 private:
  // Counted from the piece's start, the target has `frames`, and the inputs are real in [low, high).
  struct Piece {
    const S *window, *second_input;  // window[t + k] is what tap k meets at frame t.
    S* target;
    S bias;
    int frames, low, high;
  };

  RowKernel(const Problem& p, int64_t head, bool streams) : p_(p), padding_(p.padding), streams_(streams) {
    for (int k = 0; p.target.data && k < Taps; ++k) taps_[k] = broadcast(read<S>(p.weight, p.tap_index(head, k)));
  }

  void run_piece(int64_t row, int64_t channel, int64_t start) {
    const int frames = static_cast<int>(std::min<int64_t>(kSpan, p_.frames - start));
    // A view that repeats one value, as the gradient of a sum does, is written out.
    const auto contiguous = [&](const View& view, S* spare) -> const S* {
      if (!view.data) return nullptr;
      if (view.frame == 1) return view.at<S>(row, channel, start);
      std::fill_n(spare, frames + 2 * Taps, *view.at<S>(row, channel, start));
      return spare + Taps;
    };
    S* const target = p_.target.data ? p_.target.at<S>(row, channel, start) : nullptr;
    const bool activates = p_.activation != Activation::kNone;
    const Piece piece{contiguous(p_.source, spares_[0]) - padding_,
                      contiguous(p_.second_input, spares_[1]),
                      activates ? before_activation_ : target,
                      p_.bias.data ? read<S>(p_.bias, channel) : 0,
                      frames,
                      start ? -Taps : 0,
                      static_cast<int>(std::clamp<int64_t>(p_.length(row) - start, 0, kSpan + Taps))};
    if (p_.gradient.data) return target ? run_piece<true, true>(piece) : run_piece<false, true>(piece);
    run_piece<true, false>(piece);
    if (activates)
      activate_piece(p_.activation, piece.target, piece.second_input, target, frames, std::min(frames, piece.high));
  }

  template <bool Filters, bool Adds>
  TW_INLINE void run_piece(const Piece piece) {
    const bool streams = streams_;
    const V bias = broadcast(piece.bias);
    V taps[Taps], sums[Taps] = {};
    std::copy_n(taps_, Taps, taps);
    const auto convolve = [&](int64_t t, auto fetch) TW_INLINE_LAMBDA {
      const V factor = Adds ? fetch(piece.second_input + t, 0) : V{};
      V result = bias;
#pragma GCC unroll 8
      for (int k = 0; k < Taps; ++k) {
        V value = fetch(piece.window + t + k, k - padding_);
        keep_in_register(value);
        if (Filters) result = fma(taps[k], value, result);
        if (Adds) sums[k] = fma(factor, value, sums[k]);
      }
      return result;
    };
    const auto write = [&](int64_t t, V result) {
      if (Filters) streams ? stream(piece.target + t, result) : store(piece.target + t, result);
    };

    const int64_t last_inner = std::min(piece.frames, piece.high - (Taps - 1 - padding_)) - kWidth;
    for (int64_t t = 0; t < piece.frames; t += kWidth) {
      if (t - padding_ >= piece.low) {
        const auto whole = [](const S* data, int) { return load(data); };
        for (; t + (kBatch - 1) * kWidth <= last_inner; t += kBatch * kWidth) {
          V results[kBatch];
#pragma GCC unroll 8
          for (int i = 0; i < kBatch; ++i) {
            if (i * kVectorBytes % 64 == 0) {
              __builtin_prefetch(piece.window + t + i * kWidth + kAhead);
              if (Adds) __builtin_prefetch(piece.second_input + t + i * kWidth + kAhead);
            }
            results[i] = convolve(t + i * kWidth, whole);
          }
#pragma GCC unroll 8
          for (int i = 0; i < kBatch; ++i) write(t + i * kWidth, results[i]);
        }
        for (; t <= last_inner; t += kWidth) write(t, convolve(t, whole));
        if (t >= piece.frames) break;
      }
      // A vector at either end of the row, or past its length.
      const int low = piece.low - t, high = piece.high - t;
      V result{};
      if (high > 0) result = convolve(t, [&](const S* data, int i) { return load_lanes(data, low - i, high - i); });
      if (!Filters) continue;
      if (high >= kWidth) {
        write(t, result);
        continue;
      }
      S values[kWidth];
      store(values, result);
      if (t + kWidth <= piece.frames) {
        write(t, load_lanes(values, 0, high));
      } else {
        for (int i = 0; i < kWidth && t + i < piece.frames; ++i) piece.target[t + i] = i < high ? values[i] : 0;
      }
    }
#pragma GCC unroll 8
    for (int k = 0; k < (Adds ? Taps : 0); ++k) totals_[k] += sums[k];
  }

  const Problem& p_;
  const int padding_;
  const bool streams_;
  V taps_[Taps] = {}, totals_[Taps] = {};
  alignas(kCacheLine) S before_activation_[kSpan];
  S spares_[2][kSpan + 2 * Taps];
};

// The function that runs one item.
template <typename S, int Taps = RowPlan::kMostTaps>
auto row_kernel(int64_t taps) {
  if constexpr (Taps > 1) {
    if (taps < Taps) return row_kernel<S, Taps - 1>(taps);
  }
  return &RowKernel<S, Taps>::run;
}

}  // namespace

bool rows_suit(const Problem& p) {
  return RowPlan::suits_shape(p) && p.source.frame <= 1 && (!p.second_input.data || p.second_input.frame <= 1);
}

void run_rows(const Problem& p, const RowPlan& plan, int threads, bool streams) {
  const auto kernel = p.dtype == DType::kFloat32 ? row_kernel<float>(p.taps) : row_kernel<double>(p.taps);
  parallel_for(plan.items(), threads, [&](int64_t item, int) { kernel(p, plan, streams, item); });
}

}  // namespace tw::TW_ISA
