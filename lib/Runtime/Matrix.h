//===- Matrix.h - A strided matrix, as BLAS sees it -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_MATRIX_H
#define DTENSOR_LIB_RUNTIME_MATRIX_H

#include <algorithm>
#include <cstdint>

namespace dtensor_runtime {

/// Either the rows or the columns are contiguous.
template <typename T>
struct Matrix {
  Matrix(T *data, int64_t rows, int64_t columns, int64_t rowStride,
         int64_t columnStride)
      : data(data), rows(static_cast<int>(rows)),
        columns(static_cast<int>(columns)), rowStride(rowStride),
        columnStride(columnStride) {}

  Matrix transposed() const {
    return {data, columns, rows, columnStride, rowStride};
  }
  T *getRow(int64_t row) const { return data + row * rowStride; }
  T &at(int64_t row, int64_t column) const {
    return getRow(row)[column * columnStride];
  }

  Matrix sliceRows(int begin, int end) const {
    return {getRow(begin), end - begin, columns, rowStride, columnStride};
  }

  /// The `count` rows that are `step` apart, from `first` on.
  Matrix pickRows(int first, int count, int step) const {
    return {getRow(first), count, columns, step * rowStride, columnStride};
  }

  bool isRowMajor() const {
    return (columns == 1 || columnStride == 1) &&
           (rows == 1 || rowStride >= columns);
  }
  /// The distance between the rows, or columns, that are contiguous.
  int getLead() const {
    return static_cast<int>(isRowMajor()
                                ? std::max<int64_t>(rowStride, columns)
                                : std::max<int64_t>(columnStride, rows));
  }

  T *data;
  int rows, columns;
  int64_t rowStride, columnStride;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_MATRIX_H
