// The loss. A row is tried in float32, then if that is not enough in plain float64, and at last with any range.
#include <vector>

#include "common/cpu/pages.h"
#include "common/cpu/parallel.h"
#include "cpu/lattice.h"

namespace tw::TW_ISA {
namespace {

// Takes one row at a time through its attempts. The three lattices share their memory.
class Solver {
 public:
  Solver(const Sizes& sizes, bool with_gradients, Arena arena)
      : column_of_class_(arena.take<int>(sizes.classes)),
        is_outside_(arena.take<char>(Side::padded_classes(sizes) * sizes.real_bytes())),
        outside_(arena.take<double>(sizes.frames)),
        sides_{{sizes, arena}, {sizes, arena}},
        arenas_{arena, arena, arena},
        lattices_(Lattice<Scaled32>(sizes, with_gradients, arenas_[0]),
                  Lattice<Plain>(sizes, with_gradients, arenas_[1]),
                  Lattice<Scaled64>(sizes, with_gradients, arenas_[2])) {}

  int64_t bytes() const { return std::max({arenas_[0].bytes(), arenas_[1].bytes(), arenas_[2].bytes()}); }

  void enter(const Forward& call, int64_t n) {
    Row& row = call.saved.rows[n];
    int* const classes = call.saved.classes + row.first_column;
    for (int side : {0, 1}) sides_[side].enter(call, n, {classes, is_outside_, outside_}, side);
    row.weight = call.weight(row.labels);
    row.outcome = find_columns(call.batch, row, classes) ? Outcome::kNeedsMoreDigits : Outcome::kImpossible;
    if (row.outcome == Outcome::kImpossible || !call.from_logits) return;
    const auto mark = [&](auto* is_outside) {
      std::fill_n(is_outside, Side::padded_classes(call.batch.sizes), 1);
      for (int u = 0; u < row.columns; ++u) is_outside[classes[u]] = 0;
    };
    is_float64() ? mark(static_cast<double*>(is_outside_)) : mark(static_cast<float*>(is_outside_));
  }

  // Decides whether the row takes this attempt. If not, the three steps below do nothing.
  template <typename Number>
  bool begin() {
    active_ = row().outcome == Outcome::kNeedsMoreDigits && (std::is_same_v<Number, Scaled64> || !is_float64());
    if constexpr (std::is_same_v<Number, Plain>) {
      // With the blank as a label some paths count twice, so a dropped state could have grown.
      active_ = active_ && !blank_is_label_ && std::abs(row().loss) < Plain::kMostLoss;
      if (!active_) return false;
      expected_loss_ = std::max(row().loss, 0.0);
      negligible_ = Plain::negligible(expected_loss_, call().from_logits ? lattice<Scaled32>().offset() : 1);
    }
    return active_;
  }

  template <typename Number>
  void sweep(int side) {
    if (active_) lattice<Number>().sweep(side).run(sides_[side], negligible_);
  }

  // Sets the row's loss and outcome. Returns whether to walk back.
  template <typename Number>
  bool join() {
    if (!active_) return false;
    const double log_total = lattice<Number>().join(row().labels);
    const auto record = is_float64() ? record_loss<Number, double> : record_loss<Number, float>;
    if (!std::is_same_v<Number, Plain> || log_total > -expected_loss_ - 1) {
      record(row(), log_total, lattice<Number>().offset(), call().from_logits, blank_is_label_);
    }
    active_ = row().outcome == Outcome::kFinite && call().with_gradients;
    if (active_) lattice<Number>().part(row().labels);
    return active_;
  }

  template <typename Number>
  void walk_back(int side) {
    if (active_) lattice<Number>().sweep(side).walk_back(sides_[side]);
  }

 private:
  const Forward& call() const { return *sides_[0].call; }
  Row& row() const { return *sides_[0].row; }
  bool is_float64() const { return call().batch.sizes.dtype == DType::kFloat64; }

  template <typename Number>
  Lattice<Number>& lattice() {
    return std::get<Lattice<Number>>(lattices_);
  }

