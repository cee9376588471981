#include "common/cpu/parallel.h"

#include <dlfcn.h>

#include <chrono>
#include <thread>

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

struct Team {
  void (*task)(void*);
  void* state;
  InterruptWatch* watch;
  std::atomic<int> working{0};
  std::atomic<bool> interrupted{false};
};

// The calling thread must go on polling for signals while another has a long item. OpenMP's barrier would not let it.
void wait_for_the_others(Team& team) {
  const auto sleeps_from = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
  while (team.working > 0) {
    if (team.watch->is_interrupted()) team.interrupted = true;
    if (std::chrono::steady_clock::now() < sleeps_from) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

void work_in_team(void* state) {
  Team& team = *static_cast<Team*>(state);
  const InterruptWatch::Joined joined(team.watch);
  ++team.working;
  try {
    team.task(team.state);
  } catch (const Interrupted&) {
    team.interrupted = true;
  }
  --team.working;
  if (team.watch && team.watch->is_on_this_thread()) wait_for_the_others(team);
}

}  // namespace

void run_on_threads(int threads, void (*task)(void*), void* state) {
  static const GompParallel parallel = find_runtime();
  if (!parallel) return task(state);
  Team team{task, state, InterruptWatch::current()};
  parallel(work_in_team, &team, threads, 0);
  if (team.interrupted) throw Interrupted{};
}

}  // namespace tw
