#include "common/binding.h"

#include "samples.h"

namespace {

// The samples take bare addresses, since some must stray from their tensors.
using Address = std::uintptr_t;
using ContextTuple = std::tuple<int, int, int, Address>;

template <typename T = void>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

tw::Context to_context(const ContextTuple& tuple) {
  const auto [backend, threads, device, stream] = tuple;
  return {static_cast<tw::Backend>(backend), threads, device, pointer(stream)};
}

}  // namespace

PYBIND11_MODULE(TW_MODULE, module) {
  using namespace tw;
  define_module(module);
  module.def("run_sample", [](const std::string& name, Address in, Address out, const ContextTuple& context) {
    cuda::run_sample(name, pointer<float>(in), pointer<float>(out), to_context(context));
  });
  module.def("matrix_product", [](Address a, Address b, Address c, const ContextTuple& context) {
    cuda::matrix_product(pointer<Half>(a), pointer<Half>(b), pointer<float>(c), to_context(context));
  });
}
