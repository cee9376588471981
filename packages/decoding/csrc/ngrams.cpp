#include "ngrams.h"

#include <array>
#include <stdexcept>

namespace tw::decoding {

uint64_t word_key(std::string word) {
  const size_t size = word.size();
  word.append(8, '\0');
  return size ? padded_word_key({word.data(), size}) : 0;
}

Checksums::Checksums(std::string_view image, std::string complaint)
    : start_(image.data()),
      blocks_(image.size() / (kBlock + 8)),
      complaint_(std::move(complaint)),
      checked_(new std::atomic<bool>[blocks_]()) {}

bool Checksums::covers(std::string_view bytes) const {
  return bytes.data() >= start_ && bytes.data() + bytes.size() <= start_ + blocks_ * kBlock;
}

void Checksums::check_block(size_t block) const {
  static const auto weights = [] {
    std::array<uint64_t, kBlock / 4> values;
    for (size_t i = 0; i < values.size(); ++i) values[i] = mix(i + 1) | 1;
    return values;
  }();
  uint64_t sum = block + 1;
  for (size_t i = 0; i < weights.size(); ++i) sum += weights[i] * load<uint32_t>(start_ + block * kBlock + 4 * i);
  if (sum != load<uint64_t>(start_ + blocks_ * kBlock + 8 * block)) throw std::invalid_argument(complaint_);
  checked_[block].store(true, std::memory_order_relaxed);
}

Table::Table(std::string_view bytes, bool has_backoffs)
    : entries(const_cast<char*>(bytes.data())), stride(has_backoffs ? 16 : 12) {
  slots = bytes.size() / stride;
}

std::vector<Table> as_tables(const std::vector<std::string_view>& buffers) {
  if (buffers.empty()) throw std::invalid_argument("a model needs a table of 1-grams");
  std::vector<Table> tables;
  for (const std::string_view& bytes : buffers) tables.emplace_back(bytes, &bytes != &buffers.back());
  return tables;
}

Ngrams::Ngrams(std::vector<Table> tables, bool has_all_contexts, std::unique_ptr<Checksums> checksums)
    : tables_(std::move(tables)), has_all_contexts_(has_all_contexts), checksums_(std::move(checksums)) {
  for (const Table& table : tables_) {
    if (checksums_ && !checksums_->covers({table.entries, table.slots * table.stride})) {
      throw std::invalid_argument("a table lies outside the saved model");
    }
  }
}

double Ngrams::score(const Suffix* history, size_t length, uint64_t word, Suffix* next, size_t& next_length) const {
  for (size_t n = 0; n < length; ++n) __builtin_prefetch(tables_[n + 1].home(joined(history[n].key, word)));
  if (!tables_[0].find(word, checksums_.get())) word = unknown_;
  double probability = 0;
  next_length = 0;
  for (size_t n = 0; n <= length; ++n) {  // No miss ends this, since pruning may have taken an n-gram's suffix.
    const uint64_t key = n ? joined(history[n - 1].key, word) : word;
    const char* entry = tables_[n].find(key, checksums_.get());
    if (entry) {
      probability = load<float>(entry + Table::kProbability);
    } else if (n) {
      probability += history[n - 1].backoff;
    }
    if (n + 1 == order()) break;
    next[n] = {key, entry ? load<float>(entry + Table::kBackoff) : 0.0f};
    if (!has_all_contexts_ || (entry && load<uint32_t>(entry + Table::kBackoff))) next_length = n + 1;
  }
  return probability;
}

}  // namespace tw::decoding
