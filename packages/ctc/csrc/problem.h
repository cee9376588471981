// What Python hands to the kernels, and what the forward pass leaves for the backward pass.
//
// A row with S labels has S + 1 pairs of states: pair j is the blank before label j, and label j. A row's columns are
// the distinct classes that it uses, the blank first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/arena.h"
#include "common/context.h"
#include "common/dtype.h"

namespace tw::ctc {

struct Sizes {
  int64_t frames, rows, classes;
  int64_t longest;  // No row that fits its frames has more labels.
  int64_t pairs;    // Room for the pairs of all rows.
  DType dtype;

  // Room for the columns of all rows.
  TW_HOST_DEVICE int64_t columns() const { return rows * classes < pairs ? rows * classes : pairs; }
  // The size of a loss.
  int64_t real_bytes() const { return dtype == DType::kFloat64 ? 8 : 4; }
};

// A (T, N, C) tensor. Strides count elements.
struct Scores {
  void* data;
  int64_t frame_stride, row_stride, class_stride;

  template <typename T>
  TW_HOST_DEVICE T* frame(int64_t t, int64_t n) const {
    return static_cast<T*>(data) + t * frame_stride + n * row_stride;
  }
};

// An int32 or int64 vector. A GPU's targets are in its own memory, but its lengths may be on the host.
struct Integers {
  const void* data;
  int64_t stride;
  bool is_64, on_host;

  TW_HOST_DEVICE int64_t operator[](int64_t i) const { return at(i * stride); }
  TW_HOST_DEVICE int64_t at(int64_t offset) const {
    return is_64 ? static_cast<const int64_t*>(data)[offset] : static_cast<const int32_t*>(data)[offset];
  }
};

struct Batch {
  Sizes sizes;
  Scores scores;
  Integers targets, input_lengths, target_lengths;
  int64_t target_row_stride;  // Negative if the targets are concatenated.
  int64_t target_width;       // The size of the targets' last dimension.
  int blank;

  TW_HOST_DEVICE bool concatenated() const { return target_row_stride < 0; }
  // The offset of row `n`'s labels. `labels_before` is the sum of the earlier target lengths.
  TW_HOST_DEVICE int64_t first_target(int64_t n, int64_t labels_before) const {
    return concatenated() ? labels_before * targets.stride : n * target_row_stride;
  }
};

enum class Outcome : int {
  kFinite,
  kImpossible,       // Loss +inf, gradient zero.
  kUndefined,        // Loss and gradient NaN.
  kNeedsMoreDigits,  // float32 arithmetic was not enough. Never a final outcome.
};

struct Row {
  int64_t first_target;  // An offset into the targets.
  int64_t first_pair, first_column;
  double loss;
  double weight;  // Of this row's loss in the result.
  int frames, labels, columns;
  Outcome outcome;
};

// Fills in where row `n` lies.
TW_HOST_DEVICE void place(Row& row, const Batch& batch, int64_t n, int64_t labels_before) {
  const Sizes& sizes = batch.sizes;
  row.first_target = batch.first_target(n, labels_before);
  row.first_pair = batch.concatenated() ? labels_before + n : n * (sizes.pairs / sizes.rows);
  row.first_column = sizes.columns() < sizes.pairs ? n * sizes.classes : row.first_pair;
}

TW_HOST_DEVICE int64_t label_of(const Batch& batch, const Row& row, int64_t j) {
  return batch.targets.at(row.first_target + j * batch.targets.stride);
}

// A frame's softmax is exp(x - top) / (1 + rest). Keeping the 1 apart keeps the digits of a confident frame.
template <typename Real>
struct Softmax {
  Real top, rest;
};

// All that the backward pass needs besides the input. binding.cpp also runs the constructor on symbolic sizes, so
// it may only add and multiply them.
struct Saved {
  Row* rows;
  int* classes;  // Of each column.
  char* softmaxes;
  char* gradients;  // Of a row's loss, by frame and column.

  Saved() = default;
  template <typename AnySizes, typename AnyArena>
  Saved(const AnySizes& sizes, bool with_gradients, AnyArena& arena)
      : rows(arena.template take<Row>(sizes.rows)),
        classes(arena.template take<int>(sizes.columns())),
        softmaxes(arena.template take<char>(sizes.rows * sizes.frames * 2 * sizes.real_bytes())),
        gradients(with_gradients ? arena.template take<char>(sizes.columns() * sizes.frames * sizes.real_bytes())
                                 : nullptr) {}

  template <typename Real>
  TW_HOST_DEVICE Softmax<Real>* softmax(const Sizes& sizes, int64_t n) const {
    return reinterpret_cast<Softmax<Real>*>(softmaxes) + n * sizes.frames;
  }
  template <typename Real>
  TW_HOST_DEVICE Real* gradient(const Sizes& sizes, const Row& row, int64_t t) const {
    return reinterpret_cast<Real*>(gradients) + row.first_column * sizes.frames + t * row.columns;
  }
};

// The values of REDUCTIONS in _arguments.py.
enum class Reduction : int { kNone = 0, kMean = 1, kSum = 2 };

struct Forward {
  Batch batch;
  Reduction reduction;
  bool zero_infinity, from_logits, with_gradients;
  Saved saved;
  void* workspace;
  void* loss;

  TW_HOST_DEVICE double weight(int64_t labels) const {
    return reduction == Reduction::kMean ? 1.0 / (static_cast<double>(batch.sizes.rows) * (labels > 1 ? labels : 1))
                                         : 1;
  }
};

struct Backward {
  Sizes sizes;
  Scores scores, gradient;
  bool from_logits;
  Saved saved;
  const void* upstream;
  int64_t upstream_stride;
};

struct Alignment {
  Batch batch;
  void* workspace;
  int64_t* labels;  // (N, T)
  void* scores;     // (N, T), of the input's type.
};

}  // namespace tw::ctc

// Each backend's entry points. A `_bytes` function gives the size of the workspace.
#define TW_DECLARE_KERNELS(backend, ...)                                         \
  namespace tw::backend {                                                        \
  int64_t forward_bytes(const ctc::Sizes&, bool with_gradients, const Context&); \
  void forward(const ctc::Forward&, const Context&);                             \
  void backward(const ctc::Backward&, const Context&);                           \
  int64_t align_bytes(const ctc::Sizes&, const Context&);                        \
  void align(const ctc::Alignment&, const Context&);                             \
  }
TW_BACKENDS(TW_DECLARE_KERNELS)
#undef TW_DECLARE_KERNELS
