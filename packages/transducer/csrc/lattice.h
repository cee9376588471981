// One row's lattice, in float64, for the CPU and the GPU. First include what supplies TW_ISA and TW_INLINE.
//
// The walk forward sums the paths into each cell. The walk back divides each cell's occupancy among the edges into it,
// by their shares of that sum. The shares add up to 1 however large the logarithms are, so no second recursion can
// disagree with the first. The cells of one anti-diagonal do not depend on each other.
#pragma once

#include <math.h>

#include "common/exponential.h"
#include "problem.h"

namespace tw::TW_ISA {

// exp(x) for x <= 0, without the slow cases of underflow. NaN stays NaN.
TW_INLINE double exp_or_zero(double x) { return x < -700 ? 0 : x == 0 ? 1 : ::exp(x); }

// What `summarise` writes for padding, and for a cell with a bad label.
template <typename Real>
TW_INLINE transducer::Summary<Real> unread_summary(int label) {
  const Real logit = label == transducer::kBadLabel ? Real(kNaN) : Real(0);
  return {logit, logit, 0, 0, transducer::kNoLabel};
}

// The gradient of the blank or the label. NaN stays NaN.
template <typename Real>
TW_INLINE Real limited(Real gradient, Real limit, Real upstream) {
  if (upstream == 0) return 0;
  return (gradient > limit ? limit : gradient < -limit ? -limit : gradient) * upstream;
}

template <typename Real>
class Lattice {
 public:
  TW_INLINE Lattice(const transducer::Solve& problem, int64_t row, double* workspace)
      : problem_(problem),
        row_(row),
        frames_(problem.lengths.frames[row]),
        labels_(problem.lengths.labels[row]),
        workspace_(workspace) {}

  // Each thread of a team calls this. `team.barrier()` waits for all of them, and `team.poll(step)` lets Ctrl-C in.
  template <typename Team>
  TW_INLINE void solve(Team team) const {
    const transducer::Sizes& sizes = problem_.sizes;
    const bool fits = frames_ >= 0 && frames_ <= sizes.frames && labels_ >= 0 && labels_ < sizes.columns;
    double loss = fits ? kInfinity<double> : kNaN;
    if (fits && frames_ > 0) loss = walk_forward(team);
    if (team.worker() == 0) static_cast<Real*>(problem_.losses)[row_] = static_cast<Real>(loss);

    const bool has_paths = static_cast<Real>(loss) < kInfinity<Real>;  // A loss too large for its type counts as none.
    for (int64_t cell = team.worker(); cell < sizes.frames * sizes.columns; cell += team.size()) {
      team.poll(cell);
      const int64_t t = cell / sizes.columns, u = cell % sizes.columns;
      const bool inside = !fits || (t < frames_ && u <= labels_);
      if (!inside || !has_paths) fill(t, u, inside && loss != loss ? Real(kNaN) : Real(0));
    }
    if (has_paths) walk_back(team);
  }

 private:
  using Node = transducer::Node;

  // exp(logit - peak) of the blank and the label, and its sum over all classes.
  struct Softmax {
    double blank, label, total;

    TW_INLINE explicit Softmax(const transducer::Summary<Real>& summary)
        : blank(exp_or_zero(double{summary.blank_logit} - summary.peak)),
          label(exp_or_zero(double{summary.label_logit} - summary.peak)),
          total(blank + label + summary.others) {}
  };

  // Returns the loss. Paths end in one more node, after the last frame.
  template <typename Team>
  TW_INLINE double walk_forward(Team team) const {
    for (int64_t cell = team.worker(); cell < frames_ * (labels_ + 1); cell += team.size()) {
      team.poll(cell);
      normalise(cell / (labels_ + 1), cell % (labels_ + 1));
    }
    team.barrier();
    for (int64_t diagonal = 0; diagonal <= frames_ + labels_; ++diagonal) {
      for (int64_t u = first_column(diagonal) + team.worker(); u <= last_column(diagonal); u += team.size()) {
        sum_paths(diagonal - u, u);
      }
      team.barrier();
    }
    return 0 - node(frames_, labels_).alpha;
  }

  template <typename Team>
  TW_INLINE void walk_back(Team team) const {
    if (team.worker() == 0) node(frames_, labels_).ratio = 1 / node(frames_, labels_).ratio;
    for (int64_t diagonal = frames_ + labels_ - 1; diagonal >= 0; --diagonal) {
      team.barrier();
      for (int64_t u = first_column(diagonal) + team.worker(); u <= last_column(diagonal); u += team.size()) {
        differentiate(diagonal - u, u);
      }
    }
  }

  TW_INLINE int64_t first_column(int64_t diagonal) const {
    if (diagonal == frames_ + labels_) return labels_;
    return diagonal < frames_ ? 0 : diagonal - frames_ + 1;
  }
  TW_INLINE int64_t last_column(int64_t diagonal) const { return diagonal < labels_ ? diagonal : labels_; }

  TW_INLINE void normalise(int64_t t, int64_t u) const {
    const transducer::Summary<Real> cell = summary(t, u);
    const double log_total = problem_.normalise ? ::log(Softmax(cell).total) : 0;
    Node& here = node(t, u);
    here.blank = double{cell.blank_logit} - cell.peak - log_total - problem_.sigma;
    here.label = double{cell.label_logit} - cell.peak - log_total - problem_.sigma;

    const int count = problem_.duration_count;
    if (count == 0) return;
    const Real* logits = static_cast<const Real*>(problem_.duration_logits) + index(t, u) * count;
    double peak = -kInfinity<double>, total = 0;
    for (int k = 0; k < count; ++k) peak = logits[k] > peak ? logits[k] : peak;
    for (int k = 0; k < count; ++k) total += exp_or_zero(logits[k] - peak);
    const double log_durations = ::log(total);
    for (int k = 0; k < count; ++k) durations(here)[k] = logits[k] - peak - log_durations;
  }

