//===- Blas.cpp - Matrix products through OpenBLAS ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"
#include "dtensor/Runtime/ABI.h"

#include <algorithm>
#include <cblas.h>
#include <type_traits>

using dtensor_runtime::Matrix;

template <typename T>
static CBLAS_TRANSPOSE getFlag(const Matrix<T> &matrix) {
  return matrix.isRowMajor() ? CblasNoTrans : CblasTrans;
}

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
        CblasRowMajor, getFlag(a), stored.rows, stored.columns, 1, a.data,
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
      CblasRowMajor, getFlag(a), getFlag(b), c.rows, c.columns, a.columns, 1,
      a.data, a.getLead(), b.data, b.getLead(), beta, c.data, c.getLead());
}

void dtensorSgemm(int64_t m, int64_t n, int64_t k, const float *a, int64_t aRow,
                  int64_t aColumn, const float *b, int64_t bRow,
                  int64_t bColumn, float *c, int64_t cRow, int64_t cColumn,
                  int64_t accumulate) {
  multiply<float>({a, m, k, aRow, aColumn}, {b, k, n, bRow, bColumn},
                  {c, m, n, cRow, cColumn}, accumulate != 0);
}

void dtensorDgemm(int64_t m, int64_t n, int64_t k, const double *a,
                  int64_t aRow, int64_t aColumn, const double *b, int64_t bRow,
                  int64_t bColumn, double *c, int64_t cRow, int64_t cColumn,
                  int64_t accumulate) {
  multiply<double>({a, m, k, aRow, aColumn}, {b, k, n, bRow, bColumn},
                   {c, m, n, cRow, cColumn}, accumulate != 0);
}
