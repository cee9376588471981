// What the searches of one decoder share. search/preparation.py explains the fields.
#pragma once

#include "hotwords.h"

namespace tw::decoding {

struct Piece {
  std::string text, folded;
  bool opens_word;
};

struct Options {
  uint32_t blank;
  size_t beam_width;
  double margin, weight, beta, unknown_score, unknown_penalty, letter_penalty;
  bool score_boundary, by_character, by_label;
};

struct Prepared {
  Options options;
  std::vector<Piece> pieces;
  bool has_lexicon;
  Trie lexicon;                     // Its strings are the model's words, and then the hotwords that the model lacks.
  std::vector<uint64_t> word_keys;  // Of the model's words, and then of <unk>.
  bool has_hotwords;
  Hotwords hotwords;
  std::vector<uint32_t> unspaced_edges;

  uint32_t unknown_word() const { return word_keys.size() - 1; }
};

}  // namespace tw::decoding
