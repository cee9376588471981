// What the kernels compute.
//
// With s = source, zero outside its row's frames:
//   target[t]   = bias + sum over k of tap[k] * s[t + k - padding]
//   gradient[k] = sum over a head's channels, rows and frames of second_input[t] * s[t + k - padding]
// The forward pass filters x. The backward pass filters dy with reversed taps, which gives dx, and x is its second
// input.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/context.h"
#include "common/dtype.h"

namespace tw {

// A tensor with its strides in elements. `data` is null if the call has no such tensor.
struct View {
  void* data;
  int64_t batch, channel, frame;

  template <typename T>
  TW_HOST_DEVICE T* at(int64_t b, int64_t c, int64_t t) const {
    return static_cast<T*>(data) + (b * batch + c * channel + t * frame);
  }
};

// A contiguous parameter, in the accumulator's type or in x's.
struct Parameter {
  void* data;
  bool wide;
};

// What becomes of a sum s = bias + ..., in the accumulator's type, before it is stored. Frames past a row's length
// are zero whatever this is. Only a call with no `gradient` has one.
enum class Activation : int {
  kNone = 0,
  kSilu = 1,          // s * sigmoid(s)
  kSiluGradient = 2,  // second_input * silu'(s). With dy as the second input, this is the gradient of s.
};

struct Problem {
  int64_t batch, channels, frames, heads, taps, padding;
  bool reversed;      // Whether tap[k] is weight[taps - 1 - k], and likewise the gradient.
  bool frames_inner;  // Whether the target's neighbours in memory are frames rather than channels.
  DType dtype;
  View source, target, second_input;
  Parameter weight, bias, gradient;
  const int64_t* lengths;
  void* workspace;
  Activation activation;

  TW_HOST_DEVICE int64_t head_channels() const { return channels / heads; }

  // Where tap k of a head lies in the weight and its gradient.
  TW_HOST_DEVICE int64_t tap_index(int64_t head, int64_t k) const {
    return head * taps + (reversed ? taps - 1 - k : k);
  }

  TW_HOST_DEVICE int64_t length(int64_t b) const {
    if (!lengths) return frames;
    const int64_t value = lengths[b];
    return value < 0 ? 0 : value < frames ? value : frames;
  }
};

// A few frames of causal decoding. Every tensor is contiguous, in the order frame, batch row, channel. The window is
// the taps - 1 frames of `history` and then those of x, and its last taps - 1 frames become `next_history`.
struct Step {
  int64_t frames, batch, channels, heads, taps;
  DType dtype;
  void *history, *x, *next_history, *y;
  Parameter weight, bias;

  TW_HOST_DEVICE int64_t frame_size() const { return batch * channels; }

  template <typename T>
  TW_HOST_DEVICE const T* window(int64_t frame) const {
    const bool old = frame < taps - 1;
    return static_cast<T*>(old ? history : x) + (old ? frame : frame - (taps - 1)) * frame_size();
  }

  // Where to keep the frame that tap k of output t meets, or null.
  template <typename T>
  TW_HOST_DEVICE T* kept(int64_t t, int64_t k) const {
    return t == frames - 1 && k > 0 ? static_cast<T*>(next_history) + (k - 1) * frame_size() : nullptr;
  }
};

// Each backend has the same functions. The problem is never empty, and only a gradient needs a workspace.
#define TW_DECLARE_BACKEND(name, ...)                                     \
  namespace name {                                                        \
  size_t workspace_bytes(const Problem& problem, const Context& context); \
  void run(const Problem& problem, const Context& context);               \
  void step(const Step& step, const Context& context);                    \
  }
TW_BACKENDS(TW_DECLARE_BACKEND)
#undef TW_DECLARE_BACKEND

}  // namespace tw
