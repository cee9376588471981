#include "training_text.h"

#include <stdexcept>
#include <utility>

#include "common/cpu/interrupt.h"
#include "ngrams.h"

namespace tw::decoding {
namespace {

constexpr size_t kMostPending = 512;
constexpr size_t kMostTokens = 4'000'000'000;  // Positions have 32 bits.

bool parts_words(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r') || !byte; }

// Looks at 8 bytes at a time for one that is at most a space.
const char* end_of_word(const char* at) {
  for (;;) {
    const uint64_t bytes = load<uint64_t>(at), low = (bytes - kEachByte * '!') & ~bytes & kEachByte * 0x80;
    at += low ? __builtin_ctzll(low) / 8 : 8;
    if (low && parts_words(*at)) return at;
    at += low != 0;
  }
}

}  // namespace

uint64_t DistinctCounter::estimate() const {
  double sum = 0;
  for (const uint8_t run : longest_runs_) sum += 1.0 / (uint64_t{1} << run);
  return 0.7213 * longest_runs_.size() * longest_runs_.size() / sum;
}

TrainingText::TrainingText(size_t order) : slots_(1024), distinct_(order), recent_(order) {
  for (const char* marker : {"<unk>", "<s>", "</s>"}) number_of({marker, word_key(marker)});
}

void TrainingText::feed(std::string_view lines) {
  std::string padded;
  padded.reserve(lines.size() + 9);
  padded.append(lines).append(9, '\n');
  pending_.clear();
  for (const char *at = padded.data(), *const end = at + lines.size(); at <= end; ++at) {
    const char* const start = std::exchange(at, end_of_word(at));
    if (at > start) {
      const std::string_view word(start, at - start);
      pending_.push_back({word, padded_word_key(word)});
      __builtin_prefetch(&slots_[pending_.back().key >> 1 & (slots_.size() - 1)]);
    }
    if (*at == '\n' || *at == '\r') pending_.push_back({});
    if (pending_.size() >= kMostPending) add_pending();
  }
  add_pending();
}

void TrainingText::add_pending() {
  throw_if_interrupted();
  if (tokens.size() > kMostTokens) throw std::length_error("the text must have under 4 billion words and line ends");
  for (const Pending& pending : pending_) {
    if (pending.word.empty()) {
      if (std::exchange(is_in_sentence_, false)) append(kEnd);
      continue;
    }
    const uint32_t number = number_of(pending);
    if (number == kStart || number == kEnd) continue;
    if (!std::exchange(is_in_sentence_, true)) {
      ++sentences;
      run_length_ = 0;
      append(kStart);
    }
    words += number != kUnknown;
    append(number == kUnknown ? kGap : number);
  }
  pending_.clear();
}

void TrainingText::append(uint32_t token) {
  tokens.push_back(token);
  if (token == kGap) {
    run_length_ = 0;
    return;
  }
  ++word_counts[token];
  run_length_ = std::min(run_length_ + 1, recent_.size());
  for (size_t n = run_length_ - 1; n > 0; --n) distinct_[n].add(recent_[n] = joined(recent_[n - 1], token));
  recent_[0] = token;
}

TrainingText::Slot& TrainingText::slot_of(uint64_t key) {
  for (size_t index = key >> 1;; ++index) {
    Slot& slot = slots_[index & (slots_.size() - 1)];
    if (slot.key == (key | 1) || !slot.key) return slot;
  }
}

uint32_t TrainingText::number_of(const Pending& pending) {
  Slot& slot = slot_of(pending.key);
  if (slot.key) return slot.number;
  if (pending.word.size() > UINT32_MAX) throw std::length_error("a word of the text must be shorter than 4 GB");
  const uint32_t number = spellings.size();
  slot = {pending.key | 1, number};
  Spelling& spelling = spellings.emplace_back(Spelling{pending.key, static_cast<uint32_t>(pending.word.size()), {}});
  pending.word.copy(spelling.head, sizeof spelling.head);
  starts_.push_back(letters_.size());
  letters_ += pending.word;
  word_counts.push_back(0);
  if (2 * spellings.size() > slots_.size()) {
    for (const Slot& old : std::exchange(slots_, LargeVector<Slot>(2 * slots_.size()))) {
      if (old.key) slot_of(old.key) = old;
    }
  }
  return number;
}

uint64_t TrainingText::likely_ngrams(size_t n) const {
  return n == 1 ? spellings.size() : std::min<uint64_t>(distinct_.at(n - 1).estimate(), tokens.size());
}

uint64_t TrainingText::vocabulary_bytes() const {
  const size_t each = sizeof(Spelling) + sizeof starts_[0] + sizeof word_counts[0];
  return letters_.size() + spellings.size() * each + slots_.size() * sizeof(Slot);
}

}  // namespace tw::decoding
