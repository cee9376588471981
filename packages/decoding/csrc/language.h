// A language model as one search sees it. Scores are log10.
#pragma once

#include "ngrams.h"
#include "trie.h"

namespace tw::decoding {

struct History {
  uint64_t identity = 0;         // Histories that share it score all later words alike.
  uint32_t place = 0, size = 0;  // The model's own.
};

class Language {
 public:
  virtual ~Language() = default;
  virtual History start() = 0;
  // `word` indexes the model's list of words. If it has none, `word` is kNone and `text` is given.
  virtual double score(History& history, uint32_t word, const std::string& text) = 0;
  virtual double finish(History history) = 0;
  // No other history will be used again.
  virtual void keep_only(const std::vector<History*>& histories) = 0;
};

class NgramLanguage final : public Language {
 public:
  NgramLanguage(const Ngrams& ngrams, const std::vector<uint64_t>& word_keys, bool score_boundary)
      : ngrams_(ngrams), word_keys_(word_keys), score_boundary_(score_boundary) {}

  History start() override {
    History history;
    if (score_boundary_) advance(history, word_key("<s>"));
    return history;
  }

  double score(History& history, uint32_t word, const std::string&) override {
    return advance(history, word_keys_.at(word));
  }

  double finish(History history) override { return score_boundary_ ? advance(history, word_key("</s>")) : 0; }

  void keep_only(const std::vector<History*>& histories) override {
    std::vector<Suffix> kept;
    for (History* history : histories) {
      const auto first = suffixes_.begin() + history->place;
      history->place = kept.size();
      kept.insert(kept.end(), first, first + history->size);
    }
    suffixes_.swap(kept);
  }

 private:
  double advance(History& history, uint64_t word) {
    const size_t place = suffixes_.size();
    suffixes_.resize(place + ngrams_.order() - 1);
    size_t size;
    const double score =
        ngrams_.score(suffixes_.data() + history.place, history.size, word, suffixes_.data() + place, size);
    suffixes_.resize(place + size);
    history = {size ? suffixes_.back().key : 0, static_cast<uint32_t>(place), static_cast<uint32_t>(size)};
    return score;
  }

  const Ngrams& ngrams_;
  const std::vector<uint64_t>& word_keys_;
  bool score_boundary_;
  std::vector<Suffix> suffixes_;
};

}  // namespace tw::decoding
