// Blocks run one after another. A block's threads are fibers, each run until it must wait for others.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

#include "emulator.h"

// Saves the callee-saved registers and the stack pointer in *from, and resumes the fiber saved in `to`.
// swapcontext would make a system call each time.
extern "C" void tw_switch_fiber(void** from, void* to);
asm(R"(
  .text
  .hidden tw_switch_fiber
  .globl tw_switch_fiber
tw_switch_fiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

namespace tw::emulator {
namespace {

constexpr size_t kStackBytes = 128 * 1024 + 64;  // The odd size spreads the stacks over the cache.
constexpr int kMaxThreads = 1024;

enum class State { kReady, kAtBarrier, kAtWarp, kDone };

struct Exchange {
  uint32_t lanes;
  char values[kWarpSize][kLaneBytes];
};

struct Copy {
  void* target;
  char value[16];
  int bytes;
  int group;
};

struct Thread {
  State state = State::kReady;
  void* saved = nullptr;
  uint32_t mask = 0;
  char offered[kLaneBytes];
  std::shared_ptr<Exchange> exchange;
  uint16_t warp_epoch = 0;
  int groups = 0;
  std::vector<Copy> copies;
};

struct Launch {
  dim3 grid, block;
  uint3 block_index;
  void (*body)(const void*);
  const char* closure;
  size_t closure_bytes;
  std::vector<Thread> threads;
  int current = -1;
  int votes = 0, last_votes = 0;
  void* scheduler = nullptr;
  std::string error;
} launch;

uint32_t epoch = 0;
char* const stacks = new char[kMaxThreads * kStackBytes];

Thread& self() { return launch.threads[launch.current]; }

void wait_in(State state) {
  self().state = state;
  tw_switch_fiber(&self().saved, launch.scheduler);
}

void fiber_main() {
  launch.body(launch.closure);
  wait_in(State::kDone);
}

// Releases the lanes of one warp that wait on the same mask, once all of that mask's live lanes do.
bool release_warp(int first, int count) {
  Thread* lanes = &launch.threads[first];
  for (int leader = 0; leader < count; ++leader) {
    if (lanes[leader].state != State::kAtWarp) continue;
    const uint32_t mask = lanes[leader].mask;
    uint32_t arrived = 0, live = 0;
    for (int i = 0; i < count; ++i) {
      live |= uint32_t{lanes[i].state != State::kDone} << i;
      arrived |= uint32_t{lanes[i].state == State::kAtWarp && lanes[i].mask == mask} << i;
    }
    if (arrived != (mask & live)) continue;
    const auto exchange = std::make_shared<Exchange>();
    exchange->lanes = arrived;
    for (int i = 0; i < count; ++i) {
      if (!(arrived >> i & 1)) continue;
      std::memcpy(exchange->values[i], lanes[i].offered, kLaneBytes);
      lanes[i].exchange = exchange;
      lanes[i].state = State::kReady;
    }
    return true;
  }
  return false;
}

void run_block(int count) {
  launch.threads.assign(count, Thread{});
  for (int i = 0; i < count; ++i) {
    void** top = reinterpret_cast<void**>(stacks + (i + 1) * kStackBytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(&fiber_main);
    launch.threads[i].saved = top - 8;
  }
  begin_block(++epoch);
  while (true) {
    for (int first = 0; first < count; first += kWarpSize) {
      const int lanes = std::min(kWarpSize, count - first);
      do {
        for (int i = first; i < first + lanes; ++i) {
          if (launch.threads[i].state != State::kReady) continue;
          launch.current = i;
          tw_switch_fiber(&launch.scheduler, launch.threads[i].saved);
          launch.current = -1;
          if (!launch.error.empty()) throw std::runtime_error(launch.error);
        }
      } while (release_warp(first, lanes));
    }
    bool any_waiting = false;
    for (Thread& thread : launch.threads) {
      if (thread.state == State::kAtWarp) throw std::runtime_error("emulator: deadlock: a warp's lanes diverged");
      if (thread.state != State::kAtBarrier) continue;
      thread.state = State::kReady;
      thread.warp_epoch = 0;
      any_waiting = true;
    }
    if (!any_waiting) return;
    launch.last_votes = launch.votes;
    launch.votes = 0;
    ++epoch;
  }
}

}  // namespace

void run_grid(dim3 grid, dim3 block, size_t shared_bytes, void (*body)(const void*), const void* closure,
              size_t closure_bytes) {
  const uint64_t count = uint64_t{block.x} * block.y * block.z;
  if (count == 0 || count > kMaxThreads || block.z > 64 || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
    throw std::runtime_error("emulator: the grid or the block is outside CUDA's limits");
  }
  launch = Launch{grid, block, {}, body, static_cast<const char*>(closure), closure_bytes};
  begin_grid(++epoch, shared_bytes);
  for (unsigned z = 0; z < grid.z; ++z) {
    for (unsigned y = 0; y < grid.y; ++y) {
      for (unsigned x = 0; x < grid.x; ++x) {
        launch.block_index = {x, y, z};
        run_block(static_cast<int>(count));
      }
    }
  }
}

void fault(const std::string& message, const void* code_address) {
  Dl_info module{};
  dladdr(code_address, &module);
  char where[4200];
  const uint3 block = launch.block_index;
  std::snprintf(where, sizeof where, ", in thread %d of block (%u, %u, %u); see addr2line -Cfie %s %#tx",
                launch.current, block.x, block.y, block.z, module.dli_fname,
                static_cast<const char*>(code_address) - 1 - static_cast<const char*>(module.dli_fbase));
  launch.error = "emulator: " + message + where;
  if (launch.current >= 0) wait_in(State::kDone);
  throw std::runtime_error(launch.error);
}

uint3 thread_index() {
  const unsigned i = launch.current;
  return {i % launch.block.x, i / launch.block.x % launch.block.y, i / launch.block.x / launch.block.y};
}
uint3 block_index() { return launch.block_index; }
dim3 block_size() { return launch.block; }
dim3 grid_size() { return launch.grid; }
int lane() { return launch.current % kWarpSize; }

int sync_block(bool predicate) {
  launch.votes += predicate;
  wait_in(State::kAtBarrier);
  return launch.last_votes;
}

void sync_warp(uint32_t mask) {
  offer(mask, "", 0);
  ++self().warp_epoch;
}

void offer(uint32_t mask, const void* value, size_t bytes) {
  if (!(mask >> lane() & 1)) fault("a lane is missing from its own mask", __builtin_return_address(0));
  self().mask = mask;
  std::memcpy(self().offered, value, bytes);
  wait_in(State::kAtWarp);
}

bool took_part(int source) { return self().exchange->lanes >> source & 1; }

void take(int source, void* value, size_t bytes) {
  if (!took_part(source)) fault("a value is read from a lane that takes no part", __builtin_return_address(0));
  std::memcpy(value, self().exchange->values[source], bytes);
}

void start_copy(void* shared, const void* global, int bytes, int source_bytes) {
  const void* caller = __builtin_return_address(0);
  if ((reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global)) % bytes) {
    fault("misaligned asynchronous copy", caller);
  }
  if (source_bytes < 0 || source_bytes > bytes) fault("an asynchronous copy reads more than it writes", caller);
  check_access(global, source_bytes, Access::kRead, caller);
  check_access(shared, bytes, Access::kWrite, caller);
  Copy copy{shared, {}, bytes, self().groups};
  std::memcpy(copy.value, global, source_bytes);
  std::memset(shared, 0xff, bytes);
  self().copies.push_back(copy);
}

void commit_copies() { ++self().groups; }

void wait_for_copies(int pending) {
  auto& copies = self().copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->group < self().groups - pending; ++copy) {
    check_access(copy->target, copy->bytes, Access::kWrite, __builtin_return_address(0));
    std::memcpy(copy->target, copy->value, copy->bytes);
  }
  copies.erase(copies.begin(), copy);
}

bool stamp_for(const void* address, Stamp& stamp) {
  if (launch.current < 0) return false;
  const auto within = [&](const char* start, size_t bytes) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < bytes;
  };
  if (within(stacks + launch.current * kStackBytes, kStackBytes) || within(launch.closure, launch.closure_bytes)) {
    return false;
  }
  stamp = {epoch, self().warp_epoch, static_cast<uint16_t>(launch.current)};
  return true;
}

}  // namespace tw::emulator
