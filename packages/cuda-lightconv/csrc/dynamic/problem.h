// Dynamic convolution: the same sums as ../problem.h, with taps that belong to each frame of y.
//
// With w[t] the taps of frame t for one batch row and head, or their softmax, and p the forward pass's padding:
//   y[t]     = bias + sum over k of w[t][k] * x[t + k - p]
//   dx[t]    = sum over k of w[t - k + p][k] * dy[t - k + p]
//   dw[t][k] = sum over the head's channels of dy[t] * x[t + k - p]
// Past a row's length nothing is read, the taps included, and every result is zero.
#pragma once

#include "../problem.h"

namespace tw {

// A tensor of taps with its strides in elements, in the accumulator's type or in x's.
struct FrameTaps {
  Parameter values;
  int64_t batch, frame, head, tap;

  TW_HOST_DEVICE int64_t offset(int64_t b, int64_t t, int64_t h) const { return b * batch + t * frame + h * head; }
};

struct Dynamic {
  // Filled as for lightweight convolution, but for `weight`, `gradient` and `activation`. So backward it is `reversed`,
  // with dy as the source and dx, or nothing, as the target. x is the second input if the taps' gradient is wanted.
  Problem filter;
  FrameTaps taps;
  FrameTaps gradient;  // Of `taps`, so through any softmax. Its data is null if it is not wanted.
  bool softmax;
};

// The problem is never empty.
#define TW_DECLARE_BACKEND(name, ...)                            \
  namespace name {                                               \
  void run_dynamic(const Dynamic& call, const Context& context); \
  }
TW_BACKENDS(TW_DECLARE_BACKEND)
#undef TW_DECLARE_BACKEND

}  // namespace tw
