// Lets Ctrl-C stop a long call on the CPU, although Python's lock is released while it runs.
#pragma once

#include <atomic>
#include <cstdint>

namespace tw {

// Thrown out of a kernel. Its results are then unfinished, and are dropped.
struct Interrupted {};

// Lives for one call, on the thread that made the call. Only that thread can ask Python whether a signal has come.
class InterruptWatch {
 public:
  // `poll` returns whether to stop. It is called about ten times a second, so a short call never pays for it.
  explicit InterruptWatch(bool (*poll)());
  ~InterruptWatch();

  // The watch of the call that this thread works for, or null.
  static InterruptWatch* current();

  // While it lives, a thread of the pool works for the call that `watch` belongs to.
  class Joined {
   public:
    explicit Joined(InterruptWatch* watch);
    ~Joined();

   private:
    InterruptWatch* const outer_;
  };

  bool is_on_this_thread() const;
  bool is_interrupted();

 private:
  bool (*const poll_)();
  InterruptWatch* const outer_;
  const void* const thread_;
  int64_t next_poll_milliseconds_;
  std::atomic<bool> interrupted_{false};
};

// Call this at least every few milliseconds of a loop whose length the user decides. It takes about ten nanoseconds.
// parallel_for calls it before each item.
void throw_if_interrupted();

}  // namespace tw
