#pragma once

#include <string>

#include "common/context.h"
#include "common/dtype.h"

namespace tw::cuda {

// Runs the kernel `name` on two blocks of 64 threads, from `in` to `out`, each of 128 floats.
void run_sample(const std::string& name, const float* in, float* out, const Context& context);
// c (16x8) = a (16x16) * b (16x8), all row-major.
void matrix_product(const Half* a, const Half* b, float* c, const Context& context);

}  // namespace tw::cuda
