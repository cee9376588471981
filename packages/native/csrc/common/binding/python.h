// Attributes and calls through Python's C interface, which takes a fraction of the time of pybind11's.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>

// The interned string `text`, made once.
#define TW_NAME(text)                                               \
  ([] {                                                             \
    static PyObject* const name = PyUnicode_InternFromString(text); \
    return name;                                                    \
  }())

namespace tw {

namespace py = pybind11;

inline py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline py::object attribute(py::handle object, PyObject* name) { return owned(PyObject_GetAttr(object.ptr(), name)); }

template <typename... Handles>
py::object call_method(py::handle object, PyObject* name, const Handles&... arguments) {
  PyObject* const stack[] = {object.ptr(), arguments.ptr()...};
  return owned(PyObject_VectorcallMethod(name, stack, 1 + sizeof...(arguments), nullptr));
}

inline int64_t to_integer(py::handle number) {
  const int64_t value = PyLong_AsLongLong(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

inline void* to_pointer(py::handle address) {
  void* const value = PyLong_AsVoidPtr(address.ptr());
  if (!value && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

// The module `torch`. Nothing links against it, so one build serves every version.
inline py::handle torch_module;

}  // namespace tw
