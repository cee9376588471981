#include "problem.h"

namespace tw::cuda {

size_t workspace_bytes(const Problem&, const Context&) { return 0; }
void run(const Problem&, const Context&) { throw std::runtime_error("lightconv has no CUDA kernels yet"); }

}  // namespace tw::cuda
