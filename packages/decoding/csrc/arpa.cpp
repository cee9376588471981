#include "arpa.h"

#include <charconv>
#include <cmath>
#include <stdexcept>

namespace tw::decoding {
namespace {

constexpr size_t kMostWaiting = 32;
constexpr float kAbsentUnknown = -100;    // As in KenLM.
constexpr float kRoundedZero = 0x1p-13f;  // Rounding can leave a certain n-gram this far above 0, as in IRSTLM.

bool is_space(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }

const char* skip_spaces(const char* at) {
  while (is_space(*at)) ++at;
  return at;
}

// Returns the field at `at`, which is empty at the line's end, and moves to the next. It looks at 8 bytes at a time.
std::string_view take_field(const char*& at) {
  const char* const start = at;
  for (;;) {
    const uint64_t bytes = load<uint64_t>(at), low = (bytes - kEachByte * '!') & ~bytes & kEachByte * 0x80;
    at += low ? __builtin_ctzll(low) / 8 : 8;
    if (!low) continue;
    if (is_space(*at) || *at == '\n') break;
    ++at;
  }
  const std::string_view field(start, at - start);
  at = skip_spaces(at);
  return field;
}

std::string_view rest_of_line(const char* at) {
  const char* end = at;
  while (*end != '\n') ++end;
  while (end > at && is_space(end[-1])) --end;
  return {at, static_cast<size_t>(end - at)};
}

// NaN if `field` is no number.
float as_number(std::string_view field) {
  if (field.size() > 1 && field[0] == '+' && field[1] != '-') field.remove_prefix(1);
  double value;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  return error == std::errc() && end == field.data() + field.size() ? static_cast<float>(value) : NAN;
}

}  // namespace

ArpaReader::ArpaReader(std::vector<Table> tables, std::vector<uint64_t> counts, uint64_t lines_read)
    : line(lines_read), tables_(std::move(tables)), counts_(std::move(counts)) {
  for (size_t n = 0; n < tables_.size(); ++n) {
    if (tables_[n].slots <= counts_.at(n)) throw std::invalid_argument("each table needs a spare slot");
  }
}

void ArpaReader::feed(std::string_view lines) {
  if (lines.empty() || lines.back() != '\n') throw std::invalid_argument("lines must end with a line feed");
  waiting_.clear();
  buffer_.assign(lines).append(8, '\n');
  const char *at = buffer_.data(), *const end = at + lines.size();
  for (; at < end && section <= tables_.size(); ++at) {
    ++line;
    at = skip_spaces(at);
    if (*at != '\n') at = *at == '\\' ? read_heading(at) : read_ngram(at);
  }
  store_waiting();
}

const char* ArpaReader::read_ngram(const char* at) {
  const char* const start = at;
  if (listed == counts_[section - 1]) fail("more", rest_of_line(start));
  Waiting ngram{};
  ngram.line = line;
  const std::string_view probability = take_field(at);
  ngram.probability = as_number(probability);
  if (!(ngram.probability <= kRoundedZero)) fail("probability", probability);
  if (ngram.probability > 0) ngram.probability = 0;
  ngram.words = at;
  for (size_t n = 0; n < section; ++n) {
    const std::string_view word = take_field(at);
    if (word.empty()) fail("fields", rest_of_line(start));
    ngram.context = ngram.key;
    ngram.word = padded_word_key(word);
    ngram.key = n ? joined(ngram.context, ngram.word) : ngram.word;
  }
  if (*at != '\n') {
    const std::string_view backoff = take_field(at);
    if (*at != '\n') fail("fields", rest_of_line(start));
    ngram.backoff = as_number(backoff) + 0.0f;  // -0 is kept for contexts.
    if (!std::isfinite(ngram.backoff)) fail("backoff", backoff);
  }
  __builtin_prefetch(tables_[section - 1].home(ngram.key), 1);
  if (section > 1) {
    __builtin_prefetch(tables_[section - 2].home(ngram.context));
    __builtin_prefetch(tables_[0].home(ngram.word));
  }
  ++listed;
  waiting_.push_back(ngram);
  if (waiting_.size() == kMostWaiting) store_waiting();
  return at;
}

const char* ArpaReader::read_heading(const char* at) {
  store_waiting();
  const std::string_view heading = rest_of_line(at);
  if (listed < counts_[section - 1]) fail("fewer", heading);
  if (const uint64_t unknown = word_key("<unk>"); section == 1 && !tables_[0].find(unknown)) {
    char* entry = tables_[0].probe(unknown);
    put(entry, unknown | 1);
    put(entry + Table::kProbability, kAbsentUnknown);
  }
  listed = 0;
  while (++section <= tables_.size()) {
    if (heading == "\\" + std::to_string(section) + "-grams:") break;
    if (counts_[section - 1]) fail("heading", heading);  // Only an order with no n-grams may be left out.
  }
  if (section > tables_.size() && heading != "\\end\\") fail("heading", heading);
  return skip_spaces(at + heading.size());
}

void ArpaReader::store_waiting() {
  for (const Waiting& ngram : waiting_) store(ngram);
  waiting_.clear();
}

void ArpaReader::store(const Waiting& ngram) {
  if (section > 1) {
    char* context = tables_[section - 2].find(ngram.context);
    if (!context || !tables_[0].find(ngram.word)) check_words(ngram);
    if (!context) {
      has_all_contexts = false;
    } else if (!load<uint32_t>(context + Table::kBackoff)) {
      put(context + Table::kBackoff, -0.0f);
    }
  }
  char* entry = tables_[section - 1].probe(ngram.key);
  if (load<uint64_t>(entry)) {
    const bool is_same = load<float>(entry + Table::kProbability) == ngram.probability &&
                         (section == tables_.size() || load<float>(entry + Table::kBackoff) == ngram.backoff);
    if (!is_same && !repeated_line) repeated_line = ngram.line;
    return;
  }
  put(entry, ngram.key | 1);
  put(entry + Table::kProbability, ngram.probability);
  if (section < tables_.size()) put(entry + Table::kBackoff, ngram.backoff);
  if (const char* at = ngram.words; section == 1) words.append(take_field(at)).push_back('\n');
}

void ArpaReader::check_words(const Waiting& ngram) {
  const char* at = ngram.words;
  for (size_t n = 0; n < section; ++n) {
    const std::string_view word = take_field(at);
    if (tables_[0].find(padded_word_key(word))) continue;
    line = ngram.line;
    throw ArpaFault{"word", std::string(word)};
  }
}

void ArpaReader::fail(const char* kind, std::string_view text) {
  store_waiting();  // An earlier line's fault comes first.
  throw ArpaFault{kind, std::string(text)};
}

}  // namespace tw::decoding
