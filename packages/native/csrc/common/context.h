// Where a call runs. tw::Call makes one for each call.
#pragma once

// X(name, code, whether this CPU has it, ...) for each instruction set, best first. The build defines this for the
// bindings, from the table in tools/rules/machines.bzl.
#ifndef TW_INSTRUCTION_SETS
#define TW_INSTRUCTION_SETS(X, ...)
#endif

// X(name, ...) for each backend. Its kernels are in the namespace tw::name.
#define TW_BACKENDS(X) X(cuda, ) TW_INSTRUCTION_SETS(X, )

namespace tw {

// The other values are the instruction sets' codes. Python learns them all from the module's `backends()`.
enum class Backend : int { kCuda = 0 };

struct Context {
  Backend backend;
  int threads;   // CPU: torch's thread count for the calling thread.
  int device;    // CUDA: the device index.
  void* stream;  // CUDA: torch's current stream on that device.
};

}  // namespace tw
