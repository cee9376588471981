// Shares a call out among threads, and runs the second pass of the weight gradient.
#include <sys/mman.h>

#include <vector>

#include "common/cpu/parallel.h"
#include "cpu/worker.h"

namespace tw::TW_ISA {
namespace {

// A large result is often fresh from the system, and 4 KiB page faults would then take longer than the kernel.
void advise_huge_pages(const Problem& p, int64_t element_bytes) {
  constexpr uintptr_t kHuge = 1 << 21;
  const uintptr_t address = reinterpret_cast<uintptr_t>(p.target.data), first = ceil_div(address, kHuge);
  const uintptr_t last = (address + p.batch * p.channels * p.target_frames * element_bytes) / kHuge;
  if (address && last > first + 1)
    madvise(reinterpret_cast<void*>(first * kHuge), (last - first) * kHuge, MADV_HUGEPAGE);
}

// Adds the items' partial sums in a fixed order.
template <typename T>
void reduce_partials(const Problem& p, const Plan& plan) {
  using S = Accumulator<T>;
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

}  // namespace

size_t workspace_bytes(const Problem& problem, const Context&) {
  const Plan plan(problem);
  return plan.items() * plan.block_heads * problem.taps * sizeof(double);
}

void run(const Problem& p, const Context& context) {
  const Plan plan(p);
  const int64_t items = plan.items();
  // Waking a thread costs about as much as this many elements.
  const int64_t worthwhile = 1 + p.batch * p.channels * p.frames / 32768;
  const int threads = static_cast<int>(std::min<int64_t>({context.threads, items, worthwhile}));
  switch_dtype(p.dtype, [&](auto tag) {
    using T = decltype(tag);
    advise_huge_pages(p, sizeof(T));
    std::vector<Worker<T>> workers;
    workers.reserve(threads);
    for (int i = 0; i < threads; ++i) workers.emplace_back(p, plan);
    parallel_for(items, threads, [&](int64_t item, int worker) { workers[worker].run(item); });
    if (p.gradient.data) reduce_partials<T>(p, plan);
  });
}

}  // namespace tw::TW_ISA
