// Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998), as Heafield and others (2013) state it.
#pragma once

#include <cmath>

#include "ngram_counts.h"

namespace tw::decoding {

// What an n-gram's adjusted count loses to the order below.
struct Discounts {
  std::array<double, 4> amounts;  // For the counts 0, 1, 2, and 3 or more.
  bool are_fixed;                 // Whether the counts gave no estimate.
};

Discounts estimate_discounts(const CountedOrder& order);

// Gives the n-grams of order `n` their last words and probabilities. The order below must have its own.
// Returns the back-off weight of each n-gram of that order.
LargeVector<float> interpolate(std::vector<CountedOrder>& orders, size_t n, const Discounts& discounts);

// ARPA files say -99 for no probability.
inline float as_log10(float probability) { return std::clamp(std::log(probability) * 0.4342944819f, -99.0f, 0.0f); }

}  // namespace tw::decoding
