// A frame's probabilities, four classes at a time in the vectors that every x86-64 and Arm CPU has.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "hash.h"

namespace tw::decoding {

class Softmax {
 public:
  explicit Softmax(size_t classes) : classes_(classes), values_((classes + 3) / 4) {}

  // Returns false if `scores` has a NaN or +inf, or nothing but -inf.
  bool read(const char* scores) {
    values_.back() = Floats{} - INFINITY;
    std::memcpy(values_.data(), scores, classes_ * sizeof(float));
    Floats tops = values_[0], sums{};
    for (const Floats& four : values_) tops = four > tops ? four : tops;
    const float top = std::max({tops[0], tops[1], tops[2], tops[3]});
    for (Floats& four : values_) sums += four = exp(four - top);
    const float scale = 1 / ((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (Floats& four : values_) four *= scale;
    highest_ = scale;
    return !std::isnan(scale);
  }

  float operator[](size_t label) const { return reinterpret_cast<const float*>(values_.data())[label]; }
  float highest() const { return highest_; }

  // Calls `visit` with each class whose probability is over `floor`, in order.
  template <typename Visit>
  void each_over(float floor, Visit visit) const {
    for (size_t i = 0; i < values_.size(); ++i) {
      const Halves over = reinterpret_cast<Halves>(values_[i] > floor);
      if (!(over[0] | over[1])) continue;
      for (size_t lane = 0; lane < 4; ++lane) {
        if (values_[i][lane] > floor) visit(4 * i + lane);
      }
    }
  }

 private:
  using Floats = float __attribute__((vector_size(16)));
  using Bits = uint32_t __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));

  // For x <= 0, or NaN. It is 0 under -70, so that no probability is subnormal.
  static Floats exp(Floats x) {
    constexpr float kRounder = 0x1.8p23f, kLeast = -70;
    const auto is_zero = x < kLeast;
    x = is_zero ? Floats{} : x;
    const Floats rounded = x * 1.44269504f + kRounder, n = rounded - kRounder;
    const Floats r = x - n * 0.693359375f + n * 2.12194440e-4f, r2 = r * r;
    const Floats high = (1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720 + r * (1.0f / 5040));
    const Floats series = 1.0f + (r + r2 * ((0.5f + r * (1.0f / 6)) + r2 * high));
    const Floats power = reinterpret_cast<Floats>((reinterpret_cast<Bits>(rounded) + 127) << 23);
    return is_zero ? Floats{} : series * power;
  }

  size_t classes_;
  std::vector<Floats> values_;
  float highest_ = 0;
};

}  // namespace tw::decoding
