// Counts a text's n-grams, one order after another, by sorting its positions by one more word each time.
#pragma once

#include "training_text.h"

namespace tw::decoding {

// Interpolation replaces the first member of each union by the second, so that an n-gram never takes more than this.
// `TableWriter` then replaces the whole by its key.
struct CountedNgram {
  union {
    uint32_t suffix;  // The index, in the order below, of the n-gram without its first word.
    uint32_t word;    // Its last.
  };
  union {
    uint32_t count;  // Adjusted, once the next order is counted.
    float probability;
  };
};

// The n-grams of one order, sorted by their words' numbers. So those with one context are neighbours.
struct CountedOrder {
  LargeVector<CountedNgram> ngrams;
  std::vector<bool> ends_context;  // Whether the next n-gram has another context.
  std::vector<bool> is_context;    // Of an n-gram of the next order.
  std::vector<bool> is_kept;       // By pruning.
  uint64_t kept = 0;
  // The n-gram that is last when they are sorted from their last word backwards, if each shorter one is its suffix.
  size_t last_by_suffix = SIZE_MAX;
  uint32_t last_raw_count = 0;
};

class NgramCounter {
 public:
  // An n-gram is pruned if it occurs at most `thresholds[n - 1]` times. Their number is the model's order.
  explicit NgramCounter(std::vector<uint64_t> thresholds);

  size_t order() const { return thresholds_.size(); }
  bool is_done() const { return orders.size() == order(); }

  // The first call ends the text.
  void count_next_order();

  // The peak of counting and writing, for the text so far.
  uint64_t bytes_needed() const;

  TrainingText text;
  std::vector<CountedOrder> orders;

 private:
  void count_words();
  void extend_contexts();
  void add_extensions(const uint64_t* occurrences, size_t size, size_t& positions_kept);
  void adjust_lower_counts();
  void number_positions();

  const std::vector<uint64_t> thresholds_;
  // Where the n-grams of the latest order occur, one n-gram after another. `text.tokens` then has, for each position,
  // the index of the n-gram that starts there, or kGap.
  LargeVector<uint32_t> positions_;
};

}  // namespace tw::decoding
