// Launching kernels. tools/cuda_emulator has a stand-in for this file, so kernels use it instead of `<<<>>>`.
#pragma once

#include <cuda_runtime.h>

#include "common/cuda/device.cuh"

namespace tw::cuda {
namespace detail {

// Throws std::runtime_error unless `status` is success.
void check(cudaError_t status, const char* action);

// Makes a device current until the end of the scope.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device);
  ~DeviceGuard();

 private:
  void* previous_ = nullptr;  // The driver's context.
  int (*restore_)(void*) = nullptr;
};

// Lets `kernel` use all of the device's shared memory. One fixed limit keeps concurrent launches from racing.
void allow_large_shared(const void* kernel, int device);

}  // namespace detail

// The block's dynamic shared memory, aligned to 128 bytes.
template <typename T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(128) unsigned char dynamic_shared_bytes[];
  return reinterpret_cast<T*>(dynamic_shared_bytes);
}

// Enqueues `kernel` on the context's device and stream, without synchronising. An empty grid does nothing.
template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes, const Context& context,
            const Arguments&... arguments) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  const detail::DeviceGuard guard(context.device);
  // Static and dynamic shared memory together get 48 KiB without asking.
  if (shared_bytes > 16 * 1024) detail::allow_large_shared(reinterpret_cast<const void*>(kernel), context.device);
  kernel<<<grid, block, shared_bytes, static_cast<cudaStream_t>(context.stream)>>>(arguments...);
  detail::check(cudaGetLastError(), "launch a kernel");
}

}  // namespace tw::cuda
