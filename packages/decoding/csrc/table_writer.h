// Gives the hash table of one order of the saved form, part by part.
#pragma once

#include "ngram_counts.h"

namespace tw::decoding {

class TableWriter {
 public:
  // Replaces the n-grams of order `n` by their keys, and frees the order below, which must have had its own writer.
  // `backoffs` is null for the highest order.
  TableWriter(NgramCounter& counter, size_t n, const float* backoffs);

  // Writes the table's slots from `first_slot` on into `part`, which holds zeros. Entries that probing takes past its
  // end go into the next call's part, which starts where this one ends or, after the table's end, at slot 0.
  void fill(uint64_t slots, uint64_t first_slot, char* part, size_t part_bytes);

 private:
  const CountedOrder& order_;
  const float* const backoffs_;
  const size_t stride_;
  LargeVector<float> probabilities_;
  std::vector<size_t> overflow_;  // Indices of n-grams.
};

}  // namespace tw::decoding
