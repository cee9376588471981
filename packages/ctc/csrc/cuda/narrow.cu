// The loss in float32, a kernel for each stage.
#include "cuda/frames.cuh"
#include "cuda/lattice.cuh"

namespace tw::cuda {
namespace {

template <typename T, int Width>
__global__ void __launch_bounds__(kFrameWarps* kWarp) emit_kernel(const Forward call, const Workspace space) {
  const Scores& scores = call.batch.scores;
  int t, n;
  if (!locate_frame(call.batch.sizes, scores.row_stride > scores.frame_stride, t, n)) return;
  const RowView<Narrow> row(call, space, n);
  if (row.columns == 0 || t >= row.frames) return;
  const T* const x = scores.frame<T>(t, n);
  const Softmax<float> softmax =
      call.from_logits ? sum_frame<float, Width>(x, scores.class_stride, static_cast<int>(call.batch.sizes.classes))
                       : Softmax<float>{top_score<float>(x, scores.class_stride, row.classes, row.columns), 0};
  if (lane_index() == 0) row.softmaxes[t] = softmax;
  for (int u = lane_index(); u < row.columns; u += kWarp) {
    const float score = widen(x[row.classes[u] * scores.class_stride]);
    row.emissions[int64_t{t} * row.columns + u] = Narrow::exp(score, softmax.top);
  }
}

// A block is sized for the longest row that could be. Warps with no pair leave, and barriers then do not wait for them.
TW_INLINE bool has_pairs(const RowView<Narrow>& row) { return warp_index() * kWarp < row.pairs(); }

__global__ void __launch_bounds__(kNarrowThreads) sweep_kernel(const Forward call, const Workspace space) {
  const RowView<Narrow> row(call, space, blockIdx.x);
  if (row.columns > 0 && has_pairs(row)) sweep(row, EmissionTable{row.emissions, row.columns}, blockIdx.y);
}

// Both halves' blocks work out the same join, which saves a launch.
__global__ void __launch_bounds__(kNarrowThreads) spread_kernel(const Forward call, const Workspace space) {
  const RowView<Narrow> row(call, space, blockIdx.x);
  if (row.columns == 0) return;
  const EmissionTable source{row.emissions, row.columns};
  const Joined<Narrow> joined = join<float>(row, source, call.from_logits);
  if (blockIdx.y == 0 && threadIdx.x == 0) {
    call.saved.rows[blockIdx.x].loss = joined.loss;
    call.saved.rows[blockIdx.x].outcome = joined.outcome;
  }
  if (!call.with_gradients || joined.outcome != Outcome::kFinite || !has_pairs(row)) return;
  spread(row, source, blockIdx.y, joined.total);
}

__global__ void __launch_bounds__(kFrameWarps* kWarp) collect_kernel(const Forward call, const Workspace space) {
  int t, n;
  if (!locate_frame(call.batch.sizes, true, t, n)) return;
  const RowView<Narrow> row(call, space, n);
  if (call.saved.rows[n].outcome != Outcome::kFinite || t >= row.frames) return;
  collect(row, EmissionTable{row.emissions, row.columns}, t, call.from_logits,
          call.saved.gradient<float>(call.batch.sizes, call.saved.rows[n], t));
}

}  // namespace

void solve_narrow(const Forward& call, const Workspace& space, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  switch_dtype(sizes.dtype, [&](auto tag) {
    using T = decltype(tag);
    if constexpr (!std::is_same_v<T, double>) {
      const auto kernel = is_packed<T>(call.batch.scores, sizes) ? emit_kernel<T, kFullWidth<T>> : emit_kernel<T, 1>;
      launch(kernel, frame_blocks(sizes), kFrameWarps * kWarp, 0, context, call, space);
    }
  });
  const unsigned rows = static_cast<unsigned>(sizes.rows);
  const int threads = threads_for(sizes.longest + 1, kNarrowThreads);
  const size_t shared_bytes = lattice_bytes<EmissionTable>(threads);
  launch(sweep_kernel, dim3(rows, 2), threads, shared_bytes, context, call, space);
  launch(spread_kernel, dim3(rows, call.with_gradients ? 2 : 1), threads, shared_bytes, context, call, space);
  if (call.with_gradients) launch(collect_kernel, frame_blocks(sizes), kFrameWarps * kWarp, 0, context, call, space);
}

}  // namespace tw::cuda
