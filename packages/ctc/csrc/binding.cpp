// The kernels of _operators.py. Each checks its tensors, allocates its results and launches.
#include "common/binding.h"

#include "common/binding/count.h"
#include "problem.h"
#include "scan.h"

namespace tw::ctc {
namespace {

constexpr int64_t kMaxSize = 1 << 29;  // The kernels count frames, classes and states with 32 bits. Offsets have 64.
constexpr uintptr_t kSavedAlignment = 64;

Scores to_scores(const Tensor& scores) {
  return {scores.data, scores.strides[0], scores.strides[1], scores.strides[2]};
}

Integers to_integers(const Tensor& tensor) {
  return {tensor.data, tensor.strides[tensor.shape.rank - 1], tensor.element == Element::kInt64, tensor.on_host};
}

// All but `longest` and `pairs`.
Sizes sizes_of(const Tensor& scores) {
  const Shape& shape = scores.expect_rank(3).expect_real().shape;
  if (shape.is_empty()) scores.refuse("not be empty");
  if (std::max({shape[0], shape[1], shape[2]}) > kMaxSize) {
    throw std::runtime_error("each size of log_probs must be at most " + std::to_string(kMaxSize) +
                             ", but its shape is " + shape.text());
  }
  return {shape[0], shape[1], shape[2], 0, 0, scores.dtype()};
}

template <typename Number>
Number count_pairs(bool concatenated, const Number& width, const Number& rows, const Number& longest) {
  return concatenated ? width + rows : rows * (longest + 1);
}

// Sizes as the shapes of the scores and the targets bound them, which may be symbolic.
struct ShapeSizes {
  Count frames, rows, classes, longest = 0, pairs = 0;
  bool is_double;

  ShapeSizes(py::handle scores, py::handle targets)
      : frames(size(scores, 0)),
        rows(size(scores, 1)),
        classes(size(scores, 2)),
        is_double(info(Element::kFloat64).dtype.is(py::object(scores.attr("dtype")))) {
    const Count width = size(targets, -1);
    longest = least(frames, width);
    pairs = count_pairs(py::len(targets.attr("shape")) == 1, width, rows, longest);
  }

  Count columns() const { return least(rows * classes, pairs); }
  int64_t real_bytes() const { return is_double ? 8 : 4; }

  // The size of the `torch.library` operator's second result.
  py::object saved_bytes() const {
    ArenaBound arena;
    Saved(*this, true, arena);
    return arena.bytes.value;
  }

  static Count size(py::handle tensor, int axis) { return Count(py::object(tensor.attr("shape")[py::int_(axis)])); }
};

int64_t saved_bytes(const Sizes& sizes, bool with_gradients) {
  Arena arena(nullptr);
  Saved(sizes, with_gradients, arena);
  return arena.bytes();
}

// A call's scores, targets and lengths. Those on the host have been checked.
struct Inputs {
  Tensor scores, targets, input_lengths, target_lengths;
  Batch batch;

  explicit Inputs(const Call& call)
      : scores(call.tensor("log_probs")),
        targets(call.indices("targets")),
        input_lengths(call.indices("input_lengths")),
        target_lengths(call.indices("target_lengths")) {
    Sizes& sizes = batch.sizes = sizes_of(scores);
    const bool concatenated = targets.shape.rank == 1;
    if (!concatenated) targets.expect_rank(2).expect_shape({sizes.rows, targets.shape[1]});
    const int64_t blank = call.integer("blank");
    if (blank < 0 || blank >= sizes.classes) scores.refuse("have the blank, " + std::to_string(blank) + ", as a class");
    batch.scores = to_scores(scores);
    batch.input_lengths = to_integers(input_lengths.expect_shape({sizes.rows}));
    batch.target_lengths = to_integers(target_lengths.expect_shape({sizes.rows}));
    batch.target_width = targets.shape[targets.shape.rank - 1];
    batch.blank = static_cast<int>(blank);
    point_to_targets();

    sizes.longest = std::min(sizes.frames, scan(batch));
    sizes.pairs = count_pairs(concatenated, batch.target_width, sizes.rows, sizes.longest);
    if (targets.on_host && !scores.on_host) {
      targets = call.upload(targets);
      point_to_targets();
    }
  }

