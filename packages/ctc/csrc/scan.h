// Check the lengths and labels that are on the host. check_values in _checks.py says the same for the fallback.
#pragma once

#include <stdexcept>
#include <string>

#include "problem.h"

namespace tw::ctc {

// Raises RuntimeError, as torch does, with `demand`, the row and its value.
[[noreturn]] inline void refuse_row(const std::string& demand, int64_t row, const std::string& value) {
  throw std::runtime_error(demand + ", but row " + std::to_string(row) + " has " + value);
}

inline void check_length(const char* name, int64_t row, int64_t length, int64_t limit, const char* meaning_of_limit) {
  if (length < 0) refuse_row(std::string(name) + " must be at least 0", row, std::to_string(length));
  if (length > limit) {
    refuse_row(std::string(name) + " must be at most " + std::to_string(limit) + ", " + meaning_of_limit, row,
               std::to_string(length));
  }
}

// Returns the longest of the target lengths.
inline int64_t scan_target_lengths(const Batch& batch) {
  const int64_t limit = batch.concatenated() ? INT64_MAX / batch.sizes.rows : batch.target_width;
  const char* meaning =
      batch.concatenated() ? "so that the sum of target_lengths has 64 bits" : "the size of targets at dimension 1";
  int64_t longest = 0, total = 0;
  for (int64_t n = 0; n < batch.sizes.rows; ++n) {
    const int64_t labels = batch.target_lengths[n];
    check_length("target_lengths", n, labels, limit, meaning);
    longest = std::max(longest, labels);
    total += labels;
  }
  if (batch.concatenated() && total != batch.target_width) {
    throw std::runtime_error("concatenated targets must have size " + std::to_string(total) +
                             ", the sum of target_lengths, at dimension 0, not " + std::to_string(batch.target_width));
  }
  return longest;
}

inline void scan_labels(const Batch& batch) {
  int64_t before = 0;
  for (int64_t n = 0; n < batch.sizes.rows; ++n) {
    const int64_t labels = batch.target_lengths[n], first = batch.first_target(n, before);
    for (int64_t j = 0; j < labels; ++j) {
      const int64_t label = batch.targets.at(first + j * batch.targets.stride);
      if (label >= 0 && label < batch.sizes.classes) continue;
      refuse_row("targets must hold class indices in [0, " + std::to_string(batch.sizes.classes) + ")", n,
                 std::to_string(label) + " at position " + std::to_string(j));
    }
    before += labels;
  }
}

// Returns the most labels that a row can have, and throws at the first bad value. Of the sizes, it needs only those of
// the scores.
inline int64_t scan(const Batch& batch) {
  if (batch.input_lengths.on_host) {
    for (int64_t n = 0; n < batch.sizes.rows; ++n) {
      check_length("input_lengths", n, batch.input_lengths[n], batch.sizes.frames, "the number of frames in log_probs");
    }
  }
  if (!batch.target_lengths.on_host) return batch.target_width;
  const int64_t longest = scan_target_lengths(batch);
  if (batch.targets.on_host) scan_labels(batch);
  return longest;
}

}  // namespace tw::ctc
