// Picks a kernel, shares the call out among threads, and runs the second pass of the weight gradient.
#include <vector>

#include "cpu/call.h"
#include "cpu/kernels.h"

namespace tw::TW_ISA {
namespace {

// Adds the items' partial sums in a fixed order.
template <typename T, typename Plan>
void reduce_partials(const Problem& p, const Plan& plan) {
  using S = Accumulator<T>;
  if (!p.gradient.data) return;
  std::vector<double> totals(p.heads * p.taps);
  for (int64_t item = 0; item < plan.items(); ++item) {
    const double* partials = static_cast<double*>(p.workspace) + item * plan.block_heads * p.taps;
    const int64_t head = item % plan.blocks * plan.width / p.head_channels();
    const int64_t count = std::min(plan.block_heads, p.heads - head) * p.taps;
    for (int64_t i = 0; i < count; ++i) totals[head * p.taps + i] += partials[i];
  }
  for (int64_t head = 0; head < p.heads; ++head) {
    for (int64_t k = 0; k < p.taps; ++k) {
      const S total = static_cast<S>(totals[head * p.taps + k]);
      if (p.gradient.wide) {
        static_cast<S*>(p.gradient.data)[p.tap_index(head, k)] = total;
      } else {
        static_cast<T*>(p.gradient.data)[p.tap_index(head, k)] = narrow<T>(total);
      }
    }
  }
}

template <typename T>
void run_as(const Problem& p, const Context& context) {
  const int64_t elements = p.batch * p.channels * p.frames;
  const bool streams = prepare_result(p.target.data, elements * sizeof(T));
  if (rows_suit(p)) {
    const RowPlan plan(p);
    run_rows(p, plan, worthwhile_threads(context, plan.items(), elements), streams);
    return reduce_partials<T>(p, plan);
  }
  const Plan plan(p);
  const int threads = worthwhile_threads(context, plan.items(), elements);
  channels_suit(p) ? run_channels(p, plan, threads, streams) : run_tiles(p, plan, threads);
  reduce_partials<T>(p, plan);
}

}  // namespace

// Strides are not known yet, so this is enough for either kernel.
size_t workspace_bytes(const Problem& p, const Context&) {
  const Plan plan(p);
  const int64_t rows = RowPlan::suits_shape(p) ? RowPlan(p).items() * RowPlan(p).block_heads : 0;
  return std::max(rows, plan.items() * plan.block_heads) * p.taps * sizeof(double);
}

void run(const Problem& p, const Context& context) {
  switch_dtype(p.dtype, [&](auto tag) { run_as<decltype(tag)>(p, context); });
}

}  // namespace tw::TW_ISA
