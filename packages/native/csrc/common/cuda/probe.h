#pragma once

#include <string>

namespace tw::cuda {

// Why this module's kernels cannot run on `device`, or "" if they can.
std::string problem(int device);

}  // namespace tw::cuda
