// The kernels of _operators.py. Each checks its tensors, allocates its results and launches.
#include "common/binding.h"

#include "problem.h"

namespace tw {
namespace {

constexpr int64_t kMaxStepFrames = 4;  // A step reads the history once for each frame.

// Where the batch, channel and time axes are.
struct Layout {
  int batch, channel, frame;

  explicit Layout(std::string_view name) {
    if (name != "BCT" && name != "BTC" && name != "TBC") {
      throw std::invalid_argument("layout must be one of 'BCT', 'BTC', 'TBC', got '" + std::string(name) + "'");
    }
    const auto find = [&](char axis) { return static_cast<int>(name.find(axis)); };
    batch = find('B'), channel = find('C'), frame = find('T');
  }

  View view(const Tensor& tensor) const {
    return {tensor.data, tensor.strides[batch], tensor.strides[channel], tensor.strides[frame]};
  }

  // For a contiguous result. torch leaves the stride of an axis of size 1 open, and the kernels do not.
  View result_view(const Shape& shape, void* data) const {
    const Shape strides = shape.contiguous_strides();
    return {data, strides[batch], strides[channel], strides[frame]};
  }
};

Parameter to_parameter(const Tensor& tensor) { return {tensor.data, tensor.element == tensor.accumulator()}; }

Tensor read_weight(const Call& call, const Tensor& x, int64_t channels) {
  const Tensor weight = call.tensor("weight");
  weight.expect_rank(2).expect_element({x.element, x.accumulator()});
  if (weight.shape.is_empty() || channels % weight.shape[0]) {
    weight.refuse("have taps, and heads that divide " + std::to_string(channels) + " channels");
  }
  return call.contiguous(weight);
}

Tensor read_bias(const Call& call, const Tensor& x, int64_t channels) {
  const Tensor bias = call.optional_tensor("bias");
  return call.contiguous(bias.expect_shape({channels}).expect_element({x.element, x.accumulator()}));
}

Tensor contiguous_like(const Call& call, const Tensor& x) {
  return x.is_contiguous() ? call.empty_like(x) : call.empty(x.shape, x.element);
}

// What the forward and the backward pass share. The source is x or dy.
struct Filter {
  Layout layout;
  Tensor source, weight, lengths;
  Problem problem{};

  Filter(const Call& call, const char* name) : layout(call.text("layout")), source(call.tensor(name)) {
    const Shape& shape = source.expect_rank(3).expect_real().shape;
    problem.batch = shape[layout.batch];
    problem.channels = shape[layout.channel];
    problem.frames = shape[layout.frame];
    weight = read_weight(call, source, problem.channels);
    lengths = call.optional_tensor("lengths");
    lengths = call.contiguous(lengths.expect_shape({problem.batch}).expect_element({Element::kInt64}));
    problem.heads = weight.shape[0];
    problem.taps = weight.shape[1];
    problem.padding = call.integer("padding_l");
    if (problem.padding < 0 || problem.padding >= problem.taps) {
      weight.refuse("have a tap at padding_l, which is " + std::to_string(problem.padding));
    }
    problem.frames_inner = layout.frame == 2 && problem.frames > 1;
    problem.dtype = source.dtype();
    problem.source = layout.view(source);
    problem.weight = to_parameter(weight);
    problem.lengths = static_cast<const int64_t*>(lengths.data);
  }
};

py::object convolve(const Call& call) {
  Filter filter(call, "x");
  Problem& problem = filter.problem;
  const Tensor bias = read_bias(call, filter.source, problem.channels), y = contiguous_like(call, filter.source);
  problem.bias = to_parameter(bias);
  problem.target = filter.layout.result_view(y.shape, y.data);
  if (!y.shape.is_empty()) call.launch(TW_KERNEL(run, call.context), problem);
  return y.object;
}

// dy is filtered with the taps reversed. A gradient that is not asked for is None.
py::object differentiate(const Call& call) {
  Filter filter(call, "dy");
  Problem& problem = filter.problem;
  const Tensor &dy = filter.source, x = call.optional_tensor("x");
  x.expect_shape(dy.shape).expect_element({dy.element});
  const Tensor dx = call.flag("input_gradient") ? contiguous_like(call, dy) : Tensor{};
  const Tensor dw = x ? call.empty_like(filter.weight) : Tensor{};
  if (dy.shape.is_empty()) {
    if (dw) call_method(dw.object, TW_NAME("zero_"));
  } else if (dx || dw) {
    problem.reversed = true;
    problem.padding = problem.taps - 1 - problem.padding;
    problem.target = filter.layout.result_view(dy.shape, dx.data);
    problem.companion = filter.layout.view(x);
    problem.gradient = {dw.data, problem.weight.wide};
    const Tensor workspace =
        dw ? call.bytes(TW_KERNEL(workspace_bytes, call.context)(problem, call.context)) : Tensor{};
    problem.workspace = workspace.data;
    call.launch(TW_KERNEL(run, call.context), problem);
  }
  return py::make_tuple(dx.object, dw.object);
}

py::object decode(const Call& call) {
  const Tensor given = call.tensor("x");
  const Shape& shape = given.expect_rank(3).expect_real().shape;
  if (shape.is_empty() || shape[0] > kMaxStepFrames) return py::none();
  const Tensor x = call.contiguous(given), weight = read_weight(call, x, shape[2]), bias = read_bias(call, x, shape[2]);
  const Tensor history = call.contiguous(
      call.tensor("history").expect_shape({weight.shape[1] - 1, shape[1], shape[2]}).expect_element({x.element}));
  const Tensor y = call.empty_like(x), next_history = call.empty_like(history);

  Step step{};
  step.frames = shape[0];
  step.batch = shape[1];
  step.channels = shape[2];
  step.heads = weight.shape[0];
  step.taps = weight.shape[1];
  step.dtype = x.dtype();
  step.history = history.data;
  step.x = x.data;
  step.next_history = next_history.data;
  step.y = y.data;
  step.weight = to_parameter(weight);
  step.bias = to_parameter(bias);
  call.launch(TW_KERNEL(step, call.context), step);
  return py::make_tuple(y.object, next_history.object);
}

}  // namespace
}  // namespace tw

PYBIND11_MODULE(TW_MODULE, module) {
  tw::define_module(module);
  tw::define_kernel(module, "forward", tw::convolve);
  tw::define_kernel(module, "backward", tw::differentiate);
  tw::define_kernel(module, "step", tw::decode);
}
