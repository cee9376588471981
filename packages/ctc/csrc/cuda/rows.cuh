// Laying out and checking a row on the device, since Python cannot read lengths and labels there without waiting.
#pragma once

#include "common/cuda/collective.cuh"
#include "number.h"

namespace tw::cuda {

// Consecutive rows, a block for each. Their lengths that are on the host travel with the launch as an argument, which
// costs less than a copy to the device and can be captured in a graph.
struct Group {
  static constexpr int kRows = 256;

  int64_t first_row;
  int64_t labels_before[kRows + 1];
  int frames[kRows];

  TW_INLINE int64_t row() const { return first_row + blockIdx.x; }
};

// Calls `use(group, its number of rows)` until all rows are covered. Lengths on the host must have been checked.
template <typename Use>
void for_each_group(const Batch& batch, Use use) {
  const bool has_frames = batch.input_lengths.on_host, has_labels = batch.target_lengths.on_host;
  Group group{};
  if (!has_frames && !has_labels) return use(group, static_cast<unsigned>(batch.sizes.rows));
  for (; group.first_row < batch.sizes.rows; group.first_row += Group::kRows) {
    const int64_t count = std::min<int64_t>(batch.sizes.rows - group.first_row, Group::kRows);
    group.labels_before[0] = group.labels_before[Group::kRows];
    for (int64_t i = 0, n = group.first_row; i < count; ++i, ++n) {
      if (has_frames) group.frames[i] = static_cast<int>(batch.input_lengths[n]);
      if (has_labels) group.labels_before[i + 1] = group.labels_before[i] + batch.target_lengths[n];
    }
    use(group, static_cast<unsigned>(count));
  }
}

// Called by a whole block. The outcome is kUndefined for bad lengths or labels, kImpossible if the labels do not fit
// the frames, and otherwise kFinite. Only then may the row's offsets be used.
TW_INLINE Row inspect_row(const Batch& batch, const Group& group, bool blank_is_bad) {
  const Sizes& sizes = batch.sizes;
  const auto fits = [&](int64_t length) { return length >= 0 && length <= batch.target_width; };
  const int64_t n = group.row();
  const bool has_labels = batch.target_lengths.on_host;
  int64_t before = has_labels ? group.labels_before[blockIdx.x] : 0;
  const int64_t labels = has_labels ? group.labels_before[blockIdx.x + 1] - before : batch.target_lengths[n];
  const int64_t frames = batch.input_lengths.on_host ? group.frames[blockIdx.x] : batch.input_lengths[n];
  bool bad = frames < 0 || frames > sizes.frames || !fits(labels);
  if (batch.concatenated() && !has_labels) {
    // One wrong length shifts the later rows, and there is no telling which it is.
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
