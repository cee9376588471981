// A back-off n-gram model: a hash table for each order, in memory that Python owns.
// docs/internals/stored-formats.md has the layout.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "hash.h"

namespace tw::decoding {

uint64_t word_key(std::string word);

// Checks each block of a saved model when it is first read, so that opening one costs nothing.
class Checksums {
 public:
  static constexpr size_t kBlock = 4096;

  // `image` is whole blocks, and then a checksum for each.
  Checksums(std::string_view image, std::string complaint);

  void check(const char* byte) const {
    const size_t block = static_cast<size_t>(byte - start_) / kBlock;
    if (!checked_[block].load(std::memory_order_relaxed)) check_block(block);
  }
  bool covers(std::string_view bytes) const;

 private:
  void check_block(size_t block) const;

  const char* start_;
  size_t blocks_;
  std::string complaint_;
  std::unique_ptr<std::atomic<bool>[]> checked_;
};

// Entries are a key with its lowest bit set, or 0, then a probability and, below the highest order, a back-off.
struct Table {
  static constexpr size_t kProbability = 8, kBackoff = 12;

  char* entries;
  size_t slots, stride;

  Table(std::string_view bytes, bool has_backoffs);

  char* home(uint64_t key) const {
    return entries + static_cast<size_t>(static_cast<unsigned __int128>(key) * slots >> 64) * stride;
  }

  // The entry of `key`, or else the empty one where it belongs, or else null.
  char* probe(uint64_t key, const Checksums* checksums = nullptr) const {
    char *entry = home(key), *const end = entries + slots * stride;
    for (size_t left = slots; left; --left) {
      if (checksums) checksums->check(entry), checksums->check(entry + stride - 1);
      const uint64_t found = load<uint64_t>(entry);
      if (found == (key | 1) || !found) return entry;
      if ((entry += stride) == end) entry = entries;
    }
    return nullptr;
  }

  char* find(uint64_t key, const Checksums* checksums = nullptr) const {
    char* entry = probe(key, checksums);
    return entry && load<uint64_t>(entry) ? entry : nullptr;
  }
};

std::vector<Table> as_tables(const std::vector<std::string_view>& buffers);

// A history is its last word, its last two words, and so on for as long as they can affect a later word.
struct Suffix {
  uint64_t key;
  float backoff;
};

class Ngrams {
 public:
  // `has_all_contexts` says that each n-gram's context is listed. A back-off of +0 then marks an n-gram that is no
  // context, and that a history can forget. Contexts have -0.
  Ngrams(std::vector<Table> tables, bool has_all_contexts, std::unique_ptr<Checksums> checksums);

  size_t order() const { return tables_.size(); }

  // Returns log10 P(word | history), and writes the next history, for which `next` needs room for `order() - 1`.
  double score(const Suffix* history, size_t length, uint64_t word, Suffix* next, size_t& next_length) const;

 private:
  std::vector<Table> tables_;
  bool has_all_contexts_;
  std::unique_ptr<Checksums> checksums_;
  uint64_t unknown_ = word_key("<unk>");
};

}  // namespace tw::decoding
