#include "common/cpu/interrupt.h"

#include <time.h>

namespace tw {
namespace {

constexpr int64_t kMillisecondsBetweenPolls = 100;

thread_local InterruptWatch* current_watch = nullptr;

// The address of a thread-local variable tells threads apart.
const void* this_thread() { return &current_watch; }

int64_t milliseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

}  // namespace

InterruptWatch::InterruptWatch(bool (*poll)())
    : poll_(poll),
      outer_(current_watch),
      thread_(this_thread()),
      next_poll_milliseconds_(milliseconds() + kMillisecondsBetweenPolls) {
  current_watch = this;
}

InterruptWatch::~InterruptWatch() { current_watch = outer_; }

InterruptWatch* InterruptWatch::current() { return current_watch; }

InterruptWatch::Joined::Joined(InterruptWatch* watch) : outer_(current_watch) { current_watch = watch; }

InterruptWatch::Joined::~Joined() { current_watch = outer_; }

bool InterruptWatch::is_on_this_thread() const { return thread_ == this_thread(); }

bool InterruptWatch::is_interrupted() {
  if (interrupted_.load(std::memory_order_relaxed)) return true;
  if (!is_on_this_thread() || milliseconds() < next_poll_milliseconds_) return false;
  interrupted_ = poll_();
  next_poll_milliseconds_ = milliseconds() + kMillisecondsBetweenPolls;
  return interrupted_;
}

void throw_if_interrupted() {
  if (current_watch && current_watch->is_interrupted()) throw Interrupted{};
}

}  // namespace tw
