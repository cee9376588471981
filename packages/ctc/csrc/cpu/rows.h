// Laying out the rows of a batch whose lengths and labels Python has checked.
#pragma once

#include "problem.h"

namespace tw::TW_ISA {

inline void place_rows(const ctc::Batch& batch, ctc::Row* rows) {
  int64_t labels_before = 0;
  for (int64_t n = 0; n < batch.sizes.rows; ++n) {
    ctc::Row& row = rows[n] = {};
    row.frames = static_cast<int>(batch.input_lengths[n]);
    row.labels = static_cast<int>(batch.target_lengths[n]);
    place(row, batch, n, labels_before);
    labels_before += row.labels;
  }
}

// A range of vectors of pairs.
struct Band {
  int first, last;

  int size() const { return last + 1 - first; }
};

// Those that some path visits at frame `t`.
inline Band band_at(const ctc::Row& row, int t, int lanes) {
  return {std::max(row.labels - row.frames + t, 0) / lanes, std::min(row.labels, t) / lanes};
}

// Threads only pay for themselves beyond some tens of microseconds of work.
inline int useful_threads(const Context& context, int64_t elements) { return elements < 16384 ? 1 : context.threads; }

}  // namespace tw::TW_ISA
