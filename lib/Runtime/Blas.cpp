//===- Blas.cpp - Matrix products through OpenBLAS ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ABI.h"

#include <algorithm>
#include <cblas.h>
#include <type_traits>

namespace {
template <typename T>
struct Matrix {
  Matrix transposed() const {
    return {data, columns, rows, columnStride, rowStride};
  }

  bool isRowMajor() const {
    return (columns == 1 || columnStride == 1) &&
           (rows == 1 || rowStride >= columns);
  }

  CBLAS_TRANSPOSE getFlag() const {
    return isRowMajor() ? CblasNoTrans : CblasTrans;
  }

  /// The distance between the rows, or columns, that are contiguous.
  int getLead() const {
    return isRowMajor() ? std::max(rowStride, columns)
                        : std::max(columnStride, rows);
  }

  T *data;
  int rows, columns, rowStride, columnStride;
};
} // namespace

/// Picks the routine for `T`.
template <typename T, typename Single, typename Double>
static auto select(Single single, Double dual) {
  if constexpr (std::is_same_v<T, float>)
    return single;
  else
    return dual;
}

template <typename T>
static void multiply(Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                     T beta) {
  // Each device has a thread already.
  [[maybe_unused]] static const bool isSerial =
      (openblas_set_num_threads(1), true);

  if (c.columns == 1 && beta != 0) {
    Matrix<const T> stored = a.isRowMajor() ? a : a.transposed();
    return select<T>(cblas_sgemv, cblas_dgemv)(
        CblasRowMajor, a.getFlag(), stored.rows, stored.columns, 1, a.data,
        a.getLead(), b.data, std::max(b.rowStride, 1), beta, c.data,
        std::max(c.rowStride, 1));
  }
  if (c.columns == 1) {
    // Some versions of gemv scale the old contents by zero, which keeps a NaN.
    for (int row = 0; row < c.rows; ++row)
      c.data[static_cast<int64_t>(row) * c.rowStride] = 0;
    return multiply<T>(a, b, c, 1);
  }
  if (c.rows == 1 || !c.isRowMajor())
    return multiply<T>(b.transposed(), a.transposed(), c.transposed(), beta);
  select<T>(cblas_sgemm, cblas_dgemm)(
      CblasRowMajor, a.getFlag(), b.getFlag(), c.rows, c.columns, a.columns, 1,
      a.data, a.getLead(), b.data, b.getLead(), beta, c.data, c.getLead());
}

template <typename T>
static Matrix<T> makeMatrix(T *data, int64_t rows, int64_t columns,
                            int64_t rowStride, int64_t columnStride) {
  return {data, static_cast<int>(rows), static_cast<int>(columns),
          static_cast<int>(rowStride), static_cast<int>(columnStride)};
}

void dtensorSgemm(int64_t m, int64_t n, int64_t k, const float *a, int64_t aRow,
                  int64_t aColumn, const float *b, int64_t bRow,
                  int64_t bColumn, float *c, int64_t cRow, int64_t cColumn,
                  int64_t accumulate) {
  multiply<float>(makeMatrix(a, m, k, aRow, aColumn),
                  makeMatrix(b, k, n, bRow, bColumn),
                  makeMatrix(c, m, n, cRow, cColumn), accumulate != 0);
}

void dtensorDgemm(int64_t m, int64_t n, int64_t k, const double *a,
                  int64_t aRow, int64_t aColumn, const double *b, int64_t bRow,
                  int64_t bColumn, double *c, int64_t cRow, int64_t cColumn,
                  int64_t accumulate) {
  multiply<double>(makeMatrix(a, m, k, aRow, aColumn),
                   makeMatrix(b, k, n, bRow, bColumn),
                   makeMatrix(c, m, n, cRow, cColumn), accumulate != 0);
}
