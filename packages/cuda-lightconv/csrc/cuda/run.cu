// Picks the kernels for a call, and runs the second pass of the weight gradient.
#include "cuda/kernels.cuh"

namespace tw::cuda {
namespace {

constexpr int64_t kFewFrames = 4;  // A tile of so few would be mostly empty.
constexpr int kReduceRows = 16;

struct Route {
  void (*run)(const Problem&, const Context&);
  Partials partials;
};

Route choose(const Problem& p, bool gradient, const Context& context) {
  if (p.frames > kFewFrames && Schedule::serves(p)) {
    const DeviceInfo device = device_info(context.device);
    if (const auto partials = toeplitz::plan(p, gradient, device)) return {toeplitz::run, *partials};
    if (const auto partials = depthwise::plan(p, gradient, device)) return {depthwise::run, *partials};
    if (const auto partials = sliding::plan(p, gradient, device)) return {sliding::run, *partials};
  }
  return {direct::run, direct::plan(p)};
}

// A block adds up 32 taps of one head, in a fixed order.
template <typename T>
__global__ void __launch_bounds__(32 * kReduceRows) reduce_kernel(const Problem p, const Partials partials) {
  using S = Accumulator<T>;
  __shared__ double totals[kReduceRows][32];
  const int lane = threadIdx.x % 32, row = threadIdx.x / 32;
  const int64_t head = blockIdx.x % p.heads, k = blockIdx.x / p.heads * 32 + lane;
  const int64_t units = p.head_channels() / partials.unit, terms = k < p.taps ? partials.groups * units : 0;
  const S* sums = static_cast<const S*>(p.workspace) + head * units * p.taps + k;
  const int64_t skipped = (p.heads - 1) * units;  // The other heads' units, between one group and the next.
  double total = 0;
  for (int64_t first = row; first < terms; first += 8 * kReduceRows) {
    S values[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int64_t term = first + i * kReduceRows;
      values[i] = term < terms ? sums[(term + term / units * skipped) * p.taps] : 0;
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) total += values[i];
  }
  totals[row][lane] = total;
  __syncthreads();
  if (row > 0 || k >= p.taps) return;
  for (int other = 1; other < kReduceRows; ++other) total += totals[other][lane];
  write<T>(p.gradient, p.tap_index(head, k), static_cast<S>(total));
}

}  // namespace

size_t workspace_bytes(const Problem& p, const Context& context) {
  const Partials partials = choose(p, true, context).partials;
  return partials.groups * (p.channels / partials.unit) * p.taps * (p.dtype == DType::kFloat64 ? 8 : 4);
}

void run(const Problem& p, const Context& context) {
  const Route route = choose(p, p.gradient.data, context);
  route.run(p, context);
  if (!p.gradient.data) return;
  switch_dtype(p.dtype, [&](auto tag) {
    const unsigned grid = grid_of(p.heads * ceil_div<int64_t>(p.taps, 32));
    launch(reduce_kernel<decltype(tag)>, grid, 32 * kReduceRows, 0, context, p, route.partials);
  });
}

}  // namespace tw::cuda
