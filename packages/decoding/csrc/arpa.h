// Reads the sections of an ARPA file into tables. Python reads up to the first heading, and sizes the tables from it.
#pragma once

#include "ngrams.h"

namespace tw::decoding {

// ngrams/arpa.py words the message. `text` is the field or line at fault.
struct ArpaFault {
  const char* kind;
  std::string text;
};

class ArpaReader {
 public:
  ArpaReader(std::vector<Table> tables, std::vector<uint64_t> counts, uint64_t lines_read);

  // Takes whole lines. Throws ArpaFault, with `line`, `section` and `listed` at the fault.
  void feed(std::string_view lines);

  uint64_t line;
  size_t section = 1;          // The order being read, or one more than the model's after \end\.
  uint64_t listed = 0;         // N-grams in this section so far.
  uint64_t repeated_line = 0;  // The first line whose n-gram came before with other numbers.
  bool has_all_contexts = true;
  std::string words;  // Each ends with a line feed.

 private:
  // An n-gram that waits while its slots are fetched from memory.
  struct Waiting {
    uint64_t key, context, word, line;
    float probability, backoff;
    const char* words;
  };

  const char* read_ngram(const char* at);
  const char* read_heading(const char* at);
  void store_waiting();
  void store(const Waiting& ngram);
  void check_words(const Waiting& ngram);
  [[noreturn]] void fail(const char* kind, std::string_view text);

  std::vector<Table> tables_;
  std::vector<uint64_t> counts_;
  std::vector<Waiting> waiting_;
  std::string buffer_;
};

}  // namespace tw::decoding
