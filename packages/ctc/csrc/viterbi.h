// The steps of the best path that the CPU and the GPU share, so that both break ties alike.
#pragma once

#include "number.h"

namespace tw::TW_ISA {

// How the best path reached a pair's states. One byte a pair and frame records it.
inline constexpr int kBlankFromLabel = 1, kLabelFromBlank = 2, kLabelFromLabel = 4;

// Scores are summed in float64 and kept finite, so that -inf marks only the states that no path reaches. A row whose
// every path is impossible then still gets a valid one.
TW_INLINE Vec<double> bounded(Vec<double> score) { return smaller(larger(score, broadcast(-1e290)), broadcast(1e290)); }

// One frame of the recursion, before its scores. On a tie a state stays where it is.
template <typename V, typename Moves>
TW_INLINE Pair<V> advance_best(Pair<V> pair, V previous, V skips, Moves& moves) {
  const V skipping = if_negative(skips, previous, pair.blank);
  const V entering = larger(skipping, pair.blank);
  const Moves none{};
  const Moves entry = where(skipping > pair.blank, none + kLabelFromLabel, none + kLabelFromBlank);
  moves = where(previous > pair.blank, none + kBlankFromLabel, none) | where(entering > pair.label, entry, none);
  return {larger(previous, pair.blank), larger(entering, pair.label)};
}

// The state one frame earlier. State 2j is pair j's blank and state 2j + 1 its label.
TW_INLINE int state_before(int state, int moves) { return state - (state % 2 ? moves >> 1 : moves & kBlankFromLabel); }

}  // namespace tw::TW_ISA
