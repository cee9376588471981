// Stand-in for the real common/cuda/launch.cuh.
#pragma once

#include "common/cuda/device.cuh"
#include "intrinsics.h"

namespace tw::cuda {

template <typename T>
T* dynamic_shared() {
  return static_cast<T*>(emulator::dynamic_shared());
}

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes, const Context&,
            const Arguments&... arguments) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  if (emulator::divert(reinterpret_cast<const void*>(kernel), block, shared_bytes)) return;
  const auto call = [=] { kernel(arguments...); };
  const auto body = [](const void* closure) { (*static_cast<decltype(&call)>(closure))(); };
  emulator::run_grid(grid, block, shared_bytes, body, &call, sizeof call);
}

}  // namespace tw::cuda
