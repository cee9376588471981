#include "arpa_writer.h"

#include "common/cpu/interrupt.h"
#include "kneser_ney.h"

namespace tw::decoding {
namespace {

constexpr size_t kLinesAtOnce = 1 << 18;  // Bytes.
constexpr size_t kNumberSize = 12;        // The most bytes that `write_log10` touches.

constexpr auto kThreeDigits = [] {
  std::array<std::array<char, 4>, 1000> texts{};
  for (int n = 0; n < 1000; ++n) texts[n] = {char('0' + n / 100), char('0' + n / 10 % 10), char('0' + n % 10)};
  return texts;
}();

// Writes seven decimals, which is about a float's precision, several times as fast as std::to_chars.
char* write_log10(char* at, float probability) {
  if (probability >= 1) return *at = '0', at + 1;
  const uint32_t scaled = as_log10(probability) * -1e7 + 0.5;
  const std::array<char, 4>& first = kThreeDigits[scaled / 1'000'000];
  *at++ = '-';
  if (first[0] != '0') *at++ = first[0];
  at[0] = first[1], at[1] = '.', at[2] = first[2];
  std::memcpy(at + 3, &kThreeDigits[scaled / 1000 % 1000], 4);
  std::memcpy(at + 6, &kThreeDigits[scaled % 1000], 4);
  return at + 9;
}

void grow_to(std::string& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
}

}  // namespace

ArpaWriter::ArpaWriter(const NgramCounter& counter, size_t n, const float* backoffs)
    : counter_(counter),
      order_(counter.orders[n - 1]),
      backoffs_(backoffs),
      indices_(n, SIZE_MAX),
      prefix_sizes_(n + 1) {}

bool ArpaWriter::next_kept() {
  shared_words_ = indices_.size();
  while (indices_.back() + 1 < order_.ngrams.size()) {
    advance(indices_.size() - 1);
    if (order_.is_kept[indices_.back()]) return true;
    if (indices_.back() % 1024 == 0) throw_if_interrupted();
  }
  return false;
}

void ArpaWriter::advance(size_t place) {
  const CountedOrder& order = counter_.orders[place];
  size_t& index = indices_[place];
  if (place && (index == SIZE_MAX || order.ends_context[index])) {
    do {
      advance(place - 1);
    } while (!counter_.orders[place - 1].is_context[indices_[place - 1]]);
  }
  ++index;
  shared_words_ = std::min(shared_words_, place);
  const size_t ahead = std::min(index + kPrefetchDistance / 2, order.ngrams.size() - 1);
  __builtin_prefetch(&counter_.text.spellings[order.ngrams[ahead].word]);
}

std::string_view ArpaWriter::lines() {
  constexpr size_t kHead = sizeof TrainingText::Spelling::head, kCopied = 64;  // Copies of a fixed size are faster.
  size_t size = 0;
  while (size < kLinesAtOnce && next_kept()) {
    for (size_t place = shared_words_; place < indices_.size(); ++place) {
      const uint32_t word = counter_.orders[place].ngrams[indices_[place]].word;
      const TrainingText::Spelling& spelling = counter_.text.spellings[word];
      const size_t start = prefix_sizes_[place], end = start + spelling.size;
      grow_to(words_text_, end + kCopied);
      std::memcpy(&words_text_[start], spelling.head, kHead);
      if (spelling.size > kHead) counter_.text.word(word).copy(&words_text_[start], spelling.size);
      words_text_[end] = ' ';
      prefix_sizes_[place + 1] = end + 1;
    }
    const size_t words_size = prefix_sizes_.back() - 1, index = indices_.back();
    grow_to(lines_, kLinesAtOnce + words_size + kCopied + 2 * kNumberSize);
    char* at = write_log10(&lines_[size], order_.ngrams[index].probability);
    *at++ = '\t';
    std::memcpy(at, words_text_.data(), kCopied);
    if (words_size > kCopied) std::memcpy(at, words_text_.data(), words_size);
    at += words_size;
    if (backoffs_) {
      *at++ = '\t';
      at = write_log10(at, backoffs_[index]);
    }
    *at++ = '\n';
    size = at - lines_.data();
  }
  return {lines_.data(), size};
}

}  // namespace tw::decoding
