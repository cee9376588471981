// Reads the arguments that the convolutions share. Only binding files include this.
#pragma once

#include "common/binding.h"
#include "problem.h"

namespace tw {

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
  View result_view(const Shape& shape) const {
    const Shape strides = shape.contiguous_strides();
    return {nullptr, strides[batch], strides[channel], strides[frame]};
  }
};

inline Parameter to_parameter(const Tensor& tensor) { return {tensor.data, tensor.element == tensor.accumulator()}; }

inline void check_taps(const Tensor& tensor, const Tensor& x, int64_t channels, int64_t heads, int64_t taps) {
  tensor.expect_element({x.element, x.accumulator()});
  if (heads == 0 || taps == 0 || channels % heads) {
    tensor.refuse("have taps, and heads that divide " + std::to_string(channels) + " channels");
  }
}

inline Tensor read_bias(const Call& call, const Tensor& x, int64_t channels) {
  const Tensor bias = call.optional_tensor("bias");
  return call.contiguous(bias.expect_shape({channels}).expect_element({x.element, x.accumulator()}));
}

inline Tensor contiguous_like(const Call& call, const Tensor& x) {
  return x.is_contiguous() ? call.empty_like(x) : call.empty(x.shape, x.element);
}

// What the forward and the backward pass share. The source is x or dy.
struct Filter {
  Layout layout;
  Tensor source, lengths;
  Problem problem{};

  Filter(const Call& call, const char* name) : layout(call.text("layout")), source(call.tensor(name)) {
    const Shape& shape = source.expect_rank(3).expect_real().shape;
    problem.batch = shape[layout.batch];
    problem.channels = shape[layout.channel];
    problem.frames = shape[layout.frame];
    lengths = call.optional_tensor("lengths");
    lengths = call.contiguous(lengths.expect_shape({problem.batch}).expect_element({Element::kInt64}));
    problem.padding = call.integer("padding_l");
    problem.frames_inner = layout.frame == 2 && problem.frames > 1;
    problem.dtype = source.dtype();
    problem.source = layout.view(source);
    problem.target = layout.result_view(shape);
    problem.lengths = static_cast<const int64_t*>(lengths.data);
  }

  // These sizes are those of `tensor`.
  void set_taps(const Tensor& tensor, int64_t heads, int64_t taps) {
    check_taps(tensor, source, problem.channels, heads, taps);
    if (problem.padding < 0 || problem.padding >= taps) {
      tensor.refuse("have a tap at padding_l, which is " + std::to_string(problem.padding));
    }
    problem.heads = heads, problem.taps = taps;
  }

  // Returns a new target.
  Tensor make_target(const Call& call) {
    const Tensor target = contiguous_like(call, source);
    problem.target.data = target.data;
    return target;
  }

  // Returns the second input, which may be None.
  Tensor set_second_input(const Tensor& second_input) {
    problem.second_input = layout.view(second_input.expect_shape(source.shape).expect_element({source.element}));
    return second_input;
  }

  // dy is filtered with the taps reversed.
  void reverse() {
    problem.reversed = true;
    problem.padding = problem.taps - 1 - problem.padding;
  }
};

}  // namespace tw
