// Sizes that Python computes. A layout that is written for any number type gives a compiler its symbolic size.
#pragma once

#include "common/arena.h"
#include "common/binding/python.h"

namespace tw {

// An int or a torch.SymInt.
struct Count {
  py::object value;

  Count(int64_t number) : value(py::int_(number)) {}
  explicit Count(py::object number) : value(std::move(number)) {}

  friend Count operator+(const Count& a, const Count& b) { return Count(a.value + b.value); }
  friend Count operator*(const Count& a, const Count& b) { return Count(a.value * b.value); }
  friend Count least(const Count& a, const Count& b) {
    if (PyLong_Check(a.value.ptr()) && PyLong_Check(b.value.ptr())) return a.value < b.value ? a : b;
    return Count(call_method(torch_module, TW_NAME("sym_min"), a.value, b.value));
  }
};

// Takes an Arena's place, and gives a bound on its bytes that needs no division.
//
// torch.compile's disk cache keeps such a size across our releases, and fails if it changes. So an element counts as a
// power of two, which leaves a struct room for another field.
struct ArenaBound {
  Count bytes = 0;

  template <typename T>
  T* take(const Count& count) {
    Arena smallest(nullptr);
    smallest.take<char>(1);
    int64_t room = 1;
    while (room < int64_t{sizeof(T)}) room *= 2;
    bytes = bytes + count * room + smallest.bytes();
    return nullptr;
  }
};

}  // namespace tw
