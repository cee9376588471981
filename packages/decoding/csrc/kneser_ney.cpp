#include "kneser_ney.h"

#include "polling.h"

namespace tw::decoding {

Discounts estimate_discounts(const CountedOrder& order) {
  uint64_t with_count[6] = {};  // How many n-grams have each count. The last is for 5 or more.
  Polling polling;
  for (size_t index = 0; index < order.ngrams.size(); ++index) {
    polling.step();
    // lmplz takes the raw count of this one n-gram. On a small text that moves every probability by more than 1e-4.
    const bool is_raw = index == order.last_by_suffix && order.last_raw_count;
    ++with_count[std::min(is_raw ? order.last_raw_count : order.ngrams[index].count, 5u)];
  }
  const Discounts fixed{{0, 0.5, 1, 1.5}, true};
  if (!with_count[1] || !with_count[2] || !with_count[3]) return fixed;
  const double y = with_count[1] / (with_count[1] + 2.0 * with_count[2]);
  Discounts discounts{{}, false};
  for (size_t count = 1; count <= 3; ++count) {
    discounts.amounts[count] = count - (count + 1) * y * with_count[count + 1] / with_count[count];
    if (discounts.amounts[count] < 1e-9) return fixed;  // With none, unseen words could have no probability.
  }
  return discounts;
}

LargeVector<float> interpolate(std::vector<CountedOrder>& orders, size_t n, const Discounts& discounts) {
  CountedOrder& order = orders[n - 1];
  const CountedOrder* const lower = n > 1 ? &orders[n - 2] : nullptr;
  LargeVector<float> backoffs(lower ? lower->ngrams.size() : 0, 1.0f);
  const auto discounted = [&](uint32_t count) { return count - discounts.amounts[std::min(count, 3u)]; };
  const size_t size = order.ngrams.size();
  Polling polling;
  for (size_t first = 0, end = 0, context = 0; first < size; first = end) {
    uint64_t total = 0;
    double spared = 0;  // The discounts, and the whole counts of pruned n-grams.
    do {
      polling.step();
      const uint32_t count = order.ngrams[end].count;
      total += count;
      spared += order.is_kept[end] ? discounts.amounts[std::min(count, 3u)] : count;
    } while (!order.ends_context[end++]);
    const double scale = 1.0 / total, backoff = spared * scale;
    if (!lower) {
      const double uniform = 1.0 / (order.kept - 1);  // Over every word but <s>.
      for (CountedNgram& word : order.ngrams) word.probability = discounted(word.count) * scale + backoff * uniform;
      order.ngrams[TrainingText::kStart].probability = 1;
      break;
    }
    for (size_t index = first; index < end; ++index) {
      __builtin_prefetch(&lower->ngrams[order.ngrams[std::min(index + kPrefetchDistance, size - 1)].suffix]);
      CountedNgram& ngram = order.ngrams[index];
      const CountedNgram suffix = lower->ngrams[ngram.suffix];
      ngram.word = suffix.word;
      ngram.probability = discounted(ngram.count) * scale + backoff * suffix.probability;
    }
    while (!lower->is_context[context]) ++context;
    backoffs[context++] = backoff;
  }
  return backoffs;
}

}  // namespace tw::decoding
