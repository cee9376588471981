#include "search.h"

#include <numeric>
#include <queue>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace tw::decoding {
namespace {

constexpr size_t kWorkAtOnce = 1 << 19;
constexpr double kLargestGain = 250;  // Masses stay far from the ends of a double's range.
constexpr double kNegligible = 1e-7;
constexpr int kBitsOfLabel = 21;  // So the last three labels count as recent.
constexpr size_t kExhaustiveRoom = 8;
constexpr size_t kExtensionsPerPrefix = 4, kLeastExtensions = 2048;
constexpr size_t kMostPrefixes = 200'000;  // Of all lists together.

}  // namespace

Search::Search(const Prepared& prepared, std::unique_ptr<Language> language, size_t nbest)
    : prepared_(prepared),
      nbest_(nbest),
      ratio_(std::exp(-prepared.options.margin)),
      scorer_(prepared, std::move(language)),
      probabilities_(prepared.pieces.size()),
      first_alike_(prepared.pieces.size(), kNone) {
  details_.push_back({scorer_.start(), 0});
  beam_.push_back({{1}, {}, 1, 1, 0, prepared.options.blank, kNone, 0});
}

size_t Search::advance(const char* scores, size_t frames, ptrdiff_t stride) {
  if (frames >= kNone - frame_) throw std::overflow_error("a row may have at most 4 billion frames");
  size_t done = 0;
  for (work_ = 0; done < frames && work_ < kWorkAtOnce && probabilities_.read(scores); ++done, scores += stride) step();
  return done;
}

void Search::step() {
  const size_t size = beam_.size(), width = prepared_.options.beam_width, classes = prepared_.pieces.size();
  is_exhaustive_ = is_exhaustive_ && size * classes <= kExhaustiveRoom * width;
  const double ratio = is_exhaustive_ || (nbest_ > 1 && size < 2 * nbest_) ? 0 : ratio_;
  stay();

  // The likeliest class goes first, since it sets the bar for the others.
  double heaviest = 0;
  for (const Source& source : sources_) heaviest = std::max(heaviest, source.all.mass);
  uint32_t top = prepared_.options.blank;
  if (probabilities_[top] < probabilities_.highest()) {
    for (top = 0; probabilities_[top] < probabilities_.highest();) ++top;
    extend_all(top, best_ * ratio);
  }
  const double floor = best_ * ratio;
  candidates_.clear();
  probabilities_.each_over(floor / heaviest, [&](uint32_t label) {
    if (label != top && label != prepared_.options.blank) candidates_.push_back(label);
  });
  const size_t budget = std::max(kExtensionsPerPrefix * std::max(width, size), kLeastExtensions);
  if (is_exhaustive_ || candidates_.size() * size <= budget) {
    for (const uint32_t label : candidates_) extend_all(label, floor);
  } else {
    extend_likeliest(floor, budget);
  }
  for (size_t i = 0; i < size; ++i) first_alike_[beam_[i].last] = kNone;

  is_exhaustive_ = is_exhaustive_ && beam_.size() <= width;
  if (nbest_ > 1 && !is_exhaustive_) {
    choose_lists(best_ * ratio_);
  } else {
    choose_best(is_exhaustive_ ? 0 : best_ * ratio_, beam_.size() > size && !is_exhaustive_);
  }
  drop_unchosen();
  ++frame_;
  work_ += size + classes / 8;
  tidy();
}

// Moves each prefix on by a frame in which it gains no label, and adds the paths that its parent hands it.
void Search::stay() {
  const double blank = probabilities_[prepared_.options.blank];
  const double negligible = is_exhaustive_ ? 0 : kNegligible;
  sources_.resize(beam_.size());
  double best = 0;
  for (uint32_t i = 0; i < beam_.size(); ++i) {
    Prefix& prefix = beam_[i];
    Source& source = sources_[i] = {prefix.blank + prefix.label, prefix.blank, kNone, kNone};
    Paths arriving;
    if (prefix.parent != kNone) {  // It comes earlier.
      const Source& parent = sources_[prefix.parent];
      source.next_alike = std::exchange(first_alike_[prefix.last], i);
      arriving = parent.before(prefix.last, beam_[prefix.parent].last);
      arriving.mass *= prefix.factor;
    }
    const float probability = probabilities_[prefix.last];
    const Paths paths = prefix.label + arriving;
    const bool is_repeat = !(arriving.mass > prefix.label.mass);
    prefix.blank = {source.all.mass * blank, source.all.trail};
    prefix.label = {};
    if (const double mass = paths.mass * probability; mass > prefix.blank.mass * negligible) {
      prefix.label = {mass, trail_.add({paths.trail, frame_, prefix.last, is_repeat, probability})};
    }
    best = std::max(best, prefix.mass() * prefix.discount);
  }
  best_ = best;
}

