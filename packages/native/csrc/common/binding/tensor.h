// A torch tensor as a kernel needs it: its address, sizes, strides and element type.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "common/binding/python.h"
#include "common/dtype.h"

namespace tw {

// It starts with the values of DType.
enum class Element : int { kFloat32, kFloat64, kFloat16, kBFloat16, kInt64, kInt32, kByte, kOther };

struct ElementInfo {
  const char* name;
  int64_t bytes;
  py::handle dtype;  // Set when the module is defined.
};

inline ElementInfo elements[] = {{"float32", 4, {}}, {"float64", 8, {}}, {"float16", 2, {}}, {"bfloat16", 2, {}},
                                 {"int64", 8, {}},   {"int32", 4, {}},   {"uint8", 1, {}}};

inline const ElementInfo& info(Element element) { return elements[static_cast<int>(element)]; }

// Sizes or strides.
struct Shape {
  static constexpr int kMaxRank = 6;

  int rank = 0;
  int64_t of[kMaxRank] = {};

  Shape() = default;
  Shape(std::initializer_list<int64_t> values) : rank(static_cast<int>(values.size())) {
    std::copy(values.begin(), values.end(), of);
  }

  static Shape from_tuple(py::handle tuple) {
    Shape shape;
    if (PyTuple_Size(tuple.ptr()) > kMaxRank) throw std::invalid_argument("a tensor has too many dimensions");
    shape.rank = static_cast<int>(PyTuple_GET_SIZE(tuple.ptr()));
    for (int i = 0; i < shape.rank; ++i) shape.of[i] = to_integer(PyTuple_GET_ITEM(tuple.ptr(), i));
    return shape;
  }

  py::tuple to_tuple() const {
    py::tuple tuple(rank);
    for (int i = 0; i < rank; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, py::int_(of[i]).release().ptr());
    return tuple;
  }

  int64_t operator[](int axis) const { return of[axis]; }
  bool operator==(const Shape& other) const { return rank == other.rank && std::equal(of, of + rank, other.of); }
  bool is_empty() const { return std::count(of, of + rank, 0) > 0; }
  std::string text() const { return py::repr(to_tuple()); }

  Shape contiguous_strides() const {
    Shape strides = *this;
    int64_t step = 1;
    for (int i = rank - 1; i >= 0; --i) strides.of[i] = step, step *= std::max<int64_t>(of[i], 1);
    return strides;
  }
};

// Call makes these. One that stands for None is false, has a null `data`, and meets every expectation.
struct Tensor {
  py::object object = py::none();  // Keeps the memory alive.
  const char* name = "";
  void* data = nullptr;
  Shape shape, strides;
  Element element = Element::kOther;
  bool on_host = false;

  explicit operator bool() const { return !object.is_none(); }
  DType dtype() const { return static_cast<DType>(element); }
  Element accumulator() const { return element == Element::kFloat64 ? element : Element::kFloat32; }

  bool is_contiguous() const {
    const Shape dense = shape.contiguous_strides();
    for (int i = 0; i < shape.rank; ++i) {
      if (shape[i] > 1 && strides[i] != dense[i]) return false;
    }
    return true;
  }

  const Tensor& expect_rank(int rank) const {
    if (*this && shape.rank != rank) refuse("have " + std::to_string(rank) + " dimensions");
    return *this;
  }

  const Tensor& expect_shape(const Shape& wanted) const {
    if (*this && !(shape == wanted)) refuse("have shape " + wanted.text());
    return *this;
  }

  const Tensor& expect_element(std::initializer_list<Element> wanted) const {
    if (!*this || std::count(wanted.begin(), wanted.end(), element)) return *this;
    std::string names;
    for (const Element* one = wanted.begin(); one != wanted.end(); ++one) {
      if (std::find(wanted.begin(), one, *one) == one)
        names += (names.empty() ? "" : " or ") + std::string(info(*one).name);
    }
    refuse("be " + names);
  }

  const Tensor& expect_real() const {
    return expect_element({Element::kFloat16, Element::kBFloat16, Element::kFloat32, Element::kFloat64});
  }

  // Raises ValueError.
  [[noreturn]] void refuse(const std::string& demand) const {
    throw std::invalid_argument(py::str("{} must {}, got {} of shape {} on {}")
                                    .format(name, demand, object.attr("dtype"), shape.text(), object.attr("device")));
  }
};

}  // namespace tw
