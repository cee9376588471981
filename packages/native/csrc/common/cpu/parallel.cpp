#include "common/cpu/parallel.h"

#include <dlfcn.h>

namespace tw {
namespace {

using GompParallel = void (*)(void (*)(void*), void*, unsigned, unsigned);

// Linking an OpenMP runtime would start a second pool, or replace torch's if this module were imported first.
// Looking through torch's library finds its runtime under any file name, GNU's, LLVM's or Intel's.
GompParallel find_runtime() {
  for (const char* name : {"libtorch_cpu.so", "libgomp.so.1"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
      if (void* entry = dlsym(library, "GOMP_parallel")) return reinterpret_cast<GompParallel>(entry);
    }
  }
  return nullptr;
}

}  // namespace

void run_on_threads(int threads, void (*task)(void*), void* state) {
  static const GompParallel parallel = find_runtime();
  if (parallel) {
    parallel(task, state, threads, 0);
  } else {
    task(state);
  }
}

}  // namespace tw
