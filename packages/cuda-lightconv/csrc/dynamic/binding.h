// The kernels of _dynamic/operators.py.
#pragma once

#include "arguments.h"
#include "dynamic/problem.h"

namespace tw {

// The taps have x's axes, with heads and taps in place of the channels.
inline int taps_axis(const Layout& layout, int axis) { return axis + (axis > layout.channel); }

inline FrameTaps to_frame_taps(const Layout& layout, const Tensor& tensor) {
  const Shape& strides = tensor.strides;
  return {to_parameter(tensor), strides[taps_axis(layout, layout.batch)], strides[taps_axis(layout, layout.frame)],
          strides[layout.channel], strides[layout.channel + 1]};
}

inline Tensor read_taps(const Call& call, Filter& filter) {
  const Layout& layout = filter.layout;
  const Tensor taps = call.tensor("taps");
  Shape wanted = taps.expect_rank(4).shape;
  wanted.of[taps_axis(layout, layout.batch)] = filter.problem.batch;
  wanted.of[taps_axis(layout, layout.frame)] = filter.problem.frames;
  filter.set_taps(taps.expect_shape(wanted), wanted[layout.channel], wanted[layout.channel + 1]);
  return taps;
}

inline void launch_dynamic(const Call& call, const Filter& filter, const Tensor& taps, const Tensor& gradient) {
  const Dynamic dynamic{filter.problem, to_frame_taps(filter.layout, taps), to_frame_taps(filter.layout, gradient),
                        call.flag("softmax")};
  call.launch(TW_KERNEL(run_dynamic, call.context), dynamic);
}

inline py::object dynamic_forward(const Call& call) {
  Filter filter(call, "x");
  const Tensor taps = read_taps(call, filter), bias = read_bias(call, filter.source, filter.problem.channels);
  const Tensor y = filter.make_target(call);
  filter.problem.bias = to_parameter(bias);
  if (!y.shape.is_empty()) launch_dynamic(call, filter, taps, {});
  return y.object;
}

// A gradient that is not asked for is None.
inline py::object dynamic_backward(const Call& call) {
  Filter filter(call, "dy");
  const Tensor taps = read_taps(call, filter), x = filter.set_second_input(call.optional_tensor("x"));
  const Tensor dx = call.flag("input_gradient") ? filter.make_target(call) : Tensor{};
  const Tensor gradient = x ? contiguous_like(call, taps) : Tensor{};
  filter.reverse();
  if (filter.source.shape.is_empty()) {
    if (gradient) call_method(gradient.object, TW_NAME("zero_"));
  } else if (dx || gradient) {
    launch_dynamic(call, filter, taps, gradient);
  }
  return py::make_tuple(dx.object, gradient.object);
}

}  // namespace tw
