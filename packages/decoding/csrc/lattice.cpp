#include "lattice.h"

#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "common/cpu/interrupt.h"

namespace tw::decoding {
namespace {

struct Arrival {
  double score;
  int32_t state, label;
};

// The best path into a node, and the best with another last label, since equal labels need a blank between them.
struct Arrivals {
  Arrival best, other;

  void offer(const Arrival& path) {
    if (path.score > best.score) {
      if (path.label != best.label) other = best;
      best = path;
    } else if (path.score > other.score && path.label != best.label) {
      other = path;
    }
  }
};

}  // namespace

Viterbi::Viterbi(std::vector<Arc> arcs, int32_t nodes, int32_t classes, int32_t blank)
    : arcs_(std::move(arcs)), nodes_(nodes), classes_(classes), blank_(blank) {
  if (nodes < 1 || blank < 0 || blank >= classes) throw std::invalid_argument("a lattice needs a node and a blank");
  first_arcs_.resize(nodes + size_t{1});
  int32_t source = 0;
  for (const Arc& arc : arcs_) {
    if (arc.source < source || arc.target < arc.source || arc.target >= nodes || arc.label >= classes) {
      throw std::invalid_argument("an arc lies outside the lattice, or out of order");
    }
    source = arc.source;
    ++first_arcs_[source + 1];
  }
  std::partial_sum(first_arcs_.begin(), first_arcs_.end(), first_arcs_.begin());
}

size_t Viterbi::states(int32_t first, int32_t end) const {
  if (first < 0 || end <= first || end > nodes_) throw std::invalid_argument("the nodes lie outside the lattice");
  return end - first + first_arcs_[end] - first_arcs_[first];
}

// Here states are numbered as in `scores`. Of paths that tie, the one that is already in a state wins.
template <bool kRecords>
void Viterbi::run(int32_t first, int32_t end, double* scores, const float* table, size_t frames,
                  int32_t* origins) const {
  const int32_t nodes = end - first, count = states(first, end);
  const Arc* const arcs = arcs_.data() + first_arcs_[first];
  std::vector<Arrivals> arrivals(nodes);
  for (size_t frame = 0; frame < frames; ++frame, table += classes_) {
    throw_if_interrupted();
    for (int32_t node = 0; node < nodes; ++node) arrivals[node] = {{scores[node], node, blank_}, {-INFINITY, node, -1}};
    for (int32_t state = nodes; state < count; ++state) {
      const Arc& arc = arcs[state - nodes];
      if (arc.label >= 0 && arc.target < end) arrivals[arc.target - first].offer({scores[state], state, arc.label});
    }
    for (int32_t state = nodes; state < count; ++state) {
      const Arc& arc = arcs[state - nodes];
      const Arrivals& source = arrivals[arc.source - first];
      if (arc.label >= 0) {
        const Arrival& path = source.best.label == arc.label ? source.other : source.best;
        const bool enters = path.score - arc.cost > scores[state];
        scores[state] = (enters ? path.score - arc.cost : scores[state]) + table[arc.label];
        if (kRecords) origins[state] = enters ? path.state : state;
      } else if (arc.target < end) {
        for (const Arrival path : {source.best, source.other}) {
          arrivals[arc.target - first].offer({path.score - arc.cost, path.state, path.label});
        }
      }
    }
    for (int32_t node = 0; node < nodes; ++node) {
      scores[node] = arrivals[node].best.score + table[blank_];
      if (kRecords) origins[node] = arrivals[node].best.state;
    }
    if (kRecords) origins += count;
  }
}

void Viterbi::advance(int32_t first, int32_t end, double* scores, const float* table, size_t frames) const {
  run<false>(first, end, scores, table, frames, nullptr);
}

std::vector<int32_t> Viterbi::trace(int32_t first, int32_t end, double* scores, const float* table, size_t frames,
                                    int32_t state) const {
  const size_t count = states(first, end);
  const int32_t nodes = end - first, arc_offset = nodes_ + first_arcs_[first] - nodes;
  int32_t local = state < nodes_ ? state - first : state - arc_offset;
  if (local < 0 || static_cast<size_t>(local) >= count) throw std::invalid_argument("the state is not among the nodes");
  const std::unique_ptr<int32_t[]> origins(new int32_t[frames * count]);  // Zeroing it could not be interrupted.
  std::vector<int32_t> path(frames + 1);
  run<true>(first, end, scores, table, frames, origins.get());
  for (size_t frame = frames + 1; frame--;) {
    path[frame] = local < nodes ? local + first : local + arc_offset;
    if (frame) local = origins[(frame - 1) * count + local];
  }
  return path;
}

}  // namespace tw::decoding
