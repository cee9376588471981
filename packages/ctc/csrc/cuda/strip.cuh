// The frame loop that every recursion shares. A thread owns one pair of states, and one barrier a frame lets it pass a
// value to its neighbour. A row with more pairs than the block has threads is done in strips, one after another: each
// leaves what its outermost thread passed on, frame by frame, for the next.
#pragma once

#include "cuda/collective.cuh"

namespace tw::cuda {

// The dynamic shared memory that `run_strip` needs.
template <typename Value>
size_t strip_bytes(int threads) {
  return 2 * (threads + 2) * sizeof(Value);
}

template <typename Value>
struct Strip {
  int index, count;  // In the order in which the strips are run.
  int pairs;         // In this strip.
  int steps;
  Value* edges;  // Room for 2 * steps, if there are several strips.
};

// For each step i, thread j calls `receive(i, send(fetch(i)) of thread j - Toward)`, or `nothing` at the row's end.
// `fetch` runs between Depth and 2 * Depth steps early, which hides the latency of its loads.
template <int Toward, int Depth, typename Value, typename Fetch, typename Send, typename Receive>
TW_INLINE void run_strip(const Strip<Value>& strip, Value nothing, Fetch fetch, Send send, Receive receive) {
  const int self = threadIdx.x, steps = strip.steps;
  const bool active = self < strip.pairs;
  const bool is_entry = self == (Toward > 0 ? 0 : strip.pairs - 1),
             is_exit = self == (Toward > 0 ? strip.pairs - 1 : 0);
  const bool reads_edge = is_entry && strip.index > 0, writes_edge = is_exit && strip.index + 1 < strip.count;
  const Value* const edge_in = strip.edges + (strip.index + 1) % 2 * steps;
  Value* const edge_out = strip.edges + strip.index % 2 * steps;
  // Even and odd steps have a slot each, so a slot is rewritten only two barriers later.
  Value* const slots[2] = {dynamic_shared<Value>() + 1 + self, dynamic_shared<Value>() + blockDim.x + 3 + self};
  if (is_entry) slots[0][-Toward] = slots[1][-Toward] = nothing;

  static_assert(Depth % 2 == 0);
  decltype(fetch(0)) now[Depth] = {}, next[Depth] = {};
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    if (active && k < steps) next[k] = fetch(k);
  }
  for (int first = 0; first < steps; first += Depth) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) now[k] = next[k];
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (active && first + Depth + k < steps) next[k] = fetch(first + Depth + k);
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      const int i = first + k;
      if (i >= steps) break;
      if (active) {
        const Value value = send(now[k]);
        *slots[k % 2] = value;
        if (writes_edge) edge_out[i] = value;
      }
      __syncthreads();
      if (active) {
        Value value = slots[k % 2][-Toward];
        if (reads_edge) value = edge_in[i];
        receive(i, value);
      }
    }
  }
  __syncthreads();
}

}  // namespace tw::cuda
