// What every extension module shares. Only a module's binding file includes this.
//
// Bind functions only. A pybind11 class or enum is registered process-wide, so a vendored copy would clash with an
// installed one.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <tuple>

#include "common/context.h"
#include "common/cuda/probe.h"

namespace tw {

using Address = std::uintptr_t;  // From Tensor.data_ptr(); 0 stands for no tensor.
using ContextTuple = std::tuple<int, int, int, Address>;

template <typename T = void>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

inline Context to_context(const ContextTuple& tuple) {
  const auto [backend, threads, device, stream] = tuple;
  return {static_cast<Backend>(backend), threads, device, pointer(stream)};
}

// Defines the functions that core/_native.py picks a backend with.
inline void define_probes(pybind11::module_& module) {
  module.def("has_avx2", [] {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  });
  module.def("cuda_problem", &cuda::problem);
}

}  // namespace tw
