#include "table_writer.h"

#include <utility>

#include "kneser_ney.h"
#include "ngrams.h"
#include "polling.h"

namespace tw::decoding {
namespace {

constexpr size_t kScannedAtOnce = 1024;

uint64_t key_of(const CountedNgram& ngram) { return load<uint64_t>(reinterpret_cast<const char*>(&ngram)); }

}  // namespace

TableWriter::TableWriter(NgramCounter& counter, size_t n, const float* backoffs)
    : order_(counter.orders[n - 1]),
      backoffs_(backoffs),
      stride_(n < counter.order() ? 16 : 12),
      probabilities_(order_.ngrams.size()) {
  LargeVector<CountedNgram>& ngrams = counter.orders[n - 1].ngrams;
  CountedOrder* const lower = n > 1 ? &counter.orders[n - 2] : nullptr;
  const TrainingText::Spelling* const spellings = counter.text.spellings.data();
  Polling polling;
  for (size_t index = 0, context = 0; index < ngrams.size(); ++index) {
    polling.step();
    __builtin_prefetch(&spellings[ngrams[std::min(index + kPrefetchDistance, ngrams.size() - 1)].word]);
    uint64_t key = spellings[ngrams[index].word].key;
    if (lower) {
      while (!lower->is_context[context]) ++context;
      key = joined(key_of(lower->ngrams[context]), key);
      context += order_.ends_context[index];
    }
    probabilities_[index] = ngrams[index].probability;
    std::memcpy(&ngrams[index], &key, sizeof key);
  }
  if (lower) LargeVector<CountedNgram>().swap(lower->ngrams);
}

void TableWriter::fill(uint64_t slots, uint64_t first_slot, char* part, size_t part_bytes) {
  const size_t part_slots = part_bytes / stride_;
  const auto home = [&](size_t index) {
    return static_cast<size_t>(static_cast<unsigned __int128>(key_of(order_.ngrams[index])) * slots >> 64) - first_slot;
  };
  const auto insert = [&](size_t index, size_t slot) {
    while (slot < part_slots && load<uint64_t>(part + slot * stride_)) ++slot;
    if (slot == part_slots) return overflow_.push_back(index);
    char* const entry = part + slot * stride_;
    put(entry, key_of(order_.ngrams[index]) | 1);
    put(entry + Table::kProbability, as_log10(probabilities_[index]));
    // Only an n-gram that is no context has +0.
    if (backoffs_ && order_.is_context[index]) put(entry + Table::kBackoff, -std::abs(as_log10(backoffs_[index])));
  };
  for (const size_t index : std::exchange(overflow_, {})) insert(index, 0);

  for (size_t first = 0; first < order_.ngrams.size(); first += kScannedAtOnce) {
    throw_if_interrupted();
    size_t found[kScannedAtOnce], count = 0;
    for (size_t index = first, end = std::min(first + kScannedAtOnce, order_.ngrams.size()); index < end; ++index) {
      found[count] = index;
      count += home(index) < part_slots;
    }
    for (size_t i = 0; i < count; ++i) {
      __builtin_prefetch(part + home(found[i]) * stride_, 1);
      __builtin_prefetch(&probabilities_[found[i]]);
      if (backoffs_) __builtin_prefetch(&backoffs_[found[i]]);
    }
    for (size_t i = 0; i < count; ++i) {
      if (order_.is_kept[found[i]]) insert(found[i], home(found[i]));
    }
  }
}

}  // namespace tw::decoding