// Tries the `budget` likeliest pairs of a label and a prefix. The likelier label wins a tie.
void Search::extend_likeliest(double floor, size_t budget) {
  const size_t labels = std::min(candidates_.size(), budget);
  std::partial_sort(candidates_.begin(), candidates_.begin() + labels, candidates_.end(), [&](auto a, auto b) {
    return probabilities_[a] != probabilities_[b] ? probabilities_[a] > probabilities_[b] : a < b;
  });
  places_.resize(sources_.size());
  std::iota(places_.begin(), places_.end(), 0);
  std::stable_sort(places_.begin(), places_.end(), [&](auto a, auto b) {
    polling_.step();
    return sources_[a].all.mass > sources_[b].all.mass;
  });

  // Each label extends the first `parents[rank]` of the sorted prefixes. The queue has each begun label's next pair.
  std::vector<size_t> parents(labels);
  using Pair = std::pair<double, size_t>;  // Its mass, negated, and the label's rank.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
  const auto offer = [&](size_t rank) {
    if (rank == labels || parents[rank] == places_.size()) return;
    const double mass = sources_[places_[parents[rank]]].all.mass * probabilities_[candidates_[rank]];
    if (mass > floor) pairs.emplace(-mass, rank);
  };
  offer(0);
  for (size_t taken = 0; taken < budget && !pairs.empty(); ++taken) {
    polling_.step();
    const size_t rank = pairs.top().second;
    pairs.pop();
    if (++parents[rank] == 1) offer(rank + 1);
    offer(rank);
  }
  for (size_t rank = 0; rank < labels && parents[rank]; ++rank) {
    mark_children(candidates_[rank]);
    for (size_t i = 0; i < parents[rank]; ++i) extend_if_new(places_[i], candidates_[rank], floor);
    work_ += parents[rank];
  }
}

void Search::extend_all(uint32_t label, double floor) {
  const double probability = probabilities_[label];
  mark_children(label);
  for (uint32_t i = 0; i < sources_.size(); ++i) {
    if (sources_[i].all.mass * probability > floor) extend_if_new(i, label, floor);
  }
  work_ += sources_.size();
}

void Search::mark_children(uint32_t label) {
  for (uint32_t i = first_alike_[label]; i != kNone; i = sources_[i].next_alike) {
    sources_[beam_[i].parent].child_label = label;
  }
}

void Search::extend_if_new(uint32_t parent, uint32_t label, double floor) {
  const Source& source = sources_[parent];
  const Paths& paths = source.before(label, beam_[parent].last);
  if (source.child_label != label && paths.mass * probabilities_[label] > floor) extend(parent, label, paths, floor);
}

void Search::extend(uint32_t parent, uint32_t label, const Paths& paths, double floor) {
  polling_.step();
  const Piece& piece = prepared_.pieces[label];
  const Detail& start = piece.opens_word ? with_word_ended(beam_[parent]) : details_[beam_[parent].detail];
  Text text = start.text;
  const double gain = start.gain + (prepared_.options.by_character
                                        ? scorer_.append_characters(text, spelling(text, paths.trail), piece.folded)
                                        : scorer_.append(text, piece.folded));
  const double factor = std::exp(std::clamp(gain, -kLargestGain, kLargestGain));
  const float probability = probabilities_[label];
  const double mass = paths.mass * factor * probability;
  if (!(mass > floor)) return;

  const uint64_t recent = (start.recent_labels << kBitsOfLabel | (label + 1)) & (~uint64_t{0} >> 1);
  const double credit = scorer_.credit(text), discount = credit ? std::exp(-credit) : 1;
  const Paths own{mass, trail_.add({paths.trail, frame_, label, false, probability})};
  const uint32_t detail = details_.size();
  beam_.push_back({{}, own, factor, discount, joined(scorer_.future(text), recent), label, parent, detail});
  details_.push_back({text, recent});
  best_ = std::max(best_, mass * discount);
}

std::string Search::spelling(const Text& text, uint32_t trail) const {
  return scorer_.needs_spelling() ? trail_.last_bytes(trail, text.bytes, prepared_.pieces) : "";
}

const Search::Detail& Search::with_word_ended(const Prefix& prefix) {
  if (details_[prefix.detail].ended == kNone) {
    Detail ended = details_[prefix.detail];
    const uint32_t end = (prefix.blank + prefix.label).trail;
    ended.gain = scorer_.end_word(ended.text, spelling(ended.text, end));
    details_[prefix.detail].ended = details_.size();
    details_.push_back(ended);
  }
  return details_[details_[prefix.detail].ended];
}

