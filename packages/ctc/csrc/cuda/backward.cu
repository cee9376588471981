// The dense gradient: a warp writes a frame's softmax, or zeros, and then the row's saved columns over it.
#include "cuda/frames.cuh"

namespace tw::cuda {
namespace {

template <typename T, int Width>
__global__ void __launch_bounds__(kFrameWarps* kWarp, sizeof(T) < 8 && Width > 1 ? 4 : 2)
    backward_kernel(const Backward call) {
  using Real = Accumulator<T>;
  int t, n;
  if (!locate_frame(call.sizes, call.gradient.row_stride > call.gradient.frame_stride, t, n)) return;
  const Row row = call.saved.rows[n];
  const int classes = static_cast<int>(call.sizes.classes);
  const int64_t stride = Width == 1 ? call.gradient.class_stride : 1;
  const Real scale = static_cast<const Real*>(call.upstream)[n * call.upstream_stride] * static_cast<Real>(row.weight);
  T* const out = call.gradient.frame<T>(t, n);
  const auto write = [&](int c, Pack<T, Width> pack) { *reinterpret_cast<Pack<T, Width>*>(out + c * stride) = pack; };

  const bool is_zero = t >= row.frames || row.outcome == Outcome::kImpossible || scale == 0;
  const bool is_constant = is_zero || row.outcome == Outcome::kUndefined;
  if (is_constant || !call.from_logits) {
    Pack<T, Width> pack;
#pragma unroll
    for (int i = 0; i < Width; ++i) pack.of[i] = narrow<T>(is_constant && !is_zero ? Real(kNaN) : 0);
    for (int c = lane_index() * Width; c < classes; c += kWarp * Width) write(c, pack);
    if (is_constant) return;
  } else {
    const Softmax<Real> softmax = call.saved.softmax<Real>(call.sizes, n)[t];
    const Real factor = scale / (1 + softmax.rest);
    for_each_pack<Width>(call.scores.frame<T>(t, n), call.scores.class_stride, classes,
                         [&](int c, Pack<T, Width> pack) {
#pragma unroll
                           for (int i = 0; i < Width; ++i)
                             pack.of[i] = narrow<T>(exponential(widen(pack.of[i]) - softmax.top) * factor);
                           write(c, pack);
                         });
  }
  __syncwarp();
  const Real* const values = call.saved.gradient<Real>(call.sizes, row, t);
  for (int u = lane_index(); u < row.columns; u += kWarp) {
    out[call.saved.classes[row.first_column + u] * stride] = narrow<T>(values[u] * scale);
  }
}

}  // namespace

void backward(const Backward& call, const Context& context) {
  switch_dtype(call.sizes.dtype, [&](auto tag) {
    using T = decltype(tag);
    const bool packed = is_packed<T>(call.scores, call.sizes) && is_packed<T>(call.gradient, call.sizes);
    launch(packed ? backward_kernel<T, kFullWidth<T>> : backward_kernel<T, 1>, frame_blocks(call.sizes),
           kFrameWarps * kWarp, 0, context, call);
  });
}

}  // namespace tw::cuda
