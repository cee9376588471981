// Every call into the CUDA runtime but the launch itself. tools/cuda_emulator replaces this file.
#include <dlfcn.h>

#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <utility>

#include "common/cuda/launch.cuh"
#include "common/cuda/probe.h"

namespace tw::cuda {
namespace {

__global__ void probe_kernel() {}

int attribute(cudaDeviceAttr name, int device) {
  int value = 0;
  detail::check(cudaDeviceGetAttribute(&value, name, device), "query the device");
  return value;
}

// The driver's functions are looked up, so that the module also loads where there is no driver.
template <typename Function>
Function* driver_function(const char* name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* const address = driver ? dlsym(driver, name) : nullptr;
  if (!address) throw std::runtime_error(std::string("the CUDA driver has no ") + name);
  return reinterpret_cast<Function*>(address);
}

}  // namespace

void detail::check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, so that the next launch does not report it again.
  throw std::runtime_error(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

detail::DeviceGuard::DeviceGuard(int device) {
  int current = 0;
  check(cudaGetDevice(&current), "find a device");
  static const auto get_context = driver_function<int(void**)>("cuCtxGetCurrent");
  static const auto set_context = driver_function<int(void*)>("cuCtxSetCurrent");
  get_context(&previous_);
  if (previous_ && current == device) return;
  check(cudaSetDevice(device), "select the device");
  restore_ = set_context;
}

// This puts back the earlier context, or none. cudaSetDevice would open one, for a new thread on GPU 0.
detail::DeviceGuard::~DeviceGuard() {
  if (restore_) restore_(previous_);
}

void detail::allow_large_shared(const void* kernel, int device) {
  static std::mutex mutex;
  static std::set<std::pair<const void*, int>> done;
  const std::lock_guard lock(mutex);
  if (done.count({kernel, device})) return;
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
  const int bytes = static_cast<int>(device_info(device).max_shared_bytes - attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), "reserve shared memory");
  done.insert({kernel, device});
}

DeviceInfo device_info(int device) {
  static std::mutex mutex;
  static std::map<int, DeviceInfo> known;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(device); found != known.end()) return found->second;
  const DeviceInfo info{
      attribute(cudaDevAttrMultiProcessorCount, device),
      static_cast<size_t>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)),
      10 * attribute(cudaDevAttrComputeCapabilityMajor, device) + attribute(cudaDevAttrComputeCapabilityMinor, device)};
  return known[device] = info;
}

void zero_async(void* target, size_t bytes, const Context& context) {
  if (bytes == 0) return;
  const detail::DeviceGuard guard(context.device);
  detail::check(cudaMemsetAsync(target, 0, bytes, static_cast<cudaStream_t>(context.stream)), "zero a buffer");
}

std::string problem(int device) {
  try {
    const detail::DeviceGuard guard(device);
    cudaFuncAttributes attributes;
    detail::check(cudaFuncGetAttributes(&attributes, probe_kernel), "load a kernel");
    return "";
  } catch (const std::runtime_error& error) {
    return std::string(error.what()) + " (the kernels need a CUDA 12 or 13 driver and compute capability 7.5 or later)";
  }
}

}  // namespace tw::cuda
