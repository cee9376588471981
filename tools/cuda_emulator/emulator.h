// Runs CUDA kernels on the host, one fiber per thread, and checks their memory accesses. See README.md.
#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace tw::emulator {

inline constexpr int kWarpSize = 32;
inline constexpr size_t kMaxSharedBytes = 227 * 1024;
inline constexpr size_t kLaneBytes = 32;

// Scheduling (scheduler.cpp).

// Runs `body(closure)` as every thread of the grid. Throws std::runtime_error at the first fault.
void run_grid(dim3 grid, dim3 block, size_t shared_bytes, void (*body)(const void*), const void* closure,
              size_t closure_bytes);
[[noreturn]] void fault(const std::string& message, const void* code_address);

uint3 thread_index();
uint3 block_index();
dim3 block_size();
dim3 grid_size();
int lane();

// Waits for the block, and returns how many threads gave a true `predicate`.
int sync_block(bool predicate);
void sync_warp(uint32_t mask);
// Offers up to kLaneBytes to the lanes in `mask`, and waits for theirs. It orders no memory, as on a GPU.
void offer(uint32_t mask, const void* value, size_t bytes);
// Reads what `source` gave in this thread's last offer.
void take(int source, void* value, size_t bytes);
bool took_part(int source);

// An asynchronous copy lands only when it is waited for; until then its target holds NaNs.
void start_copy(void* shared, const void* global, int bytes, int source_bytes);
void commit_copies();
void wait_for_copies(int pending);

// Memory checks (memory.cpp).

// When and by whom an access is made. Two accesses are ordered if a barrier that both threads share lies between.
struct Stamp {
  uint32_t epoch;       // Advances at each block barrier and each new block.
  uint16_t warp_epoch;  // Advances at each __syncwarp.
  uint16_t thread;
};

// The running thread's stamp, or false outside a kernel and for the thread's own stack and arguments.
bool stamp_for(const void* address, Stamp& stamp);
// Reports a launch to `launches_of` in backends.py, if that is listening. It must then not run.
bool divert(const void* kernel, dim3 block, size_t shared_bytes);
void begin_grid(uint32_t epoch, size_t shared_bytes);
void begin_block(uint32_t epoch);
void* dynamic_shared();

enum class Access { kRead, kWrite, kAtomic };
void check_access(const void* address, size_t bytes, Access access, const void* code_address);

}  // namespace tw::emulator
