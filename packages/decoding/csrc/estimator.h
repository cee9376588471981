// Estimates an n-gram model, and gives it out one order after another, so that the whole is never in memory.
// _ngrams/estimation.py calls the steps in their order, and _ngrams/estimator_twin.py has the same in Python.
#pragma once

#include <optional>

#include "arpa_writer.h"
#include "kneser_ney.h"
#include "table_writer.h"

namespace tw::decoding {

class Estimator {
 public:
  explicit Estimator(std::vector<uint64_t> thresholds) : counter(std::move(thresholds)) {}

  // Gives the next order one of the two writers, the same for each order. Returns whether its discounts are fixed.
  bool select_next_order(bool as_table);

  // Returns a line for each 1-gram that is kept.
  std::string kept_words() const;

  NgramCounter counter;
  std::optional<ArpaWriter> arpa;
  std::optional<TableWriter> table;

 private:
  size_t selected_order_ = 0;
  std::vector<Discounts> discounts_;
  LargeVector<float> backoffs_;  // Of the selected order, unless that is the highest.
};

}  // namespace tw::decoding
