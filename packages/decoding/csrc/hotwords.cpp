#include "hotwords.h"

#include <algorithm>

#include "polling.h"

namespace tw::decoding {

Hotwords::Hotwords(const std::vector<std::string>& phrases, const std::vector<double>& bonuses)
    : trie_({phrases.begin(), phrases.end()}, std::vector<float>(phrases.size())), states_(trie_.size()) {
  Polling polling;
  for (size_t i = 0; i < phrases.size(); ++i) {
    polling.step();
    uint32_t node = Trie::kRoot;
    for (size_t at = 0; at < phrases[i].size(); ++at) {
      State& state = states_[node = trie_.child(node, phrases[i][at])];
      if (at + 1 < phrases[i].size()) {
        const double share = static_cast<double>(at) / (phrases[i].size() - 1);
        state.credit = std::max(state.credit, bonuses.at(i) * share * share);
      } else {
        state.bonus += bonuses.at(i);
      }
    }
  }
  std::vector<uint32_t> queue{Trie::kRoot};
  for (size_t head = 0; head < queue.size(); ++head) {
    polling.step();
    const uint32_t parent = queue[head], first = trie_[parent].first_child;
    for (uint32_t node = first; node < first + trie_[parent].children; ++node) {
      State& state = states_[node];
      if (parent != Trie::kRoot) state.fallback = step(states_[parent].fallback, trie_.byte(node));
      state.bonus += states_[state.fallback].bonus;
      state.credit = std::max(state.credit, states_[state.fallback].credit);
      queue.push_back(node);
    }
  }
}

}  // namespace tw::decoding
