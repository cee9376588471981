#include "ngram_counts.h"

#include <numeric>
#include <stdexcept>

#include "polling.h"

namespace tw::decoding {
namespace {

constexpr size_t kLongestInsertionSort = 40;
constexpr int kWidestDigit = 11;

// An occurrence has an n-gram's suffix in its upper half, and its position in the lower.
uint32_t suffix_of(uint64_t occurrence) { return occurrence >> 32; }
int bit_width(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// Sorts the first `size` by suffix, and returns where they then lie. A context's suffixes span no more indices than
// there are words, so the radix sort takes few passes.
const uint64_t* sort_by_suffix(uint64_t* values, uint64_t* spare, size_t size, Polling& polling) {
  if (size <= kLongestInsertionSort) {
    for (size_t sorted = 1; sorted < size; ++sorted) {
      const uint64_t value = values[sorted];
      size_t at = sorted;
      for (; at && values[at - 1] > value; --at) values[at] = values[at - 1];
      values[at] = value;
    }
    return values;
  }
  uint32_t least = UINT32_MAX, most = 0;
  for (size_t i = 0; i < size; ++i) {
    least = std::min(least, suffix_of(values[i]));
    most = std::max(most, suffix_of(values[i]));
  }
  const int bits = bit_width(most - least), widest = std::min(kWidestDigit, bit_width(size) + 1);
  const int passes = (bits + widest - 1) / widest, digit_bits = passes ? (bits + passes - 1) / passes : 0;
  const uint32_t digits = 1u << digit_bits;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [&](uint64_t value) { return (suffix_of(value) - least) >> shift & (digits - 1); };
    uint32_t starts[1 << kWidestDigit];
    std::fill_n(starts, digits, 0);
    for (size_t i = 0; i < size; ++i) ++starts[digit(values[i])];
    std::exclusive_scan(starts, starts + digits, starts, 0u);
    for (size_t i = 0; i < size; ++i) {
      polling.step();
      spare[starts[digit(values[i])]++] = values[i];
    }
    std::swap(values, spare);
  }
  return values;
}

}  // namespace

NgramCounter::NgramCounter(std::vector<uint64_t> thresholds)
    : text(thresholds.size()), thresholds_(std::move(thresholds)) {
  if (thresholds_.empty() || !std::is_sorted(thresholds_.begin(), thresholds_.end())) {
    throw std::invalid_argument("each order needs a threshold, no lower than the one before");
  }
}

uint64_t NgramCounter::bytes_needed() const {
  uint64_t ngrams = 0;
  for (size_t n = 1; n <= order(); ++n) ngrams += text.likely_ngrams(n);
  // Beside the n-grams, counting holds the tokens, their positions, and two buffers to sort a word's positions in.
  // Writing holds two floats for each n-gram of one order, and a part of a table. Common words come early.
  const auto first = text.word_counts.begin();
  const uint64_t commonest = *std::max_element(first, first + std::min<size_t>(text.word_counts.size(), 10'000));
  return text.vocabulary_bytes() + ngrams * sizeof(CountedNgram) + ngrams * 3 / 8 + 8 * text.tokens.size() +
         std::max<uint64_t>(16 * commonest, text.tokens.size());
}

void NgramCounter::count_next_order() {
  if (is_done() || !text.words) throw std::logic_error("there is nothing to count");
  orders.emplace_back();
  if (orders.size() == 1) {
    count_words();
  } else {
    extend_contexts();
    adjust_lower_counts();
    if (!is_done()) number_positions();
  }
  if (is_done()) {
    orders[0].ngrams[TrainingText::kStart].count = 0;  // No context predicts it.
    LargeVector<uint32_t>().swap(positions_);
    LargeVector<uint32_t>().swap(text.tokens);
  }
}

void NgramCounter::count_words() {
  CountedOrder& words = orders[0];
  std::vector<uint32_t> starts;
  uint32_t total = 0;
  for (uint32_t word = 0; word < text.word_counts.size(); ++word) {
    const uint32_t count = text.word_counts[word];
    words.ngrams.push_back({{word}, {count}});
    words.ends_context.push_back(word + 1 == text.word_counts.size());
    words.is_kept.push_back(word <= TrainingText::kEnd || count > thresholds_[0]);
    words.kept += words.is_kept.back();
    starts.push_back(total);
    total += count;
  }
  words.last_by_suffix = words.ngrams.size() - 1;
  if (is_done()) return;
  positions_.resize(total);
  Polling polling;
  for (size_t position = 0; position < text.tokens.size(); ++position) {
    polling.step();
    uint32_t& token = text.tokens[position];
    if (token != TrainingText::kGap) positions_[starts[token]++] = position;
    if (token == TrainingText::kStart) token = TrainingText::kGap;  // So no n-gram runs on into the next sentence.
  }
  text.tokens.push_back(TrainingText::kGap);
}

// An n-gram occurs wherever a shorter one, its context, is followed one position later by another, its suffix.
void NgramCounter::extend_contexts() {
  CountedOrder &lower = orders.end()[-2], &order = orders.back();
  const uint64_t likely = text.likely_ngrams(orders.size());
  order.ngrams.reserve(std::min<uint64_t>(likely + likely / 12, positions_.size()));
  lower.is_context.resize(lower.ngrams.size());
  const uint32_t* const next_indices = text.tokens.data() + 1;
  const size_t total = positions_.size();
  uint32_t commonest = 0;
  for (const CountedNgram& context : lower.ngrams) commonest = std::max(commonest, context.count);
  LargeVector<uint64_t> occurrences(commonest), spare(commonest);
  Polling polling;
  size_t read = 0, positions_kept = 0;
  for (size_t context = 0; context < lower.ngrams.size(); ++context) {
    size_t size = 0;
    for (const size_t end = read + lower.ngrams[context].count; read < end; ++read) {
      polling.step();
      __builtin_prefetch(next_indices + positions_[std::min(read + kPrefetchDistance, total - 1)]);
      const uint32_t position = positions_[read], suffix = next_indices[position];
      occurrences[size] = uint64_t{suffix} << 32 | position;
      size += suffix != TrainingText::kGap;
    }
    if (!size) continue;
    lower.is_context[context] = true;
    add_extensions(sort_by_suffix(occurrences.data(), spare.data(), size, polling), size, positions_kept);
  }
  positions_.resize(positions_kept);
}

// Adds the n-grams of one context, from their sorted occurrences.
void NgramCounter::add_extensions(const uint64_t* occurrences, size_t size, size_t& positions_kept) {
  CountedOrder& order = orders.back();
  const size_t last_suffix = orders.end()[-2].last_by_suffix;
  const uint64_t threshold = thresholds_[orders.size() - 1];
  for (size_t first = 0, end = 0; first < size; first = end) {
    const uint32_t suffix = suffix_of(occurrences[first]);
    for (; end < size && suffix_of(occurrences[end]) == suffix; ++end) positions_[positions_kept++] = occurrences[end];
    const uint32_t count = end - first;
    if (suffix == last_suffix) order.last_by_suffix = order.ngrams.size();
    order.ngrams.push_back({{suffix}, {count}});
    order.ends_context.push_back(end == size);
    order.is_kept.push_back(count > threshold);
    order.kept += count > threshold;
  }
}

// Below the highest order, an n-gram counts once for each distinct word before it, and once for each time that it
// opens a sentence or follows a gap.
void NgramCounter::adjust_lower_counts() {
  CountedOrder& lower = orders.end()[-2];
  if (lower.last_by_suffix != SIZE_MAX) lower.last_raw_count = lower.ngrams[lower.last_by_suffix].count;
  Polling polling;
  for (const CountedNgram& ngram : orders.back().ngrams) {
    polling.step();
    if (ngram.count > 1) lower.ngrams[ngram.suffix].count -= ngram.count - 1;
  }
}

void NgramCounter::number_positions() {
  LargeVector<uint32_t>& indices = text.tokens;
  std::fill(indices.begin(), indices.end(), TrainingText::kGap);
  const LargeVector<CountedNgram>& ngrams = orders.back().ngrams;
  Polling polling;
  for (size_t index = 0, read = 0; index < ngrams.size(); ++index) {
    for (const size_t end = read + ngrams[index].count; read < end; ++read) {
      polling.step();
      __builtin_prefetch(&indices[positions_[std::min(read + kPrefetchDistance, positions_.size() - 1)]], 1);
      indices[positions_[read]] = index;
    }
  }
}

}  // namespace tw::decoding
