#include "trie.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "polling.h"

namespace tw::decoding {

Trie::Trie(const std::vector<std::string_view>& strings, const std::vector<float>& scores) : nodes_(1), bytes_(1) {
  std::vector<uint32_t> sorted(strings.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  Polling polling;
  std::stable_sort(sorted.begin(), sorted.end(), [&](uint32_t a, uint32_t b) {
    polling.step();
    return strings[a] < strings[b];
  });

  // Depth first, so that the nodes of one word lie near each other.
  struct Branch {
    size_t node, depth, begin, end;
  };
  std::vector<Branch> branches{{kRoot, 0, 0, sorted.size()}};
  while (!branches.empty()) {
    polling.step();
    auto [index, depth, at, end] = branches.back();
    branches.pop_back();
    Node node{static_cast<uint32_t>(nodes_.size()), 0, kNone, -INFINITY};
    for (size_t i = at; i < end; ++i) node.best = std::max(node.best, scores[sorted[i]]);
    for (; at < end && strings[sorted[at]].size() == depth; ++at) {
      if (node.string == kNone || scores[sorted[at]] > scores[node.string]) node.string = sorted[at];
    }
    for (; at < end; ++node.children) {
      const size_t begin = at;
      bytes_.push_back(strings[sorted[at]][depth]);
      while (at < end && strings[sorted[at]][depth] == bytes_.back()) ++at;
      branches.push_back({nodes_.size(), depth + 1, begin, at});
      nodes_.emplace_back();
    }
    nodes_[index] = node;
  }
  bytes_.resize(bytes_.size() + 8);
}

}  // namespace tw::decoding
