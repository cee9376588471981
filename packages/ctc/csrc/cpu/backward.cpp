// The dense gradient: the softmax, or zero, with each row's saved columns written over it.
#include "common/cpu/lanes.h"
#include "common/cpu/pages.h"
#include "common/cpu/parallel.h"
#include "cpu/rows.h"
#include "cpu/softmax.h"
#include "number.h"

namespace tw::TW_ISA {
namespace {

constexpr int kAheadBytes = 2048, kAheadRows = 4;

template <typename T, typename Real>
TW_INLINE void fill(T* out, int64_t stride, int64_t count, Real value) {
  if (stride == 1 && value == 0) {
    std::memset(out, 0, count * sizeof(T));
  } else {
    for (int64_t c = 0; c < count; ++c) out[c * stride] = narrow<T>(value);
  }
}

// out = exp(x - top) * scale
template <typename T, typename Real>
TW_INLINE void write_softmax(const Backward& call, const T* x, T* out, Real top, Real scale) {
  constexpr int lanes = kLanes<Real>;
  const int64_t count = call.sizes.classes, in_stride = call.scores.class_stride, stride = call.gradient.class_stride;
  const auto softmax = [&](Vec<Real> scores)
                           TW_INLINE_LAMBDA { return scaled_exp(scores - top, broadcast(scale), Vec<Real>{}); };
  if (in_stride == 1 && stride == 1 && count >= lanes) {
    const auto write = [&](int64_t c) {
      __builtin_prefetch(x + c + kAheadBytes / sizeof(T));
      __builtin_prefetch(out + c + kAheadBytes / sizeof(T), 1);
      store(out + c, softmax(load(x + c)));
    };
    for (int64_t c = 0; c < count - lanes; c += lanes) write(c);
    write(count - lanes);
    return;
  }
  for (int64_t c = 0; c < count; c += lanes) {
    const auto scores =
        generate<Vec<Real>>([&](int lane) { return widen(x[std::min(c + lane, count - 1) * in_stride]); });
    T values[lanes];
    store(values, softmax(scores));
    for (int lane = 0; lane < lanes && c + lane < count; ++lane) out[(c + lane) * stride] = values[lane];
  }
}

template <typename T>
TW_INLINE void write_frame(const Backward& call, int64_t t, int64_t n) {
  using Real = Accumulator<T>;
  const Row& row = call.saved.rows[n];
  const int64_t stride = call.gradient.class_stride;
  const Real scale = static_cast<Real>(static_cast<const Real*>(call.upstream)[n * call.upstream_stride] * row.weight);
  T* const out = call.gradient.frame<T>(t, n);
  const bool is_zero = t >= row.frames || row.outcome == Outcome::kImpossible || scale == 0;
  if (is_zero || row.outcome == Outcome::kUndefined)
    return fill(out, stride, call.sizes.classes, Real(is_zero ? 0 : kNaN));
  const Real* const values = call.saved.gradient<Real>(call.sizes, row, t);
  if (call.from_logits) {
    const Softmax<Real> softmax = call.saved.softmax<Real>(call.sizes, n)[t];
    write_softmax(call, call.scores.frame<T>(t, n), out, softmax.top, scale / (1 + softmax.rest));
  } else {
    fill(out, stride, call.sizes.classes, Real{0});
  }
  const int* const classes = call.saved.classes + row.first_column;
  const auto scatter = [&](auto step) TW_INLINE_LAMBDA {
#pragma GCC unroll 4
    for (int64_t u = 0, columns = row.columns; u < columns; ++u) out[classes[u] * step] = narrow<T>(values[u] * scale);
  };
  stride == 1 ? scatter(1) : scatter(stride);
}

// In a (T, N, C) tensor each frame belongs to another row, which is too many streams for the CPU's own prefetcher.
template <typename Real>
TW_INLINE void prefetch_saved(const Backward& call, int64_t t, int64_t n) {
  const Row& row = call.saved.rows[n];
  const Real* const values = call.saved.gradient<Real>(call.sizes, row, t);
  const int* const classes = call.saved.classes + row.first_column;
  for (int u = 0; u < row.columns; u += kCacheLine / sizeof(Real)) {
    __builtin_prefetch(values + u);
    __builtin_prefetch(classes + u);
  }
  __builtin_prefetch(values + row.columns - 1);
  __builtin_prefetch(call.saved.softmax<Real>(call.sizes, n) + t);
}

}  // namespace

void backward(const Backward& call, const Context& context) {
  const Sizes& sizes = call.sizes;
  switch_dtype(sizes.dtype, [&](auto tag) {
    using T = decltype(tag);
    const int64_t frames = sizes.frames * sizes.rows, elements = frames * sizes.classes;
    prefer_huge_pages(call.gradient.data, elements * sizeof(T));
    // Frames are taken in the order of memory, in pieces large enough that threads seldom fault on the same huge page.
    const bool by_row = call.gradient.row_stride > call.gradient.frame_stride;
    const int64_t inner_size = by_row ? sizes.frames : sizes.rows;
    const int threads = useful_threads(context, elements / 4);
    const int64_t piece = ceil_div<int64_t>(frames, 4 * threads);
    parallel_for(ceil_div(frames, piece), threads, [&](int64_t item, int) {
      const FlushSubnormals flush;
      int64_t outer = item * piece / inner_size, inner = item * piece % inner_size;
      int64_t outer_ahead = outer + (inner + kAheadRows) / inner_size, inner_ahead = (inner + kAheadRows) % inner_size;
      for (int64_t left = std::min(piece, frames - item * piece); left > 0; --left) {
        if (!by_row) prefetch_saved<Accumulator<T>>(call, outer_ahead, inner_ahead);
        if (++inner_ahead == inner_size) inner_ahead = 0, ++outer_ahead;
        write_frame<T>(call, by_row ? inner : outer, by_row ? outer : inner);
        if (++inner == inner_size) inner = 0, ++outer;
      }
    });
  });
}

}  // namespace tw::TW_ISA
