#pragma once

#include <pybind11/pybind11.h>

namespace tw::decoding {

void define_estimator(pybind11::module_& module);

}  // namespace tw::decoding
