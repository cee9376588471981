// CTC prefix search over one row. docs/internals/decoding-and-alignment.md explains it, and _search/twin.py is the same
// in short.
#pragma once

#include "polling.h"
#include "scorer.h"
#include "softmax.h"
#include "trail.h"

namespace tw::decoding {

class Search {
 public:
  Search(const Prepared& prepared, std::unique_ptr<Language> language, size_t nbest);

  // Takes frames of float32 scores, `stride` bytes apart, and returns how many. It stops after some milliseconds'
  // work, and before a frame that has no softmax. If `Interrupted` is thrown within a frame, the search cannot go on.
  size_t advance(const char* scores, size_t frames, ptrdiff_t stride);

  size_t classes() const { return prepared_.pieces.size(); }

  // The best texts if the row ended here. The search can go on.
  std::vector<Hypothesis> results();

 private:
  // The summed probability of some paths, times e to their text's score, and where the likeliest of them ends.
  struct Paths {
    double mass = 0;
    uint32_t trail = Trail::kStart;

    Paths operator+(const Paths& other) const { return {mass + other.mass, other.mass > mass ? other.trail : trail}; }
  };

  // A sequence of labels in the beam, with what each frame reads of it.
  struct Prefix {
    Paths blank, label;  // Those that end in a blank, and in the last label.
    double factor;       // e to the last label's gain in score.
    double discount;     // Takes the hotwords' credit out of a mass.
    uint64_t future;     // Prefixes that share it gain alike from here on.
    uint32_t last;       // The blank, for the empty prefix.
    uint32_t parent;     // The place in the beam of the prefix without the last label, or kNone.
    uint32_t detail;     // In `details_`.

    double mass() const { return blank.mass + label.mass; }
  };

  // What only a prefix's extensions read.
  struct Detail {
    Text text;
    uint64_t recent_labels;
    uint32_t ended = kNone;  // The detail with the word ended, once something has asked for it.
    double gain = 0;         // In such a detail, what ending the word gained.
  };

  // A prefix as the last frame left it.
  struct Source {
    Paths all, blank;
    uint32_t next_alike;   // Another prefix that has a parent, and the same last label.
    uint32_t child_label;  // Set to a label, before extending by it, if that extension is in the beam already.

    const Paths& before(uint32_t label, uint32_t last) const { return label == last ? blank : all; }
  };

  void step();
  void stay();
  void extend_likeliest(double floor, size_t budget);
  void extend_all(uint32_t label, double floor);
  void mark_children(uint32_t label);
  void extend_if_new(uint32_t parent, uint32_t label, double floor);
  void extend(uint32_t parent, uint32_t label, const Paths& paths, double floor);
  std::string spelling(const Text& text, uint32_t trail) const;
  const Detail& with_word_ended(const Prefix& prefix);
  void choose_best(double floor, bool has_grown);
  void choose_lists(double floor);
  void drop_unchosen();
  void tidy();

  const Prepared& prepared_;
  const size_t nbest_;
  const double ratio_;  // e to the minus margin.
  Scorer scorer_;
  Softmax probabilities_;
  Trail trail_;
  std::vector<Prefix> beam_;
  std::vector<Detail> details_;
  uint32_t frame_ = 0;
  int64_t exponent_ = 0;       // Masses are in units of 2 to this.
  bool is_exhaustive_ = true;  // Nothing has been dropped yet.
  double best_ = 1;            // The highest discounted mass of this frame so far.
  size_t work_ = 0;
  Polling polling_;

  std::vector<Source> sources_;
  std::vector<uint32_t> first_alike_;  // For each label, the head of the list that `next_alike` continues.
  std::vector<uint32_t> candidates_;   // The labels that are likely enough to extend some prefix.
  std::vector<double> chosen_;         // Each prefix's mass, or 0 to drop it.
  std::vector<double> ranked_;
  std::vector<uint32_t> places_;
};

}  // namespace tw::decoding
