#include "common/binding.h"

#include "samples.h"

PYBIND11_MODULE(TW_MODULE, module) {
  using namespace tw;
  define_probes(module);
  module.def("run_sample", [](const std::string& name, Address in, Address out, const ContextTuple& context) {
    cuda::run_sample(name, pointer<float>(in), pointer<float>(out), to_context(context));
  });
  module.def("matrix_product", [](Address a, Address b, Address c, const ContextTuple& context) {
    cuda::matrix_product(pointer<Half>(a), pointer<Half>(b), pointer<float>(c), to_context(context));
  });
}
