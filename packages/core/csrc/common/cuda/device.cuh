// What a launcher may ask of a device.
#pragma once

#include <cstddef>

#include "common/context.h"

namespace tw::cuda {

struct DeviceInfo {
  int multiprocessors;
  size_t max_shared_bytes;  // The most dynamic shared memory that one block can have.
};

// Cached after the first call for a device.
DeviceInfo device_info(int device);

// Enqueues the zeroing of device memory on the context's stream.
void zero_async(void* target, size_t bytes, const Context& context);

}  // namespace tw::cuda
