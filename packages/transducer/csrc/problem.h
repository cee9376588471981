// The three kernels' problems. A cell is a pair of a frame and a count of labels emitted, with one logit for each
// class.
//
//   summarise  reads each cell's logits once, and keeps the five numbers that the lattice needs of them
//   solve      turns those into each row's loss, and into the factors of each cell's gradient
//   expand     reads the logits again, and writes their gradient
//
// Summaries and factors are contiguous, in the logits' accumulator type. _fields.py names the same fields.
#pragma once

#include "common/context.h"
#include "common/dtype.h"

namespace tw::transducer {

inline constexpr int kMaxDurations = 64;
inline constexpr int64_t kMaxClasses = 1 << 24;  // A label is stored as a float.
inline constexpr int kNoLabel = -1, kBadLabel = -2, kPadding = -3;

// `others` is the sum of exp(logit - peak) over all classes but the blank and the label. Keeping those two out of the
// sum keeps the digits of a probability near 1.
template <typename Real>
struct Summary {
  Real blank_logit, label_logit, peak, others, label;
};

// Any class but the blank and the label has the gradient scale * exp(logit - peak). `occupancy` is the posterior
// probability that a path visits the cell. The gradients of the durations' logits follow these fields.
template <typename Real>
struct Factors {
  Real blank_gradient, label_gradient, peak, scale, label, occupancy;
};
inline constexpr int kSummaryFields = sizeof(Summary<float>) / 4, kFactorFields = sizeof(Factors<float>) / 4;

struct Sizes {
  int64_t rows, frames, columns;

  TW_HOST_DEVICE int64_t cells() const { return rows * frames * columns; }
};

// A tensor of shape (N, T, U + 1, V).
struct Strided {
  void* data;
  int64_t row_stride, frame_stride, column_stride, class_stride;

  template <typename T>
  TW_HOST_DEVICE T* cell(int64_t n, int64_t t, int64_t u) const {
    return static_cast<T*>(data) + n * row_stride + t * frame_stride + u * column_stride;
  }
};

// Values on a GPU have not been checked. A bad one makes its row NaN.
struct Lengths {
  const int64_t *frames, *labels;
};

struct Summarise {
  Sizes sizes;
  Strided logits;
  DType dtype;
  int classes, blank;
  bool normalise;  // False if the logits are log-probabilities already.
  Lengths lengths;
  const int64_t* targets;
  int64_t target_width;
  void* scratch;  // CPU: `scratch_length(classes)` accumulators for each thread.
  void* summaries;

  // The class that leads from a cell to the next column, or one of the three codes.
  TW_HOST_DEVICE int label(int64_t n, int64_t t, int64_t u) const {
    if (t >= lengths.frames[n] || u > lengths.labels[n]) return kPadding;
    if (u == lengths.labels[n]) return kNoLabel;
    const int64_t label = u < target_width ? targets[n * target_width + u] : -1;
    return label < 0 || label >= classes || label == blank ? kBadLabel : static_cast<int>(label);
  }
};

// Four of the widest vectors divide it.
inline int64_t scratch_length(int64_t classes) { return round_up<int64_t>(classes, 64); }

// What the recursion keeps for a cell. Each duration's log-probability follows, and then each one's posterior.
struct Node {
  double blank, label;  // Log-probabilities, less sigma.
  double alpha;         // The logarithm of the summed probability of all paths to here.
  double peak;          // The largest of alpha's terms.
  double ratio;         // exp(alpha - peak). The walk back replaces it with the cell's occupancy divided by that.
};

struct Solve {
  Sizes sizes;
  bool is_double, normalise;
  Lengths lengths;
  const void* summaries;
  const void* duration_logits;  // Contiguous, in the summaries' type.
  int duration_count;           // 0 for RNN-T.
  int durations[kMaxDurations];
  double sigma;
  double* workspace;  // `lattice_length()` for each thread of the CPU, or for each row on a GPU.
  void *losses, *factors;

  TW_HOST_DEVICE int64_t node_length() const { return sizeof(Node) / sizeof(double) + 2 * duration_count; }
  TW_HOST_DEVICE int64_t lattice_length() const { return (sizes.frames + 1) * sizes.columns * node_length(); }
};

struct Expand {
  Sizes sizes;
  Strided logits, gradient;  // They may be the same tensor.
  DType dtype;
  int classes, blank;
  const void* factors;
  int64_t factor_length;
  const void* upstream;  // One accumulator for each row.
  double limit;          // The largest magnitude of an element, before the upstream gradient.
};

}  // namespace tw::transducer

#define TW_DECLARE(backend, ...)                                \
  namespace tw::backend {                                       \
  void summarise(const transducer::Summarise&, const Context&); \
  void solve(const transducer::Solve&, const Context&);         \
  void expand(const transducer::Expand&, const Context&);       \
  }
TW_BACKENDS(TW_DECLARE)
#undef TW_DECLARE
