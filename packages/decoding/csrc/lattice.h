// The best CTC path through a graph of labels. lattice.py explains the graph, and _viterbi.py is the same in Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tw::decoding {

// Each node has a state for the blank, and each arc one for its label. The nodes' states are numbered first.
class Viterbi {
 public:
  struct Arc {
    int32_t source, target, label, cost;  // A negative label takes no frame.
  };

  // `arcs` are in the order of their sources.
  Viterbi(std::vector<Arc> arcs, int32_t nodes, int32_t classes, int32_t blank);

  // Each of these takes the nodes [first, end), the scores of their states and then of their arcs' states, and a
  // (frames, classes) table. This one moves the scores on to the last frame.
  void advance(int32_t first, int32_t end, double* scores, const float* table, size_t frames) const;
  // Returns the states of the best path that is in `state` at the last frame, from the frame before the first.
  std::vector<int32_t> trace(int32_t first, int32_t end, double* scores, const float* table, size_t frames,
                             int32_t state) const;

  size_t classes() const { return classes_; }
  size_t states(int32_t first, int32_t end) const;

 private:
  template <bool kRecords>
  void run(int32_t first, int32_t end, double* scores, const float* table, size_t frames, int32_t* origins) const;

  std::vector<Arc> arcs_;
  std::vector<int32_t> first_arcs_;  // Of each node, and then their number.
  int32_t nodes_, classes_, blank_;
};

}  // namespace tw::decoding
