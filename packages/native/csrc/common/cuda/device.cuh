// What a launcher may ask of a device.
#pragma once

#include <cstddef>

#include "common/context.h"

namespace tw::cuda {

struct DeviceInfo {
  int multiprocessors;
  size_t max_shared_bytes;  // The most shared memory that one block can have, which is about all of a multiprocessor's.
  int architecture;         // 75 for compute capability 7.5.
};

// Cached after the first call for a device.
DeviceInfo device_info(int device);

// Enqueues the zeroing of device memory on the context's stream.
void zero_async(void* target, size_t bytes, const Context& context);

}  // namespace tw::cuda
