// Where a call runs. Python builds one per call, in core/_native.py.
#pragma once

namespace tw {

enum class Backend : int { kPortable = 0, kAvx2 = 1, kCuda = 2 };

struct Context {
  Backend backend;
  int threads;   // CPU: torch's thread count for the calling thread.
  int device;    // CUDA: the device index.
  void* stream;  // CUDA: torch's current stream on that device.
};

}  // namespace tw
