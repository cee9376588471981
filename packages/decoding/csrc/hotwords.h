// Finds phrases in a growing text, by Aho and Corasick's automaton. A step's cost does not grow with their number.
#pragma once

#include <string>

#include "trie.h"

namespace tw::decoding {

class Hotwords {
 public:
  // Each phrase has a space at both ends, so that it matches whole words.
  Hotwords(const std::vector<std::string>& phrases, const std::vector<double>& bonuses);

  uint32_t step(uint32_t state, char byte) const {
    for (;; state = states_[state].fallback) {
      if (const uint32_t next = trie_.child(state, byte); next != kNone) return next;
      if (state == Trie::kRoot) return state;
    }
  }

  // Of the phrases that end here.
  double bonus(uint32_t state) const { return states_[state].bonus; }
  // An advance on the bonus of a phrase that has begun, so that it stays in the beam.
  double credit(uint32_t state) const { return states_[state].credit; }

 private:
  struct State {
    double bonus = 0, credit = 0;
    uint32_t fallback = Trie::kRoot;  // The longest proper suffix that begins a phrase.
  };

  Trie trie_;
  std::vector<State> states_;
};

}  // namespace tw::decoding
