// Half of a row's frames, and reading their scores.
#pragma once

#include <functional>

#include "common/cpu/lanes.h"
#include "cpu/softmax.h"
#include "number.h"

namespace tw::TW_ISA {

// A row is solved from both of its ends toward a middle frame. The second side takes the frames and the labels in
// reverse, which makes it the same problem as the first. Step i of a side is frame `frame(i)` of the input.
class Side {
 public:
  // What the two sides of a row share. The last two are for logits.
  struct Shared {
    const int* classes;  // Of each column.
    void* is_outside;    // For each class, 0 if it has a column and else 1, in the loss's type.
    double* outside;     // For each frame, the sum of exp(x - top) over the classes with no column.
  };

  Side(const Sizes& sizes, Arena& arena)
      : column_of_label(arena.take<int>(sizes.longest + kLanes<float>)),
        buffers_(arena.take<char>(2 * padded_classes(sizes) * sizes.real_bytes())) {}

  // A frame is read as at least one vector.
  static int64_t padded_classes(const Sizes& sizes) { return std::max<int64_t>(sizes.classes, kLanes<float>); }

  // The middle depends on the row alone, so that no result depends on the threads or the other rows.
  void enter(const Forward& forward, int64_t row_index, Shared shared, bool reversed) {
    call = &forward;
    n_ = row_index;
    row = forward.saved.rows + row_index;
    const int middle = std::min(round_up(row->frames / 2, kLanes<float>), row->frames);
    steps = reversed ? row->frames - middle : middle;
    steps_before = reversed ? middle : 0;
    first_ = reversed ? row->frames - 1 : 0;
    direction_ = reversed ? -1 : 1;
    shared_ = shared;
    summed_ = 0;
  }

  int frame(int step) const { return first_ + step * direction_; }

  // Reads `count` steps into the lanes of `scores`, a vector for each column, and for logits of `top` and `outside`.
  template <typename Real>
  void read(int start, int count, Vec<Real>* scores, Vec<Real>& top, Vec<Real>& outside) {
    switch_dtype(call->batch.sizes.dtype, [&](auto tag) {
      using T = decltype(tag);
      if constexpr (sizeof(T) <= sizeof(Real)) {
        if (call->from_logits && start + count > summed_) sum_frames<T>(start, count);
        pick<T>(start, count, reinterpret_cast<Real*>(scores), reinterpret_cast<Real*>(&top),
                reinterpret_cast<Real*>(&outside));
      }
    });
  }

  // Saves the `rest` of the softmax of `count` steps.
  template <typename Loss, typename Real>
  void save_rests(int start, int count, const Real* rests) const {
    Softmax<Loss>* const softmaxes = call->saved.softmax<Loss>(call->batch.sizes, n_);
    for (int i = 0; i < count; ++i) softmaxes[frame(start + i)].rest = static_cast<Loss>(rests[i]);
  }

  const Forward* call = nullptr;
  Row* row = nullptr;
  int steps = 0, steps_before = 0;  // The first side's steps come before the second's.
  int* const column_of_label;       // In this side's order. Pairs past the last label have the blank's column.

 private:
  static constexpr int kManyClasses = 512, kStepsAhead = 8;  // How far to prefetch frames that are short.

  // The frame that this thread reads `distance` steps later: on this side, the other, or the next row.
  template <typename T>
  const T* upcoming(int step, int distance) const {
    const Scores& scores = call->batch.scores;
    const int beyond = step + distance - steps;
    if (beyond < 0) return scores.frame<T>(frame(step + distance), n_);
    return direction_ > 0 ? scores.frame<T>(row->frames - 1 - beyond, n_) : scores.frame<T>(beyond, n_ + 1);
  }

  // A step's scores with no gaps, and padded with -inf. Those of the step before stay valid.
  template <typename T>
  TW_INLINE const T* contiguous(int step) const {
    const Batch& batch = call->batch;
    const T* const source = batch.scores.frame<T>(frame(step), n_);
    const int64_t classes = batch.sizes.classes, padded = padded_classes(batch.sizes);
    if (batch.scores.class_stride == 1 && classes == padded) return source;
    T* const buffer = reinterpret_cast<T*>(buffers_) + step % 2 * padded;
    for (int64_t c = 0; c < classes; ++c) buffer[c] = source[c * batch.scores.class_stride];
    std::fill(buffer + classes, buffer + padded, narrow<T>(-kInfinity<float>));
    return buffer;
  }