  // Numbers the row's distinct classes. Returns whether its labels fit its frames.
  bool find_columns(const Batch& batch, Row& row, int* classes) {
    if (row.labels > row.frames) return false;
    int* const column_of_label = sides_[0].column_of_label;
    for (int j = 0; j < row.labels; ++j) column_of_class_[label_of(batch, row, j)] = -1;
    column_of_class_[batch.blank] = 0;
    classes[0] = batch.blank;
    row.columns = 1;
    int64_t needed = row.labels;
    for (int j = 0; j < row.labels; ++j) {
      const int label = static_cast<int>(label_of(batch, row, j));
      int& column = column_of_class_[label];
      if (column < 0) classes[column = row.columns++] = label;
      column_of_label[j] = column;
      needed += j > 0 && column == column_of_label[j - 1];
    }
    blank_is_label_ = std::count(column_of_label, column_of_label + row.labels, 0) > 0;
    std::reverse_copy(column_of_label, column_of_label + row.labels, sides_[1].column_of_label);
    for (const Side& side : sides_) std::fill_n(side.column_of_label + row.labels, kLanes<float>, 0);
    return needed <= row.frames;
  }

  int* const column_of_class_;
  void* const is_outside_;
  double* const outside_;
  Side sides_[2];
  Arena arenas_[3];
  std::tuple<Lattice<Scaled32>, Lattice<Plain>, Lattice<Scaled64>> lattices_;
  bool active_ = false, blank_is_label_ = false;
  double expected_loss_ = 0, negligible_ = 0;
};

// One attempt at the rows that `count` solvers have entered. Each side of a row may get a thread.
template <typename Number>
void attempt(Solver* solvers, int count, int threads) {
  const FlushSubnormals flush;
  const auto each_side = [&](void (Solver::*step)(int)) {
    parallel_for(2 * count, threads, [&](int64_t item, int) {
      const FlushSubnormals flush;
      (solvers[item / 2].*step)(item % 2);
    });
  };
  bool any = false;
  for (int i = 0; i < count; ++i) any |= solvers[i].begin<Number>();
  if (!any) return;
  each_side(&Solver::sweep<Number>);
  any = false;
  for (int i = 0; i < count; ++i) any |= solvers[i].join<Number>();
  if (any) each_side(&Solver::walk_back<Number>);
}

void solve(const Forward& call, int64_t first_row, Solver* solvers, int count, int threads) {
  for (int i = 0; i < count; ++i) solvers[i].enter(call, first_row + i);
  attempt<Scaled32>(solvers, count, threads);
  attempt<Plain>(solvers, count, threads);
  attempt<Scaled64>(solvers, count, threads);
}

template <typename Loss>
void reduce(const Forward& call) {
  Loss* const loss = static_cast<Loss*>(call.loss);
  double sum = 0;
  for (int64_t n = 0; n < call.batch.sizes.rows; ++n) {
    const double value = final_loss(call.saved.rows[n], call.zero_infinity);
    if (call.reduction == Reduction::kNone) loss[n] = static_cast<Loss>(value);
    sum += value * call.saved.rows[n].weight;
  }
  if (call.reduction != Reduction::kNone) *loss = static_cast<Loss>(sum);
}

int count_solvers(const Sizes& sizes, const Context& context) {
  return static_cast<int>(std::min<int64_t>(context.threads, sizes.rows));
}

}  // namespace

int64_t forward_bytes(const Sizes& sizes, bool with_gradients, const Context& context) {
  return count_solvers(sizes, context) * Solver(sizes, with_gradients, Arena(nullptr)).bytes();
}

void forward(const Forward& call, const Context& context) {
  const Sizes& sizes = call.batch.sizes;
  place_rows(call.batch, call.saved.rows);
  const int count = count_solvers(sizes, context);
  std::vector<Solver> solvers;
  solvers.reserve(count);
  int64_t bytes = 0;
  for (int i = 0; i < count; ++i) {
    bytes +=
        solvers.emplace_back(sizes, call.with_gradients, Arena(static_cast<char*>(call.workspace) + bytes)).bytes();
  }
  prefer_huge_pages(call.workspace, bytes);
  const int threads = useful_threads(context, sizes.frames * (sizes.pairs + sizes.rows * sizes.classes));
  if (sizes.rows < threads) {
    solve(call, 0, solvers.data(), count, threads);
  } else {
    parallel_for(sizes.rows, threads, [&](int64_t n, int worker) { solve(call, n, &solvers[worker], 1, 1); });
  }
  sizes.dtype == DType::kFloat64 ? reduce<double>(call) : reduce<float>(call);
}

}  // namespace tw::TW_ISA
