// The CPU kernels. Each fills the target, and leaves each item's partial sums of the gradient in the workspace.
#pragma once

#include <vector>

#include "common/cpu/parallel.h"
#include "cpu/plan.h"

namespace tw::TW_ISA {

// With `streams`, the target is aligned and too large for the cache.
bool rows_suit(const Problem& p);
void run_rows(const Problem& p, const RowPlan& plan, int threads, bool streams);

bool channels_suit(const Problem& p);
void run_channels(const Problem& p, const Plan& plan, int threads, bool streams);

// This one suits any problem.
void run_tiles(const Problem& p, const Plan& plan, int threads);

// Runs a plan's items, and gives each thread a Kernel of its own.
template <typename Kernel, typename Plan, typename... More>
void run_items(const Problem& p, const Plan& plan, int threads, More... more) {
  std::vector<Kernel> kernels;
  kernels.reserve(threads);
  for (int i = 0; i < threads; ++i) kernels.emplace_back(p, plan, more...);
  parallel_for(plan.items(), threads, [&](int64_t item, int worker) { kernels[worker].run(item); });
}

}  // namespace tw::TW_ISA
