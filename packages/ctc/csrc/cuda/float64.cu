// The loss in float64: of every row of a float64 input, and of the few rows for which neither float32 nor the band
// of well_learnt_band.cuh was enough. One block takes a row through all the stages. It first finishes a row that had a
// band. The same launch applies the reduction.
#include "cuda/frames.cuh"
#include "cuda/lattice.cuh"
#include "cuda/well_learnt_band.cuh"

namespace tw::cuda {
namespace {

template <typename T>
TW_INLINE void solve_row(const Forward& call, const Workspace& space) {
  using Loss = Accumulator<T>;
  const Sizes& sizes = call.batch.sizes;
  const Scores& scores = call.batch.scores;
  const int n = blockIdx.x;
  Row& saved = call.saved.rows[n];
  if (saved.outcome != Outcome::kNeedsMoreDigits) return;
  if (band::record_loss(RowView<Scaled32>(call, space, n), call.from_logits, saved)) return;
  const RowView<Scaled64> row(call, space, n);

  for (int t = warp_index(); t < row.frames; t += warp_count()) {
    const T* const x = scores.frame<T>(t, n);
    Softmax<double> softmax{};
    if (call.from_logits) {
      softmax = sum_frame<double, 1>(x, scores.class_stride, static_cast<int>(sizes.classes));
    } else {  // Scaled64 has the range to subtract nothing, so only a NaN is kept.
      softmax.top = 0 * top_score<double>(x, scores.class_stride, row.classes, row.columns);
    }
    if (lane_index() == 0) {
      row.softmaxes[t] = softmax;
      call.saved.softmax<Loss>(sizes, n)[t] = {static_cast<Loss>(softmax.top), static_cast<Loss>(softmax.rest)};
    }
  }
  __syncthreads();

  const EmissionsFromInput<T> source{scores.frame<T>(0, n), scores.frame_stride, scores.class_stride, row.classes,
                                     row.softmaxes};
#pragma unroll 1
  for (int half = 0; half < 2; ++half) sweep(row, source, half);
  __syncthreads();
  const Joined<Scaled64> joined = join<Loss>(row, source, call.from_logits);
  if (threadIdx.x == 0) {
    saved.loss = joined.loss;
    saved.outcome = joined.outcome;
  }
  if (!call.with_gradients || joined.outcome != Outcome::kFinite) return;
#pragma unroll 1
  for (int half = 0; half < 2; ++half) spread(row, source, half, joined.total);
  for (int t = warp_index(); t < row.frames; t += warp_count()) {
    collect(row, source, t, call.from_logits, call.saved.gradient<Loss>(sizes, saved, t));
  }
}

// The block that finishes last adds up all the rows, in a fixed order. Blocks meet only in atomic accesses.
template <typename Loss>
TW_INLINE void reduce_rows(const Forward& call, const Workspace& space) {
  Loss* const loss = static_cast<Loss*>(call.loss);
  bool is_last = false;
  if (threadIdx.x == 0) {
    const Row& row = call.saved.rows[blockIdx.x];
    const double value = final_loss(row, call.zero_infinity);
    if (call.reduction == Reduction::kNone) {
      loss[blockIdx.x] = static_cast<Loss>(value);
    } else {
      atomicExch(space.weighted_losses + blockIdx.x, __double_as_longlong(value * row.weight));
      __threadfence();
      is_last = atomicAdd(space.finished_rows, 1) == gridDim.x - 1;
      __threadfence();
    }
  }
  if (!__syncthreads_or(is_last)) return;
  double sum = 0;
  for (unsigned n = threadIdx.x; n < gridDim.x; n += blockDim.x) {
    sum += __longlong_as_double(atomicOr(space.weighted_losses + n, 0));
  }
  sum = reduce_block(sum, Sum{});
  if (threadIdx.x == 0) *loss = static_cast<Loss>(sum);
}

template <typename T>
__global__ void __launch_bounds__(kFloat64Threads) float64_kernel(const Forward call, const Workspace space) {
  solve_row<T>(call, space);
  reduce_rows<Accumulator<T>>(call, space);
}

}  // namespace

void solve_float64(const Forward& call, const Workspace& space, const Context& context) {
  switch_dtype(call.batch.sizes.dtype, [&](auto tag) {
    launch(float64_kernel<decltype(tag)>, static_cast<unsigned>(call.batch.sizes.rows), kFloat64Threads,
           lattice_bytes<EmissionsFromInput<decltype(tag)>>(kFloat64Threads), context, call, space);
  });
}

}  // namespace tw::cuda
