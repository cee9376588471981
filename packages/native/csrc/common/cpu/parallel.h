// Threads, borrowed from the OpenMP pool that torch has loaded.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "common/cpu/interrupt.h"

namespace tw {

// Runs `task(state)` on up to `threads` threads and waits. With no OpenMP runtime loaded, it runs once, here.
// If the task throws Interrupted on any thread, so does this function, once all have stopped.
void run_on_threads(int threads, void (*task)(void*), void* state);

// Calls `body(item, worker)` once for each item in [0, count). `worker` is below `threads` and belongs to one thread,
// so it can index scratch memory. Items go to whichever thread is free, so results must not depend on `worker`.
// `body` must throw nothing but Interrupted.
template <typename Body>
void parallel_for(int64_t count, int threads, const Body& body) {
  threads = static_cast<int>(std::min<int64_t>(threads, count));
  if (threads <= 1) {
    for (int64_t item = 0; item < count; ++item) {
      throw_if_interrupted();
      body(item, 0);
    }
    return;
  }
  std::atomic<int64_t> next_item{0};
  std::atomic<int> next_worker{0};
  auto drain = [&] {
    const int worker = next_worker++;
    for (int64_t item; (item = next_item.fetch_add(1, std::memory_order_relaxed)) < count;) {
      throw_if_interrupted();
      body(item, worker);
    }
  };
  run_on_threads(threads, [](void* state) { (*static_cast<decltype(drain)*>(state))(); }, &drain);
}

}  // namespace tw
