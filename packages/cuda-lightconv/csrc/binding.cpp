// The kernels of _operators.py. Each checks its tensors, allocates its results and launches.
#include "dynamic/binding.h"
#include "arguments.h"

namespace tw {
namespace {

Tensor read_weight(const Call& call, Filter& filter) {
  const Tensor given = call.tensor("weight");
  filter.set_taps(given.expect_rank(2), given.shape[0], given.shape[1]);
  const Tensor weight = call.contiguous(given);
  filter.problem.weight = to_parameter(weight);
  return weight;
}

template <Activation Kind>
py::object convolve(const Call& call) {
  Filter filter(call, "x");
  Problem& problem = filter.problem;
  const Tensor weight = read_weight(call, filter), bias = read_bias(call, filter.source, problem.channels);
  const Tensor dy = Kind == Activation::kSiluGradient ? filter.set_second_input(call.tensor("dy")) : Tensor{};
  const Tensor y = filter.make_target(call);
  problem.bias = to_parameter(bias);
  problem.activation = Kind;
  if (!y.shape.is_empty()) call.launch(TW_KERNEL(run, call.context), problem);
  return y.object;
}

// A gradient that is not asked for is None.
py::object differentiate(const Call& call) {
  Filter filter(call, "dy");
  Problem& problem = filter.problem;
  const Tensor weight = read_weight(call, filter), x = filter.set_second_input(call.optional_tensor("x"));
  const Tensor dx = call.flag("input_gradient") ? filter.make_target(call) : Tensor{};
  const Tensor dw = x ? call.empty_like(weight) : Tensor{};
  if (filter.source.shape.is_empty()) {
    if (dw) call_method(dw.object, TW_NAME("zero_"));
  } else if (dx || dw) {
    filter.reverse();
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
  if (shape.is_empty()) given.refuse("not be empty");
  const Tensor x = call.contiguous(given), weight = call.contiguous(call.tensor("weight").expect_rank(2));
  check_taps(weight, x, shape[2], weight.shape[0], weight.shape[1]);
  const Tensor bias = read_bias(call, x, shape[2]);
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
  tw::define_kernel(module, "forward", tw::convolve<tw::Activation::kNone>);
  tw::define_kernel(module, "silu_forward", tw::convolve<tw::Activation::kSilu>);
  tw::define_kernel(module, "silu_backward", tw::convolve<tw::Activation::kSiluGradient>);
  tw::define_kernel(module, "backward", tw::differentiate);
  tw::define_kernel(module, "step", tw::decode);
  tw::define_kernel(module, "dynamic_forward", tw::dynamic_forward);
  tw::define_kernel(module, "dynamic_backward", tw::dynamic_backward);
}
