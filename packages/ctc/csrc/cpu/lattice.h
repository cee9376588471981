// One row in one kind of number: its two sweeps, and the frame where they meet.
#pragma once

#include "cpu/sweep.h"

namespace tw::TW_ISA {

template <typename Number>
class Lattice {
  using Real = typename Number::Real;
  using V = Vec<Real>;
  using F = Fields<Number>;
  static constexpr int kWidth = kLanes<Real>;

 public:
  Lattice(const Sizes& sizes, bool with_gradients, Arena& arena)
      : joint_(arena.take<Pair<Number>>(Sweep<Number>::most_vectors(sizes))),
        shares_(arena.take<Pair<V>>(Sweep<Number>::most_vectors(sizes))),
        trail_(sizes, with_gradients ? sizes.frames : 0, arena),
        sweeps_{{sizes, trail_, arena}, {sizes, trail_, arena}} {}

  Sweep<Number>& sweep(int side) { return sweeps_[side]; }
  double offset() const { return sweeps_[0].offset + sweeps_[1].offset; }

  // Returns the logarithm of the sum over all paths. The second side's last step has the middle frame's emissions, so
  // the first side goes one step further without them.
  double join(int labels) {
    const int vectors = labels / kWidth + 1;
    const Sweep<Number>& first = sweeps_[0];
    mirror(sweeps_[1].states, joint_, labels, Number::zero());
    Number before = Number::zero(), total = Number::zero();
    V unused;
    for (int v = 0; v < vectors; ++v) {
      const Pair<Number> pair = first.states[v];
      const Pair<Number> sums = advance(pair, F::shifted(before, pair.label), first.skips[v], shares_[v]);
      joint_[v] = {Number::multiply(sums.blank, joint_[v].blank), Number::multiply(sums.label, joint_[v].label)};
      total = Number::add(total, Number::add(joint_[v].blank, joint_[v].label, unused), unused);
      before = pair.label;
    }
    total_ = sum_of_lanes(total);
    return total_.log(0);
  }

  // After `join`, gives each sweep the posteriors of its last step.
  void part(int labels) {
    const int vectors = labels / kWidth + 1;
    Pair<V>* const posteriors = sweeps_[0].posteriors;
    for (int v = 0; v < vectors; ++v) {
      posteriors[v] = {Number::fraction(joint_[v].blank, total_), Number::fraction(joint_[v].label, total_)};
    }
    mirror(posteriors, sweeps_[1].posteriors, labels, V{});
    V after{};
    for (int v = vectors - 1; v >= 0; --v) {
      const V leaving = retreat<Real>(posteriors[v], sweeps_[0].skips[v], shares_[v]);
      posteriors[v].label += following(leaving, after);
      after = leaving;
    }
  }

 private:
  template <int Distance = kWidth / 2>
  static TW_INLINE Number sum_of_lanes(Number number) {
    if constexpr (Distance == 0) {
      return number;
    } else {
      V unused;
      const Number other = F::make([&](int f) { return mix<Exchange<Distance>>(F::of(number, f), F::of(number, f)); });
      return sum_of_lanes<Distance / 2>(Number::add(number, other, unused));
    }
  }

  // Puts one side's states in the other's order.
  template <typename T>
  static void mirror(const Pair<T>* from, Pair<T>* to, int labels, T zero) {
    const auto copy = [](const T& source, unsigned j, T& target, unsigned k) {
      for (size_t field = 0; field < sizeof(T) / sizeof(Real); field += kWidth) {
        std::memcpy(reinterpret_cast<Real*>(&target) + field + k % kWidth,
                    reinterpret_cast<const Real*>(&source) + field + j % kWidth, sizeof(Real));
      }
    };
    to[labels / kWidth] = {zero, zero};
    for (unsigned k = 0, j = labels; k <= unsigned(labels); ++k, --j) {
      copy(from[j / kWidth].blank, j, to[k / kWidth].blank, k);
      if (j > 0) copy(from[(j - 1) / kWidth].label, j - 1, to[k / kWidth].label, k);
    }
  }

  Pair<Number>* const joint_;  // The paths through each state of the middle frame.
  Pair<V>* const shares_;
  const typename Sweep<Number>::Trail trail_;
  Sweep<Number> sweeps_[2];
  Number total_;
};

}  // namespace tw::TW_ISA