  template <typename T, typename V = Vec<Accumulator<T>>>
  static TW_INLINE V top_of(const T* x, int64_t count) {
    constexpr int lanes = V::size;
    V top = load(x + count - lanes), other = top;
    int64_t c = 0;
    for (; c + 2 * lanes < count; c += 2 * lanes) {
      top = larger(top, load(x + c));
      other = larger(other, load(x + c + lanes));
    }
    if (c + lanes < count) top = larger(top, load(x + c));
    return fold_max(larger(top, other));
  }

  // Finds `top` and `outside`, which is NaN if there is a NaN or a +inf, or nothing but -inf.
  template <typename T>
  void sum_frames(int start, int count) {
    using Real = Accumulator<T>;
    using V = Vec<Real>;
    constexpr int lanes = kLanes<Real>;
    const int64_t classes = padded_classes(call->batch.sizes), last = classes - lanes;
    const Real* const is_outside = static_cast<const Real*>(shared_.is_outside);
    // The last vector overlaps the one before.
    const V last_weights = where(lane_indices<Real>() < Real(-classes & (lanes - 1)), V{}, load(is_outside + last));
    Softmax<Real>* const softmaxes = call->saved.softmax<Real>(call->batch.sizes, n_);
    const int distance = classes < kManyClasses ? kStepsAhead : 2;
    const T* x = contiguous<T>(start);
    V top = top_of(x, classes);
    summed_ = start + count;
    for (int step = start; step < start + count; ++step) {
      // The next frame's top is a long chain, which overlaps with this frame's exponentials. The processor cannot look
      // past a long frame, so there the two share a loop.
      const bool more = step + 1 < start + count;
      const T* const next = more ? contiguous<T>(step + 1) : x;
      V next_top = more && classes < kManyClasses ? top_of(next, classes) : load(next + last);
      const T* const ahead = upcoming<T>(step, distance);
      __builtin_prefetch(ahead + classes - 1, 0, 2);
      V sum = scaled_exp(load(x + last) - top, last_weights, V{});
      const auto add = [&](int64_t c) TW_INLINE_LAMBDA {
        __builtin_prefetch(ahead + c, 0, 2);
        sum = scaled_exp(load(x + c) - top, load(is_outside + c), sum);
      };
      if (classes < kManyClasses) {
        for (int64_t c = 0; c < last; c += lanes) add(c);
      } else {
        for (int64_t c = 0; c < last; c += lanes) add(c), next_top = larger(next_top, load(next + c));
        next_top = fold_max(next_top);
      }
      softmaxes[frame(step)].top = top.first();
      shared_.outside[frame(step)] = fold(sum, std::plus<V>{}).first();
      x = next, top = next_top;
    }
  }

  template <typename T, typename Real>
  void pick(int start, int count, Real* scores, Real* tops, Real* outsides) const {
    const Batch& batch = call->batch;
    const int64_t stride = batch.scores.class_stride, columns = row->columns;
    const int* const classes = shared_.classes;
    const auto* const softmaxes = call->saved.softmax<Accumulator<T>>(batch.sizes, n_);
    for (int i = 0; i < count; ++i) {
      const int t = frame(start + i);
      const T* const x = batch.scores.frame<T>(t, n_);
      if (!call->from_logits && batch.sizes.classes < kManyClasses) {  // Logits have just been read.
        const T* const ahead = upcoming<T>(start + i, kStepsAhead);
        for (int c = 0; c < batch.sizes.classes; c += kCacheLine / sizeof(T)) __builtin_prefetch(ahead + c, 0, 2);
        __builtin_prefetch(ahead + batch.sizes.classes - 1, 0, 2);
      }
#pragma GCC unroll 4
      for (int64_t u = 0; u < columns; ++u) scores[u * kLanes<Real> + i] = widen(x[classes[u] * stride]);
      if (call->from_logits) tops[i] = softmaxes[t].top, outsides[i] = static_cast<Real>(shared_.outside[t]);
    }
  }

  char* const buffers_;
  Shared shared_{};
  int64_t n_ = 0;
  int first_ = 0, direction_ = 0;
  int summed_ = 0;  // A row's later attempts reuse the sums of its first.
};

}  // namespace tw::TW_ISA