// Chooses the best prefix of each future, and the best of those. The earlier wins a tie.
void Search::choose_best(double floor, bool has_grown) {
  const size_t size = beam_.size(), width = prepared_.options.beam_width;
  chosen_.resize(size);
  for (size_t i = 0; i < size; ++i) chosen_[i] = beam_[i].mass() > floor ? beam_[i].mass() : 0;
  if (!has_grown) return;

  const int shift = __builtin_clzll(4 * size - 1);
  places_.assign(size_t{1} << (64 - shift), kNone);
  size_t futures = 0;
  for (size_t i = 0; i < size; ++i) {
    if (!chosen_[i]) continue;
    size_t slot = beam_[i].future >> shift;
    while (places_[slot] != kNone && beam_[places_[slot]].future != beam_[i].future) {
      slot = (slot + 1) & (places_.size() - 1);
    }
    if (uint32_t& rival = places_[slot]; rival == kNone) {
      rival = i, ++futures;
    } else {
      chosen_[chosen_[i] > chosen_[rival] ? std::exchange(rival, i) : i] = 0;
    }
  }
  if (futures <= width) return;

  ranked_ = chosen_;
  std::nth_element(ranked_.begin(), ranked_.begin() + width - 1, ranked_.end(), std::greater<>());
  const double least = ranked_[width - 1];
  size_t ties = std::count(ranked_.begin(), ranked_.begin() + width, least);
  for (double& mass : chosen_) {
    if (mass == least && ties) {
      --ties;
    } else if (mass <= least) {
      mass = 0;
    }
  }
}

// The same, but with up to `nbest_` different texts for each future, and enough prefixes to fill a list.
void Search::choose_lists(double floor) {
  places_.resize(beam_.size());
  std::iota(places_.begin(), places_.end(), 0);
  std::stable_sort(places_.begin(), places_.end(), [&](auto a, auto b) {
    polling_.step();
    return beam_[a].mass() > beam_[b].mass();
  });
  chosen_.assign(beam_.size(), 0);
  std::unordered_map<uint64_t, size_t> counts;
  std::unordered_set<uint64_t> texts;
  for (const uint32_t i : places_) {
    const Prefix& prefix = beam_[i];
    polling_.step();
    if (texts.size() >= (prefix.mass() > floor ? kMostPrefixes : std::min(2 * nbest_, kMostPrefixes))) break;
    if (counts.size() == prepared_.options.beam_width && !counts.count(prefix.future)) continue;
    const Text& text = details_[prefix.detail].text;
    size_t& count = counts[prefix.future];
    if (count == nbest_ || !texts.insert(joined(joined(prefix.future, text.hash), text.word_hash)).second) continue;
    ++count;
    chosen_[i] = prefix.mass();
  }
  work_ += 8 * beam_.size();
}

void Search::drop_unchosen() {
  size_t kept = std::find(chosen_.begin(), chosen_.end(), 0.0) - chosen_.begin();
  const size_t first_dropped = kept;
  places_.resize(std::max(places_.size(), beam_.size()));
  for (size_t i = kept; i < beam_.size(); ++i) {
    places_[i] = chosen_[i] ? kept : kNone;
    if (!chosen_[i]) continue;
    Prefix& prefix = beam_[kept++] = beam_[i];
    if (prefix.parent != kNone && prefix.parent >= first_dropped) prefix.parent = places_[prefix.parent];
  }
  beam_.resize(kept);
}

// Keeps masses near 1, and frees what only dropped prefixes used.
void Search::tidy() {
  if (best_ < 0x1p-32 || best_ > 0x1p32) {
    const int exponent = std::ilogb(best_);
    const double scale = std::ldexp(1.0, -exponent);
    for (Prefix& prefix : beam_) prefix.blank.mass *= scale, prefix.label.mass *= scale;
    exponent_ += exponent;
  }
  if (trail_.is_crowded()) {
    std::vector<uint32_t*> ends;
    for (Prefix& prefix : beam_) ends.insert(ends.end(), {&prefix.blank.trail, &prefix.label.trail});
    trail_.keep_only(ends);
  }
  if (details_.size() > 4 * beam_.size() + 1024) {
    std::vector<Detail> kept;
    std::vector<History*> histories;
    kept.reserve(details_.capacity());
    for (Prefix& prefix : beam_) {
      const Detail& detail = details_[std::exchange(prefix.detail, kept.size())];
      histories.push_back(&kept.emplace_back(Detail{detail.text, detail.recent_labels}).text.history);
    }
    details_.swap(kept);
    if (scorer_.language()) scorer_.language()->keep_only(histories);
  }
}

std::vector<Hypothesis> Search::results() {
  std::vector<std::pair<double, uint32_t>> ends;
  for (const Prefix& prefix : beam_) {
    polling_.step();
    const Detail& ended = with_word_ended(prefix);
    const double gain = ended.gain + scorer_.end_sentence(ended.text);
    ends.emplace_back(std::log(prefix.mass()) + exponent_ * M_LN2 + gain, (prefix.blank + prefix.label).trail);
  }
  std::stable_sort(ends.begin(), ends.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Hypothesis> results;
  std::unordered_set<std::string> texts;
  for (const auto& [score, end] : ends) {
    throw_if_interrupted();
    Hypothesis hypothesis = trail_.read(end, prepared_.pieces, prepared_.options.by_label);
    hypothesis.score = score;
    if (texts.insert(hypothesis.text).second) results.push_back(std::move(hypothesis));
    if (results.size() == nbest_) break;
  }
  return results;
}

}  // namespace tw::decoding
