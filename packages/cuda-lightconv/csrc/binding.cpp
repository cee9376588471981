#include "common/binding.h"

#include "problem.h"

namespace tw {
namespace {

using Triple = std::tuple<int64_t, int64_t, int64_t>;
// x's shape, its layout, its dtype, and the weight's heads, taps and left padding.
using Geometry = std::tuple<Triple, int, int, int64_t, int64_t, int64_t>;

// The values of LAYOUTS in _checks.py.
enum Layout : int { kBCT = 0, kBTC = 1, kTBC = 2 };

// Puts sizes or strides in the order batch, channel, frame.
Triple canonical(const Triple& values, int layout) {
  const auto [first, second, third] = values;
  return layout == kBCT ? values : layout == kBTC ? Triple{first, third, second} : Triple{second, third, first};
}

View view(Address address, const Triple& strides, const Geometry& geometry) {
  const auto [batch, channel, frame] = canonical(strides, std::get<1>(geometry));
  return {pointer(address), batch, channel, frame};
}

// The target is contiguous.
Problem describe(const Geometry& geometry, Address target) {
  const auto& [shape, layout, dtype, heads, taps, padding] = geometry;
  const auto [batch, channels, frames] = canonical(shape, layout);
  Problem p{};
  p.batch = batch;
  p.channels = channels;
  p.frames = frames;
  p.heads = heads;
  p.taps = taps;
  p.padding = padding;
  p.frames_inner = layout == kBCT && frames > 1;
  p.dtype = static_cast<DType>(dtype);
  p.target = {pointer(target), layout == kTBC ? channels : channels * frames, layout == kBCT ? frames : 1,
              layout == kBCT   ? 1
              : layout == kBTC ? channels
                               : channels * batch};
  return p;
}

Parameter parameter(Address address, int dtype) {
  return {pointer(address), dtype == static_cast<int>(DType::kFloat32) || dtype == static_cast<int>(DType::kFloat64)};
}

void run(const Problem& problem, const Context& context) {
  const auto kernel = TW_KERNEL(run, context);
  if (context.backend == Backend::kCuda) return kernel(problem, context);
  const pybind11::gil_scoped_release unlocked;
  kernel(problem, context);
}

void forward(const Geometry& geometry, Address x, const Triple& x_strides, Address weight, int weight_dtype,
             Address bias, int bias_dtype, Address lengths, Address y, const ContextTuple& context) {
  Problem p = describe(geometry, y);
  p.source = view(x, x_strides, geometry);
  p.weight = parameter(weight, weight_dtype);
  p.bias = parameter(bias, bias_dtype);
  p.lengths = pointer<int64_t>(lengths);
  run(p, to_context(context));
}

// dy is filtered with the taps reversed.
Problem describe_backward(const Geometry& geometry, Address dx) {
  Problem p = describe(geometry, dx);
  p.reversed = true;
  p.padding = p.taps - 1 - p.padding;
  return p;
}

// dx or dw may be 0. Then the weight or x, in that order, is not read.
void backward(const Geometry& geometry, Address dy, const Triple& dy_strides, Address x, const Triple& x_strides,
              Address weight, int weight_dtype, Address lengths, Address dx, Address dw, Address workspace,
              const ContextTuple& context) {
  Problem p = describe_backward(geometry, dx);
  p.source = view(dy, dy_strides, geometry);
  p.companion = view(dw ? x : 0, x_strides, geometry);
  p.weight = parameter(weight, weight_dtype);
  p.gradient = parameter(dw, weight_dtype);
  p.lengths = pointer<int64_t>(lengths);
  p.workspace = pointer(workspace);
  run(p, to_context(context));
}

size_t workspace_bytes(const Geometry& geometry, const ContextTuple& tuple) {
  const Context context = to_context(tuple);
  return TW_KERNEL(workspace_bytes, context)(describe_backward(geometry, 0), context);
}

void step(const Triple& shape, int dtype, int64_t heads, int64_t taps, Address history, Address x, Address weight,
          int weight_dtype, Address bias, int bias_dtype, Address next_history, Address y, const ContextTuple& tuple) {
  Step s{};
  std::tie(s.frames, s.batch, s.channels) = shape;
  s.heads = heads;
  s.taps = taps;
  s.dtype = static_cast<DType>(dtype);
  s.history = pointer(history);
  s.x = pointer(x);
  s.next_history = pointer(next_history);
  s.y = pointer(y);
  s.weight = parameter(weight, weight_dtype);
  s.bias = parameter(bias, bias_dtype);
  const Context context = to_context(tuple);
  const auto kernel = TW_KERNEL(step, context);
  if (context.backend == Backend::kCuda) return kernel(s, context);
  const pybind11::gil_scoped_release unlocked;
  kernel(s, context);
}

}  // namespace
}  // namespace tw

PYBIND11_MODULE(TW_MODULE, module) {
  tw::define_probes(module);
  module.def("forward", &tw::forward);
  module.def("backward", &tw::backward);
  module.def("step", &tw::step);
  module.def("workspace_bytes", &tw::workspace_bytes);
}