  void point_to_targets() {
    batch.targets = to_integers(targets);
    batch.target_row_stride = targets.shape.rank == 1 ? -1 : targets.strides[0];
  }
};

// Returns the loss, what the backward pass needs or None, and the count of pairs that this was laid out for.
py::object loss_forward(const Call& call) {
  Inputs inputs(call);
  Sizes& sizes = inputs.batch.sizes;
  const bool save = call.flag("save");
  const int64_t reduction = call.integer("reduction");
  if (reduction < 0 || reduction > 2) throw std::invalid_argument("reduction must be 0, 1 or 2");

  Tensor saved;
  if (save && call.traced) {  // loss_backward has only shapes to go by.
    const ShapeSizes bounds(inputs.scores.object, inputs.targets.object);
    sizes.pairs = to_integer(bounds.pairs.value);
    saved = call.bytes(to_integer(bounds.saved_bytes()));
    call_method(saved.object, TW_NAME("zero_"));
  } else if (save) {
    saved = call.bytes(saved_bytes(sizes, true));
  }
  // Without gradients nothing outlives the call, so the workspace starts with the little that would be saved.
  const int64_t unsaved = save ? 0 : saved_bytes(sizes, false);
  const Tensor workspace = call.bytes(unsaved + TW_KERNEL(forward_bytes, call.context)(sizes, save, call.context));
  const Tensor loss = call.empty(reduction ? Shape{} : Shape{sizes.rows}, inputs.scores.accumulator());

  Arena arena(save ? saved.data : workspace.data);
  Forward forward{};
  forward.batch = inputs.batch;
  forward.reduction = static_cast<Reduction>(reduction);
  forward.zero_infinity = call.flag("zero_infinity");
  forward.from_logits = call.flag("from_logits");
  forward.with_gradients = save;
  forward.saved = Saved(sizes, save, arena);
  forward.workspace = static_cast<char*>(workspace.data) + unsaved;
  forward.loss = loss.data;
  call.launch(TW_KERNEL(forward, call.context), forward);
  return py::make_tuple(loss.object, saved.object, sizes.pairs);
}

// Returns the gradient, laid out like the scores.
py::object write_gradient(const Call& call, const Tensor& scores, const Tensor& given, int64_t pairs) {
  Sizes sizes = sizes_of(scores);
  sizes.pairs = pairs;
  const Tensor upstream = call.tensor("upstream");
  upstream.expect_element({scores.accumulator()}).expect_shape(upstream.shape.rank ? Shape{sizes.rows} : Shape{});
  given.expect_element({Element::kByte}).expect_rank(1);
  if (pairs < sizes.rows || given.shape[0] < saved_bytes(sizes, true)) given.refuse("come from the same log_probs");
  const Tensor saved = call.contiguous(given, kSavedAlignment);  // `vmap` and saved-tensor hooks return views.
  const Tensor gradient = call.empty_like(scores);

  Arena arena(saved.data);
  Backward backward{};
  backward.sizes = sizes;
  backward.scores = to_scores(scores);
  backward.gradient = to_scores(gradient);
  backward.from_logits = call.flag("from_logits");
  backward.saved = Saved(sizes, true, arena);
  backward.upstream = upstream.data;
  backward.upstream_stride = upstream.shape.rank ? upstream.strides[0] : 0;
  call.launch(TW_KERNEL(backward, call.context), backward);
  return gradient.object;
}

py::object loss_backward(const Call& call) {
  const Tensor scores = call.tensor("log_probs"), saved = call.tensor("saved");
  const ShapeSizes bounds(scores.expect_rank(3).object, call.argument("targets"));
  saved.expect_shape({to_integer(bounds.saved_bytes())});
  return write_gradient(call, scores, saved, to_integer(bounds.pairs.value));
}

py::object expand_gradient(const Call& call) {
  return write_gradient(call, call.tensor("log_probs"), call.tensor("saved"), call.integer("pairs"));
}

py::object best_path(const Call& call) {
  const Inputs inputs(call);
  const Sizes& sizes = inputs.batch.sizes;
  const Tensor workspace = call.bytes(TW_KERNEL(align_bytes, call.context)(sizes, call.context));
  const Tensor labels = call.empty({sizes.rows, sizes.frames}, Element::kInt64);
  const Tensor scores = call.empty({sizes.rows, sizes.frames}, inputs.scores.element);

  Alignment alignment{};
  alignment.batch = inputs.batch;
  alignment.workspace = workspace.data;
  alignment.labels = static_cast<int64_t*>(labels.data);
  alignment.scores = scores.data;
  call.launch(TW_KERNEL(align, call.context), alignment);
  return py::make_tuple(labels.object, scores.object);
}

}  // namespace
}  // namespace tw::ctc

PYBIND11_MODULE(TW_MODULE, module) {
  using namespace tw::ctc;
  tw::define_module(module);
  tw::define_kernel(module, "loss_forward", loss_forward);
  tw::define_kernel(module, "loss_backward", loss_backward);
  tw::define_kernel(module, "expand_gradient", expand_gradient);
  tw::define_kernel(module, "best_path", best_path);
  module.def("saved_bytes", [](pybind11::handle scores, pybind11::handle targets) {
    return ShapeSizes(scores, targets).saved_bytes();
  });
}
