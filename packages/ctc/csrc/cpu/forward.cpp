// The loss: each row goes to one thread, first in float32 and, if that is not enough, again in float64.
#include "common/cpu/parallel.h"
#include "cpu/lattice.h"
#include "cpu/pages.h"

namespace tw::TW_ISA {
namespace {

// One thread's scratch memory. The two lattices overlap.
struct Scratch {
  int* column_of_class;
  int* column_of_label;
  Arena for_narrow, for_wide;
  Lattice<Narrow> narrow;
  Lattice<Wide> wide;

  Scratch(const Sizes& sizes, bool with_gradients, Arena arena)
      : column_of_class(arena.take<int>(sizes.classes)),
        column_of_label(arena.take<int>(sizes.longest + kLanes<float>)),
        for_narrow(arena),
        for_wide(arena),
        narrow(sizes, with_gradients, for_narrow),
        wide(sizes, with_gradients, for_wide) {}

  int64_t bytes() const { return std::max(for_narrow.bytes(), for_wide.bytes()); }
};

int count_workers(const Sizes& sizes, const Context& context) {
  return static_cast<int>(std::min<int64_t>(context.threads, sizes.rows));
}

// Numbers the row's distinct classes. Returns whether its labels fit its frames.
bool find_columns(const Batch& batch, Row& row, int* classes, const Scratch& scratch) {
  if (row.labels > row.frames) return false;
  for (int j = 0; j < row.labels; ++j) scratch.column_of_class[label_of(batch, row, j)] = -1;
  scratch.column_of_class[batch.blank] = 0;
  classes[0] = batch.blank;
  row.columns = 1;
  int64_t needed = row.labels;
  for (int j = 0; j < row.labels; ++j) {
    const int label = static_cast<int>(label_of(batch, row, j));
    int& column = scratch.column_of_class[label];
    if (column < 0) classes[column = row.columns++] = label;
    scratch.column_of_label[j] = column;
    needed += j > 0 && column == scratch.column_of_label[j - 1];
  }
  for (int lane = 0; lane < kLanes<float>; ++lane) scratch.column_of_label[row.labels + lane] = row.columns;
  return needed <= row.frames;
}

template <typename Loss>
void forward_as(const Forward& call, const Context& context) {
  const Batch& batch = call.batch;
  const Sizes& sizes = batch.sizes;
  Row* const rows = call.saved.rows;
  place_rows(batch, rows);
  const int64_t scratch_bytes = Scratch(sizes, call.with_gradients, Arena(nullptr)).bytes();
  const auto scratch_of = [&](int worker) {
    return Scratch(sizes, call.with_gradients, Arena(static_cast<char*>(call.workspace) + worker * scratch_bytes));
  };
  prefer_huge_pages(call.workspace, count_workers(sizes, context) * scratch_bytes);
  const int threads = useful_threads(context, sizes.frames * (sizes.pairs + sizes.rows * sizes.classes));

  parallel_for(sizes.rows, threads, [&](int64_t n, int worker) {
    const FlushSubnormals flush;
    Scratch scratch = scratch_of(worker);
    Row& row = rows[n];
    int* classes = call.saved.classes + row.first_column;
    row.weight = call.weight(row.labels);
    row.outcome = find_columns(batch, row, classes, scratch) ? Outcome::kNeedsWide : Outcome::kImpossible;
    if (row.outcome == Outcome::kImpossible) return;
    const Columns columns{classes, scratch.column_of_label};
    if constexpr (std::is_same_v<Loss, float>) scratch.narrow.solve<Loss>(call, n, columns);
    if (row.outcome == Outcome::kNeedsWide) scratch.wide.solve<Loss>(call, n, columns);
  });

  Loss* const loss = static_cast<Loss*>(call.loss);
  double sum = 0;
  for (int64_t n = 0; n < sizes.rows; ++n) {
    const double value = final_loss(rows[n], call.zero_infinity);
    if (call.reduction == Reduction::kNone) loss[n] = static_cast<Loss>(value);
    sum += value * rows[n].weight;
  }
  if (call.reduction != Reduction::kNone) *loss = static_cast<Loss>(sum);
}

}  // namespace

int64_t forward_bytes(const Sizes& sizes, bool with_gradients, const Context& context) {
  return count_workers(sizes, context) * Scratch(sizes, with_gradients, Arena(nullptr)).bytes();
}

void forward(const Forward& call, const Context& context) {
  (call.batch.sizes.dtype == DType::kFloat64 ? forward_as<double> : forward_as<float>)(call, context);
}

}  // namespace tw::TW_ISA
