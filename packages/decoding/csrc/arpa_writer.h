// Gives the lines of one section of an ARPA file, from an order that has its probabilities.
#pragma once

#include "ngram_counts.h"

namespace tw::decoding {

class ArpaWriter {
 public:
  // `backoffs` is null for the highest order.
  ArpaWriter(const NgramCounter& counter, size_t n, const float* backoffs);

  // Returns the next lines, or none at the section's end. They last until the next call.
  std::string_view lines();

 private:
  bool next_kept();
  void advance(size_t place);

  const NgramCounter& counter_;
  const CountedOrder& order_;
  const float* const backoffs_;
  std::vector<size_t> indices_;       // Of each prefix of the current n-gram, in its own order.
  size_t shared_words_ = 0;           // How many of its first words the line before has too.
  std::string words_text_;            // Its words, each with a space after it.
  std::vector<size_t> prefix_sizes_;  // In that text, of each number of words.
  std::string lines_;
};

}  // namespace tw::decoding
