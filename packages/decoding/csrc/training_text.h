// The text that a language model is estimated from, with a number for each word.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "hash.h"
#include "large_vector.h"

namespace tw::decoding {

// Estimates the number of distinct hashes within about 2%, by HyperLogLog (Flajolet and others, 2007).
class DistinctCounter {
 public:
  void add(uint64_t hash) {
    uint8_t& longest = longest_runs_[hash >> (64 - kBits)];
    longest = std::max<uint8_t>(longest, __builtin_ctzll(hash | uint64_t{1} << (64 - kBits)) + 1);
  }
  uint64_t estimate() const;

 private:
  static constexpr int kBits = 12;
  std::array<uint8_t, 1 << kBits> longest_runs_{};
};

class TrainingText {
 public:
  // Words are numbered in the order in which they first occur, after these three.
  static constexpr uint32_t kUnknown = 0, kStart = 1, kEnd = 2;
  // Stands in `tokens` for <unk>, which no n-gram includes.
  static constexpr uint32_t kGap = UINT32_MAX;

  // Half a cache line holds all that the writers need of most words.
  struct alignas(32) Spelling {
    uint64_t key;
    uint32_t size;
    char head[20];
  };

  explicit TrainingText(size_t order);

  // Takes whole lines. One without words is no sentence, and <s> and </s> are passed over.
  void feed(std::string_view lines);

  std::string_view word(uint32_t number) const { return {letters_.data() + starts_[number], spellings[number].size}; }
  uint64_t likely_ngrams(size_t n) const;
  uint64_t vocabulary_bytes() const;

  LargeVector<uint32_t> tokens;  // Each sentence lies between kStart and kEnd.
  LargeVector<Spelling> spellings;
  std::vector<uint32_t> word_counts;
  uint64_t words = 0, sentences = 0;

 private:
  struct Slot {
    uint64_t key;  // With its lowest bit set, or 0.
    uint32_t number;
  };
  // A word that waits while its slot is fetched from memory. An empty one ends a line.
  struct Pending {
    std::string_view word;
    uint64_t key;
  };

  Slot& slot_of(uint64_t key);
  uint32_t number_of(const Pending& pending);
  void add_pending();
  void append(uint32_t token);

  std::string letters_;
  std::vector<uint64_t> starts_;
  LargeVector<Slot> slots_;
  std::vector<Pending> pending_;
  std::vector<DistinctCounter> distinct_;  // For each order.
  std::vector<uint64_t> recent_;           // The hashes of the n-grams that end at the last token.
  size_t run_length_ = 0;                  // Of the tokens since the last gap or sentence, up to the order.
  bool is_in_sentence_ = false;
};

}  // namespace tw::decoding
