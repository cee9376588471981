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

// The vectors of pairs that some path visits at frame `t`.
struct Band {
  int first, last;

  Band(const ctc::Row& row, int t, unsigned lanes)
      : first(std::max(row.labels - row.frames + t, 0) / lanes), last(std::min(row.labels, t) / lanes) {}
};

// Threads only pay for themselves beyond some tens of microseconds of work.
inline int useful_threads(const Context& context, int64_t elements) { return elements < 16384 ? 1 : context.threads; }

}  // namespace tw::TW_ISA
