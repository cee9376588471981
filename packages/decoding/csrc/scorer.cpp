// The scorer's way through text in which pieces do not show where words end.
#include "scorer.h"

namespace tw::decoding {
namespace {

constexpr size_t kLongestWord = 256;  // Bytes. A longer run is cut, so that the cost of a piece is bounded.

// The bytes of the UTF-8 character that opens `text`, or 0 if it is unfinished. An invalid byte counts as a character.
size_t character_size(std::string_view text) {
  if (text.empty()) return 0;
  const unsigned char lead = text[0];
  const size_t size = lead < 0xC2 || lead > 0xF4 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  for (size_t at = 1; at < size; ++at) {
    if (at == text.size()) return 0;
    if ((text[at] & 0xC0) != 0x80) return 1;
  }
  return size;
}

std::string_view character_at(std::string_view text, size_t at) {
  return text.substr(at, std::max<size_t>(character_size(text.substr(at)), 1));
}

}  // namespace

bool Scorer::is_unspaced(std::string_view character) const {
  if (character.size() < 2) return false;
  uint32_t code = character[0] & (0x7F >> character.size());
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3F);
  const auto& edges = prepared_.unspaced_edges;
  return (std::upper_bound(edges.begin(), edges.end(), code) - edges.begin()) % 2;
}

// A word may end beside any unspaced letter. The first word is the longest such that the lexicon has, or else the
// shortest. Returns 0 while letters that are still to come could change it.
size_t Scorer::first_word_size(std::string_view letters, bool is_ended) const {
  size_t shortest = 0, known = 0;
  uint32_t node = Trie::kRoot;
  for (size_t end = 0; end < letters.size();) {
    const std::string_view character = character_at(letters, end);
    end += character.size();
    for (const char byte : character) node = node == kNone ? kNone : prepared_.lexicon.child(node, byte);
    const bool is_before_break = end == letters.size() ? is_ended : is_unspaced(character_at(letters, end));
    if (!is_before_break && !is_unspaced(character) && end < kLongestWord) continue;
    if (!shortest) shortest = end;
    if (node != kNone && prepared_.lexicon[node].string != kNone) known = end;
  }
  const bool can_grow = !is_ended && node != kNone && prepared_.lexicon[node].children;
  return can_grow ? 0 : known ? known : shortest;
}

// Scores the words that are certain, and takes them off the front of `letters`.
double Scorer::close_words(Text& text, std::string& letters, bool is_ended) {
  double gain = 0;
  while (const size_t size = first_word_size(letters, is_ended)) {
    const std::string word = letters.substr(0, size);
    for (const char byte : word) add_to_word(text, byte);
    gain += close_word(text, word);
    letters.erase(0, size);
  }
  return gain;
}

double Scorer::append_characters(Text& text, const std::string& spelling, const std::string& piece) {
  double gain = -text.estimate - credit(text);
  text = {text.history, text.hash, 0, 0, Trie::kRoot, 0, text.phrase};
  size_t old_size = 0;  // Of the characters that were whole before this piece.
  while (const size_t size = character_size(std::string_view(spelling).substr(old_size))) old_size += size;
  const std::string whole = spelling + piece;
  std::string_view rest = whole;
  std::string letters;
  bool is_in_word = false;  // For the hotwords, to which each unspaced letter is a word.
  while (const size_t size = character_size(rest)) {
    const std::string_view character = rest.substr(0, size);
    rest.remove_prefix(size);
    const bool is_new = whole.size() - rest.size() > old_size, is_space = character == " ",
               is_word = is_unspaced(character);
    if (is_new) {
      if (is_in_word && (is_space || is_word)) gain += end_phrase_word(text);
      if (!is_space) {
        for (const char byte : character) text.phrase = prepared_.hotwords.step(text.phrase, byte);
      }
      if (is_word) gain += end_phrase_word(text);
    }
    is_in_word = !is_space && !is_word;
    if (is_space) {
      gain += close_words(text, letters, true);
    } else {
      letters += character;
    }
  }
  gain += close_words(text, letters, false);
  for (const char byte : letters) add_to_word(text, byte);
  text.bytes += rest.size();
  text.estimate = letters.empty() ? 0 : estimate(text);
  return gain + text.estimate + credit(text);
}

}  // namespace tw::decoding
