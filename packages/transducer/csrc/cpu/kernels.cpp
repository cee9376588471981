// The CPU's kernels. A vector holds neighbouring classes of one cell.
#include "common/cpu/lanes.h"
#include "common/cpu/pages.h"
#include "common/cpu/parallel.h"
#include "lattice.h"

namespace tw::TW_ISA {
namespace {

using namespace transducer;

// Threads only pay for themselves beyond some tens of microseconds of work.
int useful_threads(const Context& context, int64_t elements) { return elements < 16384 ? 1 : context.threads; }

// The team that solves a lattice.
struct OneThread {
  int worker() const { return 0; }
  int size() const { return 1; }
  void barrier() const { throw_if_interrupted(); }
  void poll(int64_t step) const {
    if (step % 4096 == 0) throw_if_interrupted();
  }
};

// A vector of up to `count` elements with any stride. Further lanes hold -inf.
template <typename T>
Vec<Accumulator<T>> gather(const T* source, int64_t stride, int count) {
  using Real = Accumulator<T>;
  Real lanes[kLanes<Real>];
  for (int i = 0; i < kLanes<Real>; ++i) lanes[i] = i < count ? widen(source[i * stride]) : -kInfinity<Real>;
  return load(lanes);
}

template <typename T>
void scatter(T* target, int64_t stride, int count, Vec<Accumulator<T>> vector) {
  constexpr int kStep = kLanes<Accumulator<T>>;
  T lanes[kStep];
  store(lanes, vector);
  for (int i = 0; i < std::min(count, kStep); ++i) target[i * stride] = lanes[i];
}

// Copies a cell's logits to `scratch`, up to a whole vector, and returns the largest.
template <typename T, typename Real>
TW_INLINE Real copy_and_find_peak(const T* logits, int64_t stride, int classes, Real* scratch) {
  constexpr int kStep = kLanes<Real>;
  Vec<Real> even = broadcast(-kInfinity<Real>), odd = even;
  int v = 0;
  for (; stride == 1 && v + 2 * kStep <= classes; v += 2 * kStep) {
    const Vec<Real> first = load(logits + v), second = load(logits + v + kStep);
    store(scratch + v, first);
    store(scratch + v + kStep, second);
    even = larger(first, even);
    odd = larger(second, odd);
  }
  for (; v < classes; v += kStep) {
    const bool whole = stride == 1 && v + kStep <= classes;
    const Vec<Real> values = whole ? load(logits + v) : gather(logits + v * stride, stride, classes - v);
    store(scratch + v, values);
    even = larger(values, even);
  }
  return at(fold_max(larger(even, odd)), 0);
}

// The sum of exp(scratch - peak). Meanwhile the memory at `next`, where the next cell usually lies, is fetched.
template <typename T, typename Real>
TW_INLINE Real sum_exponentials(const Real* scratch, int classes, Real peak, const T* next) {
  constexpr int kStep = kLanes<Real>, kBlock = 32 * kStep;  // A longer sum in float32 would lose its small terms.
  double total = 0;
  for (int start = 0; start < classes; start += kBlock) {
    Vec<Real> sum = broadcast(Real(0));
    const int end = std::min(start + kBlock, classes);
#pragma GCC unroll 2
    for (int v = start; v < end; v += kStep) {
      __builtin_prefetch(next + v);
      sum += exp_negative<Real>(load(scratch + v) - peak);
    }
    total += sum_lanes(sum);
  }
  return static_cast<Real>(total);
}

template <typename T, typename Real>
TW_INLINE Summary<Real> summarise_cell(const Summarise& problem, const T* logits, int label, Real* scratch) {
  if (label < kNoLabel) return unread_summary<Real>(label);
  const int64_t stride = problem.logits.class_stride;
  const Real label_logit = label == kNoLabel ? -kInfinity<Real> : widen(logits[label * stride]);
  Summary<Real> summary{widen(logits[problem.blank * stride]), label_logit, 0, 0, static_cast<Real>(label)};
  if (!problem.normalise) return summary;
  summary.peak = copy_and_find_peak(logits, stride, problem.classes, scratch);
  scratch[problem.blank] = -kInfinity<Real>;
  if (label != kNoLabel) scratch[label] = -kInfinity<Real>;
  summary.others = sum_exponentials(scratch, problem.classes, summary.peak, logits + problem.classes);
  return summary;
}

template <typename T, typename Real>
TW_INLINE void expand_cell(const Expand& problem, const T* logits, const Factors<Real> factors, Real upstream,
                           T* gradient) {
  constexpr int kStep = kLanes<Real>;
  const int classes = problem.classes;
  const int64_t from = problem.logits.class_stride, to = problem.gradient.class_stride;
  const Real limit = static_cast<Real>(problem.limit);
  // `joint_loss` computes the logits a second time, and rounding may then put one above the peak.
  const auto slope = [&](Vec<Real> values) TW_INLINE_LAMBDA {
    const Vec<Real> below_peak = smaller(broadcast(Real(0)), values - factors.peak);
    return smaller(broadcast(limit), exp_negative<Real>(below_peak) * factors.scale) * upstream;
  };
  if (factors.scale != 0 && upstream != 0) {
    int v = 0;
    if (from == 1 && to == 1) {
#pragma GCC unroll 2
      for (; v + kStep <= classes; v += kStep) {
        __builtin_prefetch(logits + v + 512);
        store(gradient + v, slope(load(logits + v)));
      }
    }
    for (; v < classes; v += kStep) {
      scatter(gradient + v * to, to, classes - v, slope(gather(logits + v * from, from, classes - v)));
    }
  } else if (to == 1) {
    std::memset(gradient, 0, classes * sizeof(T));
  } else {
    for (int v = 0; v < classes; ++v) gradient[v * to] = T{};
  }
  gradient[problem.blank * to] = narrow<T>(limited(factors.blank_gradient, limit, upstream));
  if (factors.label >= 0 && factors.label < classes) {
    gradient[static_cast<int>(factors.label) * to] = narrow<T>(limited(factors.label_gradient, limit, upstream));
  }
}

}  // namespace

void summarise(const Summarise& problem, const Context& context) {
  const Sizes& sizes = problem.sizes;
  const int threads = useful_threads(context, sizes.cells() * problem.classes);
  switch_dtype(problem.dtype, [&](auto tag) {
    using T = decltype(tag);
    using Real = Accumulator<T>;
    parallel_for(sizes.rows * sizes.frames, threads, [&](int64_t frame, int worker) {
      const FlushSubnormals flush;
      const int64_t n = frame / sizes.frames, t = frame % sizes.frames;
      Real* scratch = static_cast<Real*>(problem.scratch) + worker * scratch_length(problem.classes);
      Summary<Real>* summaries = static_cast<Summary<Real>*>(problem.summaries) + frame * sizes.columns;
      for (int64_t u = 0; u < sizes.columns; ++u) {
        summaries[u] = summarise_cell(problem, problem.logits.cell<T>(n, t, u), problem.label(n, t, u), scratch);
      }
    });
  });
}

void solve(const Solve& problem, const Context& context) {
  parallel_for(problem.sizes.rows, useful_threads(context, 64 * problem.sizes.cells()), [&](int64_t row, int worker) {
    const FlushSubnormals flush;
    double* workspace = problem.workspace + worker * problem.lattice_length();
    if (problem.is_double) {
      Lattice<double>(problem, row, workspace).solve(OneThread{});
    } else {
      Lattice<float>(problem, row, workspace).solve(OneThread{});
    }
  });
}

void expand(const Expand& problem, const Context& context) {
  const Sizes& sizes = problem.sizes;
  const int64_t elements = sizes.cells() * problem.classes;
  switch_dtype(problem.dtype, [&](auto tag) {
    using T = decltype(tag);
    using Real = Accumulator<T>;
    if (problem.gradient.data != problem.logits.data) prepare_result(problem.gradient.data, elements * sizeof(T));
    parallel_for(sizes.rows * sizes.frames, useful_threads(context, elements), [&](int64_t frame, int) {
      const FlushSubnormals flush;
      const int64_t n = frame / sizes.frames, t = frame % sizes.frames;
      const Real upstream = static_cast<const Real*>(problem.upstream)[n];
      const Real* factors = static_cast<const Real*>(problem.factors) + frame * sizes.columns * problem.factor_length;
      for (int64_t u = 0; u < sizes.columns; ++u, factors += problem.factor_length) {
        expand_cell(problem, problem.logits.cell<T>(n, t, u), *reinterpret_cast<const Factors<Real>*>(factors),
                    upstream, problem.gradient.cell<T>(n, t, u));
      }
    });
  });
}

}  // namespace tw::TW_ISA