  // Calls `visit` with the log-probability of the paths that come to a node by each edge.
  template <typename Visit>
  TW_INLINE void for_each_arrival(int64_t t, int64_t u, Visit visit) const {
    if (t == 0 && u == 0) visit(0.0);
    for (int k = 0; k < moves(); ++k) {
      if (blank_step(k) > 0 && blank_step(k) <= t) {
        Node& source = node(t - blank_step(k), u);
        visit(departure(source, source.blank, k));
      }
      if (u > 0 && label_step(k) <= t && t < frames_) {
        Node& source = node(t - label_step(k), u - 1);
        visit(departure(source, source.label, k));
      }
    }
  }

  TW_INLINE void sum_paths(int64_t t, int64_t u) const {
    double peak = -kInfinity<double>, ratio = 0;
    for_each_arrival(t, u, [&](double term) { peak = term > peak ? term : peak; });
    if (peak == -kInfinity<double>) peak = 0;
    for_each_arrival(t, u, [&](double term) { ratio += exp_or_zero(term - peak); });
    Node& here = node(t, u);
    here.alpha = ratio == 0 ? -kInfinity<double> : peak + ::log(ratio);
    here.peak = peak;
    here.ratio = ratio;
  }

  // The posterior probability of the edge that brings `term` to a node whose occupancy is known.
  static TW_INLINE double posterior(double term, const Node& target) {
    return target.ratio == 0 ? 0 : target.ratio * exp_or_zero(term - target.peak);
  }

  TW_INLINE void differentiate(int64_t t, int64_t u) const {
    const int count = problem_.duration_count;
    Node& here = node(t, u);
    double by_blank = 0, by_label = 0;
    for (int k = 0; k < moves(); ++k) {
      const int64_t after_blank = t + blank_step(k), after_label = t + label_step(k);
      double blank = 0, label = 0;
      if (after_blank > t && (after_blank < frames_ || (after_blank == frames_ && u == labels_))) {
        blank = posterior(departure(here, here.blank, k), node(after_blank, u));
      }
      if (u < labels_ && after_label < frames_) {
        label = posterior(departure(here, here.label, k), node(after_label, u + 1));
      }
      by_blank += blank;
      by_label += label;
      if (count) durations(here)[count + k] = blank + label;
    }
    const double occupancy = by_blank + by_label;
    if (occupancy < 1e-290) {  // Subnormal numbers are slow.
      here.ratio = 0;
      fill(t, u, 0);
      return;
    }
    here.ratio = occupancy / here.ratio;

    const transducer::Summary<Real> cell = summary(t, u);
    double blank_gradient = -by_blank, label_gradient = -by_label, scale = 0;
    if (problem_.normalise) {  // occupancy * probability - posterior, arranged so that no digits cancel near 1.
      const Softmax softmax(cell);
      const double inverse = 1 / softmax.total;
      blank_gradient = (by_label * softmax.blank - by_blank * (softmax.label + cell.others)) * inverse;
      label_gradient = (by_blank * softmax.label - by_label * (softmax.blank + cell.others)) * inverse;
      scale = occupancy * inverse;
    }
    Real* out = factors(t, u);
    *reinterpret_cast<transducer::Factors<Real>*>(out) = {Real(blank_gradient), Real(label_gradient), cell.peak,
                                                          Real(scale),          cell.label,           Real(occupancy)};
    for (int k = 0; k < count; ++k) {
      const double expected = occupancy * exp_or_zero(durations(here)[k]);
      out[transducer::kFactorFields + k] = static_cast<Real>(expected - durations(here)[count + k]);
    }
  }

  // Gives every logit of a cell the gradient `value`.
  TW_INLINE void fill(int64_t t, int64_t u, Real value) const {
    Real* out = factors(t, u);
    *reinterpret_cast<transducer::Factors<Real>*>(out) = {value, value, 0, value, transducer::kNoLabel, value};
    for (int k = 0; k < problem_.duration_count; ++k) out[transducer::kFactorFields + k] = value;
  }

  // RNN-T has one move: a blank takes one frame, and a label none.
  TW_INLINE int moves() const { return problem_.duration_count ? problem_.duration_count : 1; }
  TW_INLINE int blank_step(int k) const { return problem_.duration_count ? problem_.durations[k] : 1; }
  TW_INLINE int label_step(int k) const { return problem_.duration_count ? problem_.durations[k] : 0; }

  // Both walks must get the same bits from this.
  TW_INLINE double departure(Node& source, double token, int k) const {
    return source.alpha + (problem_.duration_count ? token + durations(source)[k] : token);
  }

  TW_INLINE Node& node(int64_t t, int64_t u) const {
    return *reinterpret_cast<Node*>(workspace_ + (t * (labels_ + 1) + u) * problem_.node_length());
  }
  static TW_INLINE double* durations(Node& node) { return reinterpret_cast<double*>(&node + 1); }

  TW_INLINE int64_t index(int64_t t, int64_t u) const {
    return (row_ * problem_.sizes.frames + t) * problem_.sizes.columns + u;
  }
  TW_INLINE transducer::Summary<Real> summary(int64_t t, int64_t u) const {
    return static_cast<const transducer::Summary<Real>*>(problem_.summaries)[index(t, u)];
  }
  TW_INLINE Real* factors(int64_t t, int64_t u) const {
    return static_cast<Real*>(problem_.factors) + index(t, u) * (transducer::kFactorFields + problem_.duration_count);
  }

  const transducer::Solve& problem_;
  const int64_t row_, frames_, labels_;
  double* const workspace_;
};

}  // namespace tw::TW_ISA
