// The kernels of _stages.py. Each checks its tensors, allocates its results and launches.
#include "common/binding.h"

#include <cmath>

#include "problem.h"

namespace tw::transducer {
namespace {

constexpr int64_t kMaxCells = (int64_t{1} << 31) - 1;  // What one grid of a GPU holds. Offsets have 64 bits.

Strided to_strided(const Tensor& tensor) {
  return {tensor.data, tensor.strides[0], tensor.strides[1], tensor.strides[2], tensor.strides[3]};
}

Sizes sizes_of(const Tensor& tensor) {
  const Shape& shape = tensor.expect_rank(4).expect_real().shape;
  if (shape.is_empty()) tensor.refuse("not be empty");
  const Sizes sizes{shape[0], shape[1], shape[2]};
  if (sizes.cells() > kMaxCells || shape[3] > kMaxClasses)
    tensor.refuse("have under 2^31 cells, and up to 2^24 classes");
  return sizes;
}

Shape per_cell(const Sizes& sizes, int64_t fields) { return {sizes.rows, sizes.frames, sizes.columns, fields}; }

int blank_of(const Call& call, const Tensor& logits) {
  const int64_t blank = call.integer("blank");
  if (blank < 0 || blank >= logits.shape[3]) logits.refuse("have the blank, " + std::to_string(blank) + ", as a class");
  return static_cast<int>(blank);
}

// Contiguous int64 values on the call's device. No value on the host becomes an argument of a launch.
Tensor integers(const Call& call, const char* name, const Shape& shape) {
  return call.contiguous(call.tensor(name).expect_element({Element::kInt64}).expect_shape(shape));
}

struct RowLengths {
  Tensor frames, labels;

  RowLengths(const Call& call, const Sizes& sizes)
      : frames(integers(call, "logit_lengths", {sizes.rows})), labels(integers(call, "target_lengths", {sizes.rows})) {}

  Lengths pointers() const {
    return {static_cast<const int64_t*>(frames.data), static_cast<const int64_t*>(labels.data)};
  }
};

bool is_cuda(const Call& call) { return call.context.backend == Backend::kCuda; }

py::object summarise(const Call& call) {
  const Tensor logits = call.tensor("logits");
  Summarise problem{};
  problem.sizes = sizes_of(logits);
  problem.logits = to_strided(logits);
  problem.dtype = logits.dtype();
  problem.classes = static_cast<int>(logits.shape[3]);
  problem.blank = blank_of(call, logits);
  problem.normalise = call.flag("normalise");
  problem.target_width = call.tensor("targets").expect_rank(2).shape[1];

  const RowLengths lengths(call, problem.sizes);
  const Tensor targets = integers(call, "targets", {problem.sizes.rows, problem.target_width});
  const int64_t threads = is_cuda(call) ? 0 : call.context.threads;
  const Tensor scratch = call.empty({threads, scratch_length(problem.classes)}, logits.accumulator());
  const Tensor summaries = call.empty(per_cell(problem.sizes, kSummaryFields), logits.accumulator());
  problem.lengths = lengths.pointers();
  problem.targets = static_cast<const int64_t*>(targets.data);
  problem.scratch = scratch.data;
  problem.summaries = summaries.data;
  call.launch(TW_KERNEL(summarise, call.context), problem);
  return summaries.object;
}

// Returns the losses and the factors.
py::object solve(const Call& call) {
  const Tensor summaries = call.contiguous(call.tensor("summaries"));
  Solve problem{};
  const Sizes sizes = problem.sizes = sizes_of(summaries);
  summaries.expect_element({Element::kFloat32, Element::kFloat64}).expect_shape(per_cell(sizes, kSummaryFields));
  problem.is_double = summaries.element == Element::kFloat64;
  problem.normalise = call.flag("normalise");
  problem.sigma = call.argument("sigma").cast<double>();
  for (const py::handle item : call.argument("durations")) {
    const int64_t duration = to_integer(item);
    if (problem.duration_count == kMaxDurations || duration < 0) {
      throw std::invalid_argument("durations must be at most 64 integers, none of them negative");
    }
    problem.durations[problem.duration_count++] = static_cast<int>(std::min(duration, kMaxCells));
  }

  Tensor duration_logits;
  if (problem.duration_count) {
    const Tensor given = call.tensor("duration_logits").expect_element({summaries.element});
    duration_logits = call.contiguous(given.expect_shape(per_cell(sizes, problem.duration_count)));
  }
  const RowLengths lengths(call, sizes);
  const int64_t lattices = is_cuda(call) ? sizes.rows : std::min<int64_t>(sizes.rows, call.context.threads);
  const Tensor workspace = call.empty({lattices, problem.lattice_length()}, Element::kFloat64);
  const Tensor losses = call.empty({sizes.rows}, summaries.element);
  const Tensor factors = call.empty(per_cell(sizes, kFactorFields + problem.duration_count), summaries.element);
  problem.lengths = lengths.pointers();
  problem.summaries = summaries.data;
  problem.duration_logits = duration_logits.data;
  problem.workspace = static_cast<double*>(workspace.data);
  problem.losses = losses.data;
  problem.factors = factors.data;
  call.launch(TW_KERNEL(solve, call.context), problem);
  return py::make_tuple(losses.object, factors.object);
}

// Writes the logits' gradient, which may take their place.
py::object expand(const Call& call) {
  const Tensor logits = call.tensor("logits");
  Expand problem{};
  const Sizes sizes = problem.sizes = sizes_of(logits);
  const Tensor given = call.tensor("factors").expect_rank(4).expect_element({logits.accumulator()});
  problem.factor_length = std::max<int64_t>(given.shape[3], kFactorFields);
  const Tensor factors = call.contiguous(given.expect_shape(per_cell(sizes, problem.factor_length)));
  const Tensor upstream =
      call.contiguous(call.tensor("upstream").expect_element({logits.accumulator()}).expect_shape({sizes.rows}));
  const double clamp = call.argument("clamp").cast<double>();
  const Tensor gradient = call.flag("in_place") ? logits : call.empty_like(logits);
  problem.logits = to_strided(logits);
  problem.gradient = to_strided(gradient);
  problem.dtype = logits.dtype();
  problem.classes = static_cast<int>(logits.shape[3]);
  problem.blank = blank_of(call, logits);
  problem.factors = factors.data;
  problem.upstream = upstream.data;
  problem.limit = clamp > 0 ? clamp : HUGE_VAL;
  call.launch(TW_KERNEL(expand, call.context), problem);
  return gradient.object;
}

}  // namespace
}  // namespace tw::transducer

PYBIND11_MODULE(TW_MODULE, module) {
  using namespace tw::transducer;
  tw::define_module(module);
  tw::define_kernel(module, "summarise", summarise);
  tw::define_kernel(module, "solve", solve);
  tw::define_kernel(module, "expand", expand);
}
