// Copies between a strided piece of a tensor and a dense tile of sums.
#pragma once

#include "cpu/call.h"

namespace tw::TW_ISA::dynamic {

template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride, column_stride;

  TW_INLINE T* at(int64_t row, int64_t column) const { return data + row * row_stride + column * column_stride; }
  Matrix flipped() const { return {data, column_stride, row_stride}; }
};

// Both sides need the same accumulator. A last vector that does not fit overlaps the one before.
template <typename To, typename From>
void copy_matrix(Matrix<To> to, Matrix<From> from, int64_t rows, int64_t columns) {
  using S = Accumulator<To>;
  constexpr int64_t kCount = kLanes<S>;
  if (to.column_stride != 1 && to.row_stride == 1) return copy_matrix(to.flipped(), from.flipped(), columns, rows);
  const bool by_vectors = to.column_stride == 1 && columns >= kCount;
  if (by_vectors && from.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t next = 0; next < columns; next += kCount) {
        const int64_t column = std::min(next, columns - kCount);
        store(to.at(row, 0) + column, load(from.at(row, 0) + column));
      }
    }
  } else if (by_vectors && from.row_stride == 1 && rows >= kCount) {
    for (int64_t next_column = 0; next_column < columns; next_column += kCount) {
      for (int64_t next_row = 0; next_row < rows; next_row += kCount) {
        const int64_t row = std::min(next_row, rows - kCount), column = std::min(next_column, columns - kCount);
        transposed<S>([&](int i) TW_INLINE_LAMBDA { return load(from.at(row, column + i)); },
                      [&](int i, Vec<S> line) TW_INLINE_LAMBDA { store(to.at(row + i, column), line); });
      }
    }
  } else {
    if (columns < rows) to = to.flipped(), from = from.flipped(), std::swap(rows, columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        *to.at(row, column) = narrow<To>(widen(*from.at(row, column)));
    }
  }
}

}  // namespace tw::TW_ISA::dynamic
