#include "trail.h"

#include <algorithm>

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

std::string Trail::last_word(uint32_t end, const std::vector<Piece>& pieces) const {
  std::string word;
  for (uint32_t at = end; at != kStart; at = steps_[at].previous) {
    if (steps_[at].is_repeat) continue;
    const Piece& piece = pieces[steps_[at].label];
    word.insert(0, piece.text);
    if (piece.opens_word) break;
  }
  return word;
}

Hypothesis Trail::read(uint32_t end, const std::vector<Piece>& pieces) const {
  std::vector<Step> path;
  for (uint32_t at = end; at != kStart; at = steps_[at].previous) path.push_back(steps_[at]);
  std::reverse(path.begin(), path.end());
  Hypothesis result{};
  size_t frames = 0;  // Of the open word.
  for (const Step& step : path) {
    const Piece& piece = pieces[step.label];
    if (!step.is_repeat) result.labels.push_back(step.label);
    if (!step.is_repeat && piece.opens_word) frames = 0;
    if (piece.text.empty()) continue;
    if (!frames) result.words.push_back({"", step.frame, 0, 0});
    Word& word = result.words.back();
    if (!step.is_repeat) word.text += piece.text;
    word.end = step.frame + 1;
    word.score += (step.probability - word.score) / ++frames;
  }
  for (const Word& word : result.words) result.text += (result.text.empty() ? "" : " ") + word.text;
  return result;
}

}  // namespace tw::decoding
