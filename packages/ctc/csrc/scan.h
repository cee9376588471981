// A fast check of the lengths and labels that are on the host. _checks.py finds the words for what fails it.
#pragma once

#include <optional>

#include "problem.h"

namespace tw::ctc {

// Returns the most labels that a row can have, or nothing if a value is bad. Of the sizes it needs only the input's
// shape.
inline std::optional<int64_t> scan(const Batch& batch) {
  const Sizes& sizes = batch.sizes;
  const auto exceeds = [](int64_t value, int64_t limit) { return value < 0 || value > limit; };
  if (batch.input_lengths.on_host) {
    for (int64_t n = 0; n < sizes.rows; ++n) {
      if (exceeds(batch.input_lengths[n], sizes.frames)) return {};
    }
  }
  if (!batch.target_lengths.on_host) return batch.target_width;
  int64_t longest = 0, before = 0;
  for (int64_t n = 0; n < sizes.rows; ++n) {
    const int64_t labels = batch.target_lengths[n];
    if (exceeds(labels, batch.target_width - (batch.concatenated() ? before : 0))) return {};
    if (batch.targets.on_host) {
      const int64_t first = batch.first_target(n, before);
      for (int64_t j = 0; j < labels; ++j) {
        if (exceeds(batch.targets.at(first + j * batch.targets.stride), sizes.classes - 1)) return {};
      }
    }
    longest = std::max(longest, labels);
    before += labels;
  }
  if (batch.concatenated() && before != batch.target_width) return {};
  return longest;
}

}  // namespace tw::ctc
