// Laying out and checking a row on the device, since Python cannot read lengths and labels there without waiting.
#pragma once

#include "cuda/collective.cuh"
#include "number.h"

namespace tw::cuda {

// Called by a whole block. The outcome is kUndefined for bad lengths or labels, kImpossible if the labels do not fit
// the frames, and otherwise kFinite. Only then may the row's offsets be used.
TW_INLINE Row inspect_row(const Batch& batch, int64_t n, bool blank_is_bad) {
  const Sizes& sizes = batch.sizes;
  const auto fits = [&](int64_t length) { return length >= 0 && length <= batch.target_width; };
  const int64_t frames = batch.input_lengths[n], labels = batch.target_lengths[n];
  bool bad = frames < 0 || frames > sizes.frames || !fits(labels);
  int64_t before = 0;
  if (batch.concatenated()) {  // One wrong length shifts the later rows, and there is no telling which it is.
    int64_t total = 0;
    for (int64_t i = threadIdx.x; i < sizes.rows; i += blockDim.x) {
      const int64_t length = batch.target_lengths[i], counted = fits(length) ? length : batch.target_width + 1;
      total += counted;
      before += i < n ? counted : 0;
    }
    before = reduce_block(before, Sum{});
    bad |= reduce_block(total, Sum{}) != batch.target_width;
  }

  Row row{};
  row.frames = static_cast<int>(frames < 0 || frames > sizes.frames ? sizes.frames : frames);
  row.outcome = Outcome::kUndefined;
  if (bad) return row;
  place(row, batch, n, before);
  int64_t repeats = 0;
  for (int64_t j = threadIdx.x; j < labels; j += blockDim.x) {
    const int64_t label = label_of(batch, row, j);
    bad |= label < 0 || label >= sizes.classes || (blank_is_bad && label == batch.blank);
    repeats += j > 0 && label == label_of(batch, row, j - 1);
  }
  if (__syncthreads_or(bad)) return row;
  const bool possible = labels + reduce_block(repeats, Sum{}) <= frames;
  row.labels = possible ? static_cast<int>(labels) : 0;
  row.outcome = possible ? Outcome::kFinite : Outcome::kImpossible;
  return row;
}

}  // namespace tw::cuda
