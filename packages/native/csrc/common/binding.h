// What every extension module shares. Only a module's binding files include this.
//
// Bind a class or an enum with pybind11::module_local(). It is otherwise registered process-wide, and a vendored copy
// would clash with an installed one.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>

#include "common/binding/call.h"
#include "common/context.h"
#include "common/cuda/probe.h"

#ifdef TW_WITH_CUDA
#define TW_IF_CUDA(...) __VA_ARGS__
#else
#define TW_IF_CUDA(...)
#endif

// The kernel `function` of the context's backend. A backend that cannot run here throws.
// clang-format off
#define TW_KERNEL(function, context)                                              \
  (TW_IF_CUDA((context).backend == ::tw::Backend::kCuda ? &::tw::cuda::function :) \
   TW_INSTRUCTION_SETS(TW_KERNEL_IF, function, context)                           \
   throw ::tw::unknown_backend((context).backend))
#define TW_KERNEL_IF(name, code, supported, function, context) \
  (context).backend == ::tw::Backend{code} && (supported) ? &::tw::name::function :
// clang-format on

namespace tw {

// _INTERFACE in native/_kernels.py.
inline constexpr int kInterface = 2;

// Defines the kernel of the Python Operator `name`. It returns the operator's results, and throws for bad arguments.
inline void define_kernel(py::module_& module, const char* name, py::object (*kernel)(const Call&)) {
  module.def(name, [kernel](py::handle target, const py::tuple& names, const py::tuple& values, bool traced) {
    return kernel(Call(target, names, values, traced));
  });
}

// Defines what native/_kernels.py picks a backend with. `backends` maps names to codes: the instruction sets that
// this CPU has, best first, and then "cuda" if the module holds CUDA kernels.
inline void define_module(py::module_& module) {
  torch_module = py::module_::import("torch").release();
  for (ElementInfo& element : elements) element.dtype = py::object(torch_module.attr(element.name)).release();
  module.attr("interface") = kInterface;
  module.def("backends", [] {
    pybind11::dict codes;
#define TW_LIST(name, code, supported, ...) \
  if (supported) codes[#name] = code;
    TW_INSTRUCTION_SETS(TW_LIST, )
#undef TW_LIST
    TW_IF_CUDA(codes["cuda"] = static_cast<int>(Backend::kCuda);)
    return codes;
  });
#ifdef TW_WITH_CUDA
  module.def("cuda_problem", &cuda::problem);
#else
  module.def("cuda_problem", [](int) { return "this build has no CUDA kernels"; });
#endif
}

inline std::invalid_argument unknown_backend(Backend backend) {
  return std::invalid_argument("backend code " + std::to_string(static_cast<int>(backend)) +
                               " is not among this module's backends()");
}

}  // namespace tw
