// The loss: plan the rows, solve them in float32, solve again in float64 those that need it, and reduce.
#include "cuda/rows.cuh"
#include "cuda/workspace.cuh"

namespace tw::cuda {
namespace {

constexpr int kPlanThreads = 1024;

// Checks a row and sorts its labels by class, so that a class's posteriors can later be summed in a fixed order.
// A row that leaves nothing to solve gets no columns.
__global__ void __launch_bounds__(kPlanThreads, 1)
    plan_kernel(const Forward call, const Workspace space, const __grid_constant__ Group group) {
  __shared__ int starts_in_warp[kWarp];
  const Batch& batch = call.batch;
  Row row = inspect_row(batch, group, false);
  row.weight = call.weight(row.labels);
  if (row.outcome == Outcome::kFinite && row.frames > 0) {
    int* const keys = space.keys + row.first_pair;
    int* const order = space.order + row.first_pair;
    int* const ends = space.ends + row.first_pair;
    int* const classes = call.saved.classes + row.first_column;
    for (int j = threadIdx.x; j < row.labels; j += blockDim.x) {
      const int label = static_cast<int>(label_of(batch, row, j));
      keys[j] = label == batch.blank ? -1 : label;
    }
    __syncthreads();
    // Counting takes labels^2 steps, which is less than the recursion's frames * labels.
    for (int j = threadIdx.x; j < row.labels; j += blockDim.x) {
      const int key = keys[j];
      int rank = 0;
#pragma unroll 8
      for (int k = 0; k < row.labels; ++k) rank += keys[k] < key + (k < j);
      order[rank] = j;
    }
    __syncthreads();

    int started = 0;  // Columns so far, besides the blank's.
    for (int first = 0; first < row.labels; first += blockDim.x) {
      const int r = first + threadIdx.x;
      const int key = r < row.labels ? keys[order[r]] : -1;
      const bool starts = r < row.labels && key != (r > 0 ? keys[order[r - 1]] : -1);
      const unsigned votes = __ballot_sync(kAllLanes, starts);
      if (lane_index() == 0) starts_in_warp[warp_index()] = __popc(votes);
      __syncthreads();
      int column = started + __popc(votes & (kAllLanes >> (kWarp - 1 - lane_index())));
      for (int warp = 0; warp < warp_count(); ++warp) {
        column += warp < warp_index() ? starts_in_warp[warp] : 0;
        started += starts_in_warp[warp];
      }
      __syncthreads();
      if (r < row.labels) space.column_of_label[row.first_pair + order[r]] = column;
      if (starts) classes[column] = key, ends[column - 1] = r;
    }
    if (threadIdx.x == 0) classes[0] = batch.blank, ends[started] = row.labels;
    row.columns = started + 1;
    row.outcome = Outcome::kNeedsMoreDigits;
  }
  if (threadIdx.x == 0) call.saved.rows[group.row()] = row, space.bands[group.row()] = {};
  if (threadIdx.x == 0 && group.row() == 0) *space.finished_rows = 0;
}

}  // namespace

int64_t forward_bytes(const Sizes& sizes, bool with_gradients, const Context&) {
  Arena arena(nullptr);
  const Workspace space(sizes, with_gradients, arena);
  return arena.bytes();
}

void forward(const Forward& call, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  const bool is_double = sizes.dtype == DType::kFloat64;
  Arena arena(call.workspace);
  const Workspace space(sizes, call.with_gradients, arena);
  for_each_group(call.batch, [&](const Group& group, unsigned rows) {
    launch(plan_kernel, rows, threads_for(sizes.longest + 1, kPlanThreads), 0, context, call, space, group);
  });
  if (!is_double) solve_float32(call, space, context);
  solve_float64(call, space, context);
}

}  // namespace tw::cuda
