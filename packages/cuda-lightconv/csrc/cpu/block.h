// A block of channels, for the kernels whose lanes are channels: each lane's taps, bias and weight gradient.
#pragma once

#include <vector>

#include "cpu/call.h"
#include "cpu/plan.h"

namespace tw::TW_ISA {

// A column is one vector of neighbouring channels.
template <typename T>
class Block {
  using S = Accumulator<T>;
  using V = Vec<S>;
  static constexpr int kWidth = kLanes<S>;

 public:
  static constexpr int64_t kRun = 128;  // The most terms in a sum of type S. Sums of those go on in double.

  Block(const Problem& problem, const Plan& plan) : p_(problem), plan_(plan), pitch_(problem.taps + kSums) {
    while (sharing_ < 3 && (p_.head_channels() | plan.width) % (2 * kWidth << sharing_) == 0) ++sharing_;
    const int64_t columns = plan.width / kWidth;
    if (p_.target.data) taps_.resize((columns >> sharing_) * pitch_), bias_.resize(columns);
    if (p_.gradient.data) sums_.resize((columns >> sharing_) * pitch_);
  }

  void begin(int64_t item) {
    const int64_t channel = item % plan_.blocks * plan_.width;
    if (channel != first) enter(channel);
    if (!p_.gradient.data) return;
    partials_ = static_cast<double*>(p_.workspace) + item * plan_.block_heads * p_.taps;
    std::fill_n(partials_, plan_.block_heads * p_.taps, 0.0);
  }

  // Each column has added this many terms to its `sums`.
  void added(int64_t terms) {
    if ((terms_ += terms << sharing_) >= kRun) flush();
  }

  // Moves the lanes' sums to their heads' rows of the item's partial sums. An item must end with this.
  void flush() {
    if (!p_.gradient.data || terms_ == 0) return;
    const int64_t per_head = p_.head_channels(), per_slot = kWidth << sharing_, taps = p_.taps;
    double* partials = partials_;
    for (int64_t c = 0, left = per_head - first % per_head; c < channels;) {
      const V* const own = sums(c / kWidth);
      const int64_t step = c % kWidth == 0 && left >= per_slot ? per_slot : 1;
      if (step == 1) {
        for (int64_t k = 0; k < taps; ++k) partials[k] += reinterpret_cast<const S*>(own + k)[c % kWidth];
      } else {
        for (int64_t k = 0; k < taps; ++k) partials[k] += sum_lanes(own[k]);
      }
      c += step;
      if ((left -= step) == 0) partials += taps, left = per_head;
    }
    std::fill(sums_.begin(), sums_.end(), V{});
    terms_ = 0;
  }

  const V* taps(int64_t column) const { return &taps_[(column >> sharing_) * pitch_]; }
  V bias(int64_t column) const { return bias_[column]; }
  V* sums(int64_t column) { return &sums_[(column >> sharing_) * pitch_]; }  // With room for kSums more than the taps.

  int64_t first = -1, channels = 0;

 private:
  void enter(int64_t channel) {
    const int64_t per_head = p_.head_channels(), end = std::min(channel + plan_.width, p_.channels), count = p_.taps;
    first = channel;
    channels = end - channel;
    if (!p_.target.data) return;
    V* taps = taps_.data();
    for (int64_t start = channel; start < end; start += kWidth << sharing_, taps += pitch_) {
      int64_t head = start / per_head;
      for (int64_t k = 0; k < count; ++k) taps[k] = broadcast(read<T>(p_.weight, p_.tap_index(head, k)));
      while (++head * per_head < std::min(start + kWidth, end)) {
        const auto later = lane_indices<S>() >= static_cast<S>(head * per_head - start);
        for (int64_t k = 0; k < count; ++k) {
          taps[k] = where(later, broadcast(read<T>(p_.weight, p_.tap_index(head, k))), taps[k]);
        }
      }
    }
    for (int64_t c = 0; p_.bias.data && c < channels; ++c) {
      reinterpret_cast<S*>(bias_.data())[c] = read<T>(p_.bias, channel + c);
    }
  }

  const Problem& p_;
  const Plan& plan_;
  const int64_t pitch_;
  int sharing_ = 0;  // 2^sharing neighbouring columns lie in one head, and share their taps and sums.
  int64_t terms_ = 0;
  double* partials_ = nullptr;
  std::vector<V> taps_, sums_, bias_;
};

}  // namespace tw::TW_ISA
