// Scores text as it grows by pieces: the language model, its look-ahead, unknown words and hotwords. In nats.
#pragma once

#include <algorithm>
#include <cmath>

#include "language.h"
#include "prepared.h"

namespace tw::decoding {

// All that later scores depend on.
struct Text {
  History history;                // Of the finished words.
  uint64_t hash = 0;              // Of the whole text.
  uint64_t word_hash = 0;         // Of the open word.
  double estimate = 0;            // What the open word has been given in advance.
  uint32_t node = Trie::kRoot;    // The open word in the lexicon, or kNone if it has left it.
  uint32_t letters = 0;           // In the open word.
  uint32_t phrase = Trie::kRoot;  // The hotwords' state.
  uint32_t bytes = 0;             // In the open word, and in an unfinished character after it.
};

class Scorer {
 public:
  Scorer(const Prepared& prepared, std::unique_ptr<Language> language)
      : prepared_(prepared), options_(prepared.options), language_(std::move(language)) {}

  Language* language() const { return language_.get(); }
  bool needs_spelling() const { return options_.by_character || is_scored_by_spelling(); }
  double credit(const Text& text) const { return prepared_.hotwords.credit(text.phrase); }

  Text start() {
    Text text;
    if (language_) text.history = language_->start();
    text.phrase = prepared_.hotwords.step(text.phrase, ' ');
    return text;
  }

  // Texts that share it gain alike from here on.
  uint64_t future(const Text& text) const {
    const uint64_t word = is_scored_by_spelling() ? text.word_hash : text.node;
    return (text.history.identity * kGolden + word) * kGolden + text.phrase;
  }

  // Each of these returns the gain in score. `spelling` is the text's last `bytes`, if `needs_spelling`.

  // Adds a piece that lies within the open word.
  double append(Text& text, const std::string& piece) const {
    if (piece.empty()) return 0;
    const double before = text.estimate + credit(text);
    for (const char byte : piece) {
      add_to_word(text, byte);
      if (text.phrase != Trie::kRoot) text.phrase = prepared_.hotwords.step(text.phrase, byte);
    }
    text.estimate = estimate(text);
    return text.estimate + credit(text) - before;
  }

  // Adds any piece. It may hold spaces, part of a character, or letters of a script that is written without spaces.
  double append_characters(Text& text, const std::string& spelling, const std::string& piece);

  double end_word(Text& text, const std::string& spelling) {
    if (options_.by_character) return append_characters(text, spelling, " ");
    if (text.node == Trie::kRoot) return 0;
    const double advance = text.estimate + credit(text);
    const double gain = close_word(text, spelling) + end_phrase_word(text);
    return gain + credit(text) - advance;
  }

  double end_sentence(const Text& text) {
    return (language_ ? weighted(language_->finish(text.history)) : 0) - credit(text);
  }

 private:
  bool is_scored_by_spelling() const { return language_ && !prepared_.has_lexicon; }

  // The bounds keep infinities, and the NaN of a forged model, out of the search.
  double weighted(double log10) const { return options_.weight * std::max(-1e4, std::min(log10, 1e4)); }
  double penalty(const Text& text) const {
    return prepared_.has_lexicon ? options_.unknown_penalty + options_.letter_penalty * text.letters : 0;
  }

  void add_to_word(Text& text, char byte) const {
    if (text.node != kNone) text.node = prepared_.lexicon.child(text.node, byte);
    text.letters += (byte & 0xC0) != 0x80;
    text.word_hash = (text.word_hash + 1) * kGolden + byte;
    ++text.bytes;
  }

  double estimate(const Text& text) const {
    const double best = text.node == kNone ? options_.unknown_score - penalty(text) : prepared_.lexicon[text.node].best;
    return options_.beta + weighted(best);
  }

  double close_word(Text& text, const std::string& spelling) {
    const double gain = options_.beta + (language_ ? weighted(word_score(text, spelling)) : 0);
    text = {text.history, joined(text.hash, text.word_hash), 0, 0, Trie::kRoot, 0, text.phrase};
    return gain;
  }

  double end_phrase_word(Text& text) const {
    if (prepared_.has_hotwords) text.phrase = prepared_.hotwords.step(text.phrase, ' ');
    return prepared_.hotwords.bonus(text.phrase);
  }

  double word_score(Text& text, const std::string& spelling) {
    if (!prepared_.has_lexicon) return language_->score(text.history, kNone, spelling);
    const uint32_t word = text.node == kNone ? kNone : prepared_.lexicon[text.node].string;
    if (word < prepared_.unknown_word()) return language_->score(text.history, word, spelling);
    double score = language_->score(text.history, prepared_.unknown_word(), spelling);
    if (score < kImpossible) score = options_.unknown_score;
    return word == kNone ? score - penalty(text) : score;
  }

  bool is_unspaced(std::string_view character) const;
  size_t first_word_size(std::string_view letters, bool is_ended) const;
  double close_words(Text& text, std::string& letters, bool is_ended);

  static constexpr double kImpossible = -90;  // ARPA files say so by -99.

  const Prepared& prepared_;
  const Options& options_;
  std::unique_ptr<Language> language_;
};

}  // namespace tw::decoding
