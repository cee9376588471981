// The GPU's kernels. A warp reads or writes a cell's classes, and a block solves a row's lattice.
#include "common/cuda/collective.cuh"
#include "lattice.h"

namespace tw::cuda {
namespace {

using namespace transducer;

constexpr int kThreads = 256, kCellsPerBlock = kThreads / kWarp;
constexpr int kBatch = 8;  // The loads that a lane has in flight.

// The cell of this warp.
struct Position {
  int64_t index, n, t, u;

  TW_INLINE explicit Position(const Sizes& sizes)
      : index(int64_t{blockIdx.x} * kCellsPerBlock + warp_index()),
        n(index / sizes.columns / sizes.frames),
        t(index / sizes.columns % sizes.frames),
        u(index % sizes.columns) {}
};

// The team that solves a lattice.
struct WholeBlock {
  TW_INLINE int worker() const { return threadIdx.x; }
  TW_INLINE int size() const { return blockDim.x; }
  TW_INLINE void barrier() const { __syncthreads(); }
  TW_INLINE void poll(int64_t) const {}
};

// Every 32nd class from `first`, and -inf past the last.
template <typename T, typename Real>
TW_INLINE void load_batch(Real (&values)[kBatch], const T* logits, int64_t stride, int first, int classes) {
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    const int v = first + i * kWarp;
    values[i] = v < classes ? widen(logits[v * stride]) : -kInfinity<Real>;
  }
}

// exp(value - peak), which is 0 for a value of -inf whatever the peak is.
template <typename Real>
TW_INLINE Real below(Real value, Real peak) {
  return value == -kInfinity<Real> ? 0 : exponential(value - peak);
}

template <typename T>
__global__ void __launch_bounds__(kThreads) summarise_kernel(const Summarise problem) {
  using Real = Accumulator<T>;
  const Position cell(problem.sizes);
  if (cell.n >= problem.sizes.rows) return;
  const T* logits = problem.logits.cell<T>(cell.n, cell.t, cell.u);
  const int64_t stride = problem.logits.class_stride;
  const int label = problem.label(cell.n, cell.t, cell.u);

  Summary<Real> summary = unread_summary<Real>(label);
  if (label >= kNoLabel) {
    summary.blank_logit = widen(logits[problem.blank * stride]);
    summary.label_logit = label == kNoLabel ? -kInfinity<Real> : widen(logits[label * stride]);
    summary.label = static_cast<Real>(label);
  }
  if (label >= kNoLabel && problem.normalise) {
    Real peak = -kInfinity<Real>, others = 0;  // Of this lane's classes so far.
    for (int first = lane_index(); first < problem.classes; first += kBatch * kWarp) {
      Real values[kBatch], next_peak = peak, sum = 0;
      load_batch(values, logits, stride, first, problem.classes);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) next_peak = larger(values[i], next_peak);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int v = first + i * kWarp;
        sum += v == problem.blank || v == label ? 0 : below(values[i], next_peak);
      }
      others = others * below(peak, next_peak) + sum;
      peak = next_peak;
    }
    summary.peak = reduce_warp(peak, Max{});
    summary.others = reduce_warp(others * below(peak, summary.peak), Sum{});
  }
  if (lane_index() == 0) static_cast<Summary<Real>*>(problem.summaries)[cell.index] = summary;
}

template <typename Real>
__global__ void __launch_bounds__(kThreads, 1) solve_kernel(const __grid_constant__ Solve problem) {
  const Lattice<Real> lattice(problem, blockIdx.x, problem.workspace + blockIdx.x * problem.lattice_length());
  lattice.solve(WholeBlock{});
}

template <typename T>
__global__ void __launch_bounds__(kThreads) expand_kernel(const Expand problem) {
  using Real = Accumulator<T>;
  const Position cell(problem.sizes);
  if (cell.n >= problem.sizes.rows) return;
  const T* logits = problem.logits.cell<T>(cell.n, cell.t, cell.u);
  T* gradient = problem.gradient.cell<T>(cell.n, cell.t, cell.u);
  const Real* fields = static_cast<const Real*>(problem.factors) + cell.index * problem.factor_length;
  const Factors<Real> factors = *reinterpret_cast<const Factors<Real>*>(fields);
  const Real upstream = static_cast<const Real*>(problem.upstream)[cell.n], limit = static_cast<Real>(problem.limit);
  const int label = factors.label >= 0 && factors.label < problem.classes ? static_cast<int>(factors.label) : kNoLabel;
  const int classes_read = factors.scale != 0 && upstream != 0 ? problem.classes : 0;

  for (int first = lane_index(); first < problem.classes; first += kBatch * kWarp) {
    Real values[kBatch];
    load_batch(values, logits, problem.logits.class_stride, first, classes_read);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int v = first + i * kWarp;
      // `joint_loss` computes the logits a second time, and rounding may then put one above the peak.
      Real slope = factors.scale * below(smaller(factors.peak, values[i]), factors.peak);
      if (v == problem.blank) slope = factors.blank_gradient;
      if (v == label) slope = factors.label_gradient;
      if (v < problem.classes) gradient[v * problem.gradient.class_stride] = narrow<T>(limited(slope, limit, upstream));
    }
  }
}

unsigned blocks_for(const Sizes& sizes) {
  return static_cast<unsigned>(ceil_div<int64_t>(sizes.cells(), kCellsPerBlock));
}

}  // namespace

void summarise(const Summarise& problem, const Context& context) {
  switch_dtype(problem.dtype, [&](auto tag) {
    launch(summarise_kernel<decltype(tag)>, blocks_for(problem.sizes), kThreads, 0, context, problem);
  });
}

void solve(const Solve& problem, const Context& context) {
  const auto kernel = problem.is_double ? solve_kernel<double> : solve_kernel<float>;
  const unsigned rows = static_cast<unsigned>(problem.sizes.rows);
  launch(kernel, rows, threads_for(problem.sizes.columns, kThreads), 0, context, problem);
}

void expand(const Expand& problem, const Context& context) {
  switch_dtype(problem.dtype, [&](auto tag) {
    launch(expand_kernel<decltype(tag)>, blocks_for(problem.sizes), kThreads, 0, context, problem);
  });
}

}  // namespace tw::cuda
