// What the CPU kernels share around their loops.
#pragma once

#include <algorithm>

#include "common/cpu/lanes.h"
#include "common/cpu/pages.h"
#include "problem.h"

namespace tw::TW_ISA {

template <typename T, typename S = Accumulator<T>>
S read(Parameter parameter, int64_t index) {
  return parameter.wide ? static_cast<S*>(parameter.data)[index] : widen(static_cast<T*>(parameter.data)[index]);
}

// Waking a thread costs about as much as 32,768 elements.
inline int worthwhile_threads(const Context& context, int64_t items, int64_t elements) {
  return static_cast<int>(std::min<int64_t>({context.threads, items, 1 + elements / 32768}));
}

}  // namespace tw::TW_ISA
