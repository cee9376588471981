#include "trail.h"

#include <algorithm>
#include <utility>

namespace tw::decoding {

void Trail::keep_only(const std::vector<uint32_t*>& ends) {
  std::vector<uint32_t> places(steps_.size());  // First a mark, and then the new place.
  for (const uint32_t* end : ends) {
    for (uint32_t at = *end; at != kStart && !places[at]; at = steps_[at].previous) places[at] = 1;
  }
  kept_ = 1;
  for (size_t at = 1; at < steps_.size(); ++at) {
    if (!places[at]) continue;
    steps_[at].previous = places[steps_[at].previous];
    steps_[places[at] = kept_++] = steps_[at];
  }
  steps_.resize(kept_);
  for (uint32_t* end : ends) *end = places[*end];
}

std::string Trail::last_bytes(uint32_t end, size_t count, const std::vector<Piece>& pieces) const {
  std::string text;
  for (uint32_t at = end; at != kStart && text.size() < count; at = steps_[at].previous) {
    if (!steps_[at].is_repeat) text.insert(0, pieces[steps_[at].label].folded);
  }
  return text.substr(text.size() - std::min(count, text.size()));
}

Hypothesis Trail::read(uint32_t end, const std::vector<Piece>& pieces, bool by_label) const {
  std::vector<Step> path;
  for (uint32_t at = end; at != kStart; at = steps_[at].previous) path.push_back(steps_[at]);
  std::reverse(path.begin(), path.end());
  Hypothesis result{};
  size_t frames = 0;  // Of the open word.
  bool needs_space = false;
  for (const Step& step : path) {
    const Piece& piece = pieces[step.label];
    if (!step.is_repeat) {
      result.labels.push_back(step.label);
      if (piece.opens_word || by_label) frames = 0;
      needs_space = needs_space || (piece.opens_word && !result.text.empty());
      if (!piece.text.empty() && std::exchange(needs_space, false)) result.text += ' ';
      result.text += piece.text;
    }
    if (piece.text.empty() && !by_label) continue;
    if (!frames) result.words.push_back({"", step.frame, 0, 0});
    Word& word = result.words.back();
    if (!step.is_repeat) word.text += piece.text;
    word.end = step.frame + 1;
    word.score += (step.probability - word.score) / ++frames;
  }
  return result;
}

}  // namespace tw::decoding
