// Lets a signal's handler, or a check that is written in Python, end a compiled call with its exception.
#pragma once

#include <pybind11/pybind11.h>

#include <utility>

#include "common/cpu/interrupt.h"

namespace tw::decoding {

// Signals reach only the main thread. Another thread is stopped by its `check`, which is None or raises to stop.
class PythonWatch {
 public:
  explicit PythonWatch(pybind11::handle check) : outer_check_(std::exchange(check_, check.ptr())), watch_(has_raised) {}
  ~PythonWatch() { check_ = outer_check_; }

 private:
  static bool has_raised() {
    const pybind11::gil_scoped_acquire gil;
    if (PyErr_CheckSignals()) return true;
    return check_ != Py_None && !pybind11::reinterpret_steal<pybind11::object>(PyObject_CallNoArgs(check_));
  }

  static inline thread_local PyObject* check_ = nullptr;
  PyObject* const outer_check_;
  const InterruptWatch watch_;
};

// Returns `work()`, which may release the GIL, and calls `throw_if_interrupted` often.
template <typename Work>
auto interruptibly(Work work, pybind11::handle check = Py_None) {
  try {
    const PythonWatch watch(check);
    return work();
  } catch (const Interrupted&) {
    throw pybind11::error_already_set();
  }
}

}  // namespace tw::decoding
