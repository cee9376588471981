#pragma once

#include <pybind11/pybind11.h>

namespace tw::ctc::decoding {

void define_classes(pybind11::module_& module);

}  // namespace tw::ctc::decoding
