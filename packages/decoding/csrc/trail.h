// The frames in which paths gave a label, as a tree that they share. Words and their times are read from it.
#pragma once

#include "prepared.h"

namespace tw::decoding {

struct Word {
  std::string text;
  uint32_t start, end;
  double score;
};

struct Hypothesis {
  std::string text;
  double score;
  std::vector<Word> words;
  std::vector<uint32_t> labels;
};

class Trail {
 public:
  static constexpr uint32_t kStart = 0;

  struct Step {
    uint32_t previous, frame;
    uint32_t label : 31, is_repeat : 1;
    float probability;
  };

  uint32_t add(const Step& step) {
    steps_.push_back(step);
    return steps_.size() - 1;
  }

  // It has doubled since `keep_only`, so that all calls of that together take linear time.
  bool is_crowded() const { return steps_.size() > 2 * kept_ + 16384; }
  // Drops the steps that lead to none of `ends`, and renumbers those.
  void keep_only(const std::vector<uint32_t*>& ends);

  // The end of the path's folded text.
  std::string last_bytes(uint32_t end, size_t count, const std::vector<Piece>& pieces) const;
  // With `by_label`, the hypothesis has a word for each label.
  Hypothesis read(uint32_t end, const std::vector<Piece>& pieces, bool by_label) const;

 private:
  std::vector<Step> steps_{Step{}};
  size_t kept_ = 0;
};

}  // namespace tw::decoding
