// The frame loop that every recursion shares. A thread owns one pair of states, and one barrier a frame lets it pass a
// value to its neighbour. A row with more pairs than the block has threads is done in strips, one after another: each
// leaves what its outermost thread passed on, frame by frame, for the next.
#pragma once

#include "common/cuda/collective.cuh"

namespace tw::cuda {

// The dynamic shared memory that `run_strip` needs: Depth slots for each thread and for the strip's entry, and a
// spare one that keeps neighbours in different banks.
template <typename Value, int Depth>
size_t strip_bytes(int threads) {
  return (threads + 1) * (Depth + 1) * sizeof(Value);
}

template <typename Value>
struct Strip {
  int index, count;  // In the order in which the strips are run.
  int pairs;         // In this strip.
  int steps;
  Value* edges;  // Room for 2 * steps, if there are several strips.
};

// One element of each frame. A stride in bytes takes the fewest instructions.
template <typename T>
struct Track {
  T* first;
  int64_t stride_bytes;

  TW_INLINE Track(T* first, int64_t stride) : first(first), stride_bytes(stride * int64_t{sizeof(T)}) {}
  TW_INLINE T& operator[](int step) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    return *reinterpret_cast<T*>(reinterpret_cast<Byte*>(first) + step * stride_bytes);
  }
  TW_INLINE void advance() { first = &(*this)[1]; }
};

// For each step i, thread j calls `receive(i, send(fetch(i)) of thread j - Toward)`, or `nothing` at the row's end.
// Steps go in runs of Depth, and each run fetches for the next, which hides the latency of its loads.
//
// The latency of a step bounds the whole loss. So with Lean, most steps of a lone strip are straight-line code, in
// which threads past the strip's pairs take part too, starting from zero bits: the three functions must be harmless for
// them.
template <int Toward, int Depth, bool Lean, typename Value, typename Fetch, typename Send, typename Receive>
TW_INLINE void run_strip(const Strip<Value>& strip, Value nothing, Fetch fetch, Send send, Receive receive) {
  static_assert(Depth >= 2, "a slot must not be rewritten until two barriers later");
  using Run = decltype(fetch(0))[Depth];
  const int self = threadIdx.x, steps = strip.steps;
  const bool active = self < strip.pairs;
  const bool is_entry = self == (Toward > 0 ? 0 : strip.pairs - 1),
             is_exit = self == (Toward > 0 ? strip.pairs - 1 : 0);
  Value* const outbox = dynamic_shared<Value>() + (self + 1) * (Depth + 1);
  Value* const inbox = is_entry || !active ? dynamic_shared<Value>() : outbox - Toward * (Depth + 1);
  if (is_entry) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) inbox[k] = nothing;
  }

  int first = 0;
  Run now, next = {};
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    if (active && k < steps) next[k] = fetch(k);
  }
  if (Lean && strip.count == 1) {
    // Two runs swap buffers. Copying one to the other would wait for its loads.
    const auto run = [&](const Run& ready, Run& later) {
#pragma unroll
      for (int k = 0; k < Depth; ++k) {
        outbox[k] = send(ready[k]);
        if (k == 0) {
#pragma unroll
          for (int ahead = 0; ahead < Depth; ++ahead) later[ahead] = fetch(first + Depth + ahead);
        }
        __syncthreads();
        receive(first + k, inbox[k]);
      }
      first += Depth;
    };
#pragma unroll 1
    while (first + 3 * Depth <= steps) run(next, now), run(now, next);
  }

#pragma unroll 1
  for (; first < steps; first += Depth) {
    const int count = min(steps - first, Depth);
    if (is_entry && strip.index > 0) {
#pragma unroll
      for (int k = 0; k < Depth; ++k) {
        if (k < count) inbox[k] = strip.edges[(strip.index + 1) % 2 * steps + first + k];
      }
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) now[k] = next[k];
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (active && first + Depth + k < steps) next[k] = fetch(first + Depth + k);
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (k == count) break;
      if (active) outbox[k] = send(now[k]);
      __syncthreads();
      if (active) receive(first + k, inbox[k]);
    }
    if (is_exit && strip.index + 1 < strip.count) {
#pragma unroll 1
      for (int k = 0; k < count; ++k) strip.edges[strip.index % 2 * steps + first + k] = outbox[k];
    }
  }
  __syncthreads();
}

}  // namespace tw::cuda
