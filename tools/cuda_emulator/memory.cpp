// Bounds, alignment and race checks. Kernels are compiled with gcc's sanitizer instrumentation, which calls the
// hooks at the end of this file instead of a sanitizer runtime.
#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include "common/cuda/device.cuh"
#include "common/cuda/probe.h"
#include "emulator.h"

// From the linker. Constants lie below __bss_start, and `__shared__` variables above it.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

namespace tw::emulator {
namespace {

constexpr uint16_t kSeveralLanes = 0x4000, kSeveralWarps = 0x8000;
constexpr uintptr_t kPageBytes = 1024;

struct Range {
  const char* start;
  const char* end;
  bool holds(const char* address, size_t bytes) const { return start <= address && address + bytes <= end; }
};

struct History {
  Stamp write, read, atomic;
};

using Listener = void(size_t address, size_t threads, size_t shared_bytes);

Listener* listener = nullptr;
cuda::DeviceInfo device{4, kMaxSharedBytes, 90};
std::vector<Range> buffers;
std::unordered_map<uintptr_t, std::array<History, kPageBytes>> pages;
char* const shared = new (std::align_val_t{128}) char[kMaxSharedBytes];
size_t shared_size = 0;
uint32_t grid_epoch = 0, block_epoch = 0;

int warp_of(uint16_t thread) { return (thread & ~kSeveralLanes) / kWarpSize; }

// `since` is the first epoch whose accesses can still conflict: the grid's, or for shared memory the block's.
bool unordered(Stamp earlier, Stamp now, uint32_t since) {
  if (earlier.epoch < since) return false;
  if (earlier.epoch < block_epoch) return true;
  if (earlier.epoch < now.epoch || earlier.thread == now.thread) return false;
  return warp_of(earlier.thread) != warp_of(now.thread) || earlier.warp_epoch == now.warp_epoch;
}

// Folds an access into the stamp that stands for all accesses of its kind.
void merge(Stamp& kept, Stamp now, uint32_t since) {
  if (!unordered(kept, now, since)) {
    kept = now;
  } else if (kept.epoch == now.epoch) {
    kept.thread |= warp_of(kept.thread) == warp_of(now.thread) ? kSeveralLanes : kSeveralWarps;
  }
}

bool in_a_buffer(const char* address, size_t bytes) {
  return std::any_of(buffers.begin(), buffers.end(), [&](Range range) { return range.holds(address, bytes); });
}

}  // namespace

bool divert(const void* kernel, dim3 block, size_t shared_bytes) {
  if (listener) listener(static_cast<const char*>(kernel) - __ehdr_start, block.x * block.y * block.z, shared_bytes);
  return listener;
}

void begin_grid(uint32_t epoch, size_t shared_bytes) {
  if (shared_bytes > device.max_shared_bytes) throw std::runtime_error("emulator: too much shared memory");
  grid_epoch = epoch;
  shared_size = shared_bytes;
  pages.clear();
}

void begin_block(uint32_t epoch) {
  block_epoch = epoch;
  std::memset(shared, 0xff, shared_size);
}

void* dynamic_shared() { return shared; }

void check_access(const void* pointer, size_t bytes, Access access, const void* code_address) {
  const char* address = static_cast<const char*>(pointer);
  Stamp now;
  if (bytes == 0 || !stamp_for(address, now) || Range{__ehdr_start, __bss_start}.holds(address, bytes)) return;
  const bool is_shared =
      Range{shared, shared + shared_size}.holds(address, bytes) || Range{__bss_start, _end}.holds(address, bytes);
  const auto report = [&](const char* kind) {
    fault(kind + std::string(access == Access::kRead ? " read of " : " write of ") + std::to_string(bytes) + " bytes",
          code_address);
  };
  if (!is_shared && !in_a_buffer(address, bytes)) report("out-of-bounds");
  const uint32_t since = is_shared ? block_epoch : grid_epoch;
  const uintptr_t first = reinterpret_cast<uintptr_t>(address);
  History* page = nullptr;
  for (uintptr_t byte = first; byte < first + bytes; ++byte) {
    if (!page || byte % kPageBytes == 0) page = pages[byte / kPageBytes].data();
    History& history = page[byte % kPageBytes];
    if (unordered(history.write, now, since) || (access != Access::kRead && unordered(history.read, now, since)) ||
        (access != Access::kAtomic && unordered(history.atomic, now, since))) {
      report(is_shared ? "race in shared memory:" : "race in global memory:");
    }
    merge(access == Access::kRead    ? history.read
          : access == Access::kWrite ? history.write
                                     : history.atomic,
          now, since);
  }
}

}  // namespace tw::emulator

namespace tw::cuda {

std::string problem(int) { return ""; }
DeviceInfo device_info(int) { return emulator::device; }

void zero_async(void* target, size_t bytes, const Context&) {
  if (bytes == 0) return;
  if (!emulator::in_a_buffer(static_cast<char*>(target), bytes))
    throw std::runtime_error("emulator: out-of-bounds fill");
  std::memset(target, 0, bytes);
}

}  // namespace tw::cuda

using namespace tw::emulator;

#define TW_HOOK(name, parameters, bytes, access) \
  void name parameters { check_access(address, bytes, Access::access, __builtin_return_address(0)); }
#define TW_HOOKS(bytes)                                      \
  TW_HOOK(__tsan_read##bytes, (void* address), bytes, kRead) \
  TW_HOOK(__tsan_write##bytes, (void* address), bytes, kWrite)

extern "C" {

TW_HOOKS(1)
TW_HOOKS(2)
TW_HOOKS(4)
TW_HOOKS(8)
TW_HOOKS(16)
TW_HOOK(__tsan_read_range, (void* address, size_t bytes), bytes, kRead)
TW_HOOK(__tsan_write_range, (void* address, size_t bytes), bytes, kWrite)
void __tsan_init() {}
void __tsan_vptr_update(void*, void*) {}
char __tsan_atomic8_load(const volatile char* address, int) { return *address; }
void __ubsan_handle_type_mismatch_v1(void*, void*) { fault("misaligned access", __builtin_return_address(0)); }
void __ubsan_handle_out_of_bounds(void*, void*) { fault("array index out of range", __builtin_return_address(0)); }
void __ubsan_handle_add_overflow(void*, void*, void*) { fault("integer overflow", __builtin_return_address(0)); }
void __ubsan_handle_sub_overflow(void*, void*, void*) { fault("integer overflow", __builtin_return_address(0)); }
void __ubsan_handle_mul_overflow(void*, void*, void*) { fault("integer overflow", __builtin_return_address(0)); }
void __ubsan_handle_divrem_overflow(void*, void*, void*) { fault("integer overflow", __builtin_return_address(0)); }
void __ubsan_handle_negate_overflow(void*, void*) { fault("integer overflow", __builtin_return_address(0)); }

// Called from backends.py.
#pragma GCC visibility push(default)
void emulator_allow(const char* start, size_t bytes) { buffers.push_back({start, start + bytes}); }
void emulator_forget() { buffers.clear(); }
void emulator_configure(int multiprocessors, size_t shared_bytes, int architecture) {
  device = {multiprocessors, std::min(shared_bytes, kMaxSharedBytes), architecture};
}
void emulator_divert(Listener* to) { listener = to; }
#pragma GCC visibility pop
}
