// The loss in float32, a kernel for each stage.
#include "cuda/frames.cuh"
#include "cuda/lattice.cuh"
#include "cuda/well_learnt_band.cuh"

namespace tw::cuda {
namespace {

template <typename T, int Width>
__global__ void __launch_bounds__(kFrameWarps* kWarp) emit_kernel(const Forward call, const Workspace space) {
  const Scores& scores = call.batch.scores;
  int t, n;
  if (!locate_frame(call.batch.sizes, scores.row_stride > scores.frame_stride, t, n)) return;
  const RowView<Scaled32> row(call, space, n);
  if (row.columns == 0 || t >= row.frames) return;
  const T* const x = scores.frame<T>(t, n);
  const Softmax<float> softmax =
      call.from_logits ? sum_frame<float, Width>(x, scores.class_stride, static_cast<int>(call.batch.sizes.classes))
                       : Softmax<float>{top_score<float>(x, scores.class_stride, row.classes, row.columns), 0};
  int best = 0;
  for (int u = lane_index(); u < row.columns; u += kWarp) {
    const float score = widen(x[row.classes[u] * scores.class_stride]);
    row.emissions[int64_t{t} * row.columns + u] = Scaled32::exp(score, softmax.top);
    if (score == softmax.top) best = u;
  }
  const unsigned finders = __ballot_sync(kAllLanes, best > 0);
  if (lane_index() == max(__ffs(finders) - 1, 0)) row.softmaxes[t] = softmax, row.best_columns[t] = best;
}

// A block is sized for the longest row that could be. Warps with no pair leave, and barriers then do not wait for them.
TW_INLINE bool has_pairs(const RowView<Scaled32>& row) { return warp_index() * kWarp < row.pairs(); }

__global__ void __launch_bounds__(kFloat32Threads) sweep_kernel(const Forward call, const Workspace space) {
  const RowView<Scaled32> row(call, space, blockIdx.x);
  if (row.columns > 0 && has_pairs(row)) sweep(row, EmissionTable{row.emissions, row.columns}, blockIdx.y);
}

// Both halves' blocks work out the same join, which saves a launch.
__global__ void __launch_bounds__(kFloat32Threads) spread_kernel(const Forward call, const Workspace space) {
  const RowView<Scaled32> row(call, space, blockIdx.x);
  if (row.columns == 0) return;
  const EmissionTable source{row.emissions, row.columns};
  const Joined<Scaled32> joined = join<float>(row, source, call.from_logits);
  const bool is_learnt = joined.outcome == Outcome::kNeedsMoreDigits && fabs(joined.loss) < band::kLargestLoss;
  if (blockIdx.y == 0 && threadIdx.x == 0) {
    row.band->was_run = is_learnt;
    row.band->full_log_total = joined.log_total;
    call.saved.rows[blockIdx.x].loss = joined.loss;
    call.saved.rows[blockIdx.x].outcome = joined.outcome;
  }
  if (is_learnt) {
    if (threadIdx.x < band::kThreads) band::sweep(row, blockIdx.y, call.from_logits);
  } else if (call.with_gradients && joined.outcome == Outcome::kFinite && has_pairs(row)) {
    spread(row, source, blockIdx.y, joined.total);
  }
}

template <typename T, int Width>
__global__ void __launch_bounds__(kFrameWarps* kWarp) collect_kernel(const Forward call, const Workspace space) {
  int t, n;
  if (!locate_frame(call.batch.sizes, true, t, n)) return;
  const RowView<Scaled32> row(call, space, n);
  if (t >= row.frames) return;
  const Row& saved = call.saved.rows[n];
  float* const gradient = call.with_gradients ? call.saved.gradient<float>(call.batch.sizes, saved, t) : nullptr;
  if (row.band->was_run) {
    band::collect<Width>(call, row, t, call.batch.scores.frame<T>(t, n), gradient);
  } else if (gradient && saved.outcome == Outcome::kFinite) {
    collect(row, EmissionTable{row.emissions, row.columns}, t, call.from_logits, gradient);
  }
}

template <typename T, int Width>
void launch_stages(const Forward& call, const Workspace& space, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  const dim3 halves(static_cast<unsigned>(sizes.rows), 2);
  const int threads = threads_for(sizes.longest + 1, kFloat32Threads);
  const size_t shared_bytes = lattice_bytes<EmissionTable>(threads);
  launch(emit_kernel<T, Width>, frame_blocks(sizes), kFrameWarps * kWarp, 0, context, call, space);
  launch(sweep_kernel, halves, threads, shared_bytes, context, call, space);
  launch(spread_kernel, halves, std::max(threads, band::kThreads), std::max(shared_bytes, band::kSharedBytes), context,
         call, space);
  launch(collect_kernel<T, Width>, frame_blocks(sizes), kFrameWarps * kWarp, 0, context, call, space);
}

}  // namespace

void solve_float32(const Forward& call, const Workspace& space, const Context& context) {
  switch_dtype(call.batch.sizes.dtype, [&](auto tag) {
    using T = decltype(tag);
    if constexpr (!std::is_same_v<T, double>) {
      const bool packed = is_packed<T>(call.batch.scores, call.batch.sizes);
      (packed ? launch_stages<T, kFullWidth<T>> : launch_stages<T, 1>)(call, space, context);
    }
  });
}

}  // namespace tw::cuda
