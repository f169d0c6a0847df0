//===- Blas.cpp - Matrix products on the CPU ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Endpoint.h"
#include "Matrix.h"
#include "ThinProducts.h"
#include "dtensor/Runtime/ABI.h"

#include <algorithm>
#include <cblas.h>
#include <condition_variable>
#include <mutex>
#include <type_traits>

using namespace dtensor_runtime;

/// The fewest multiply-adds that are worth waking a thread for.
static constexpr double kMinShare = 1 << 22;

namespace {
/// The right to call OpenBLAS. It has a fixed number of work buffers, and ends
/// the process if more threads than that are inside it, running or not.
///
/// It also has one team of threads, for which the devices would queue. The size
/// of that team is a setting of the whole process, so it is one only for as
/// long as a permit is held.
class BlasPermit {
public:
  BlasPermit() {
    std::unique_lock lock(pool.mutex);
    pool.returned.wait(lock, [&] { return pool.numHeld < pool.capacity; });
    if (pool.numHeld++ == 0) {
      pool.usersThreads = openblas_get_num_threads();
      openblas_set_num_threads(1);
    }
  }
  BlasPermit(const BlasPermit &) = delete;
  ~BlasPermit() {
    std::lock_guard lock(pool.mutex);
    if (--pool.numHeld == 0)
      openblas_set_num_threads(pool.usersThreads);
    pool.returned.notify_one();
  }

private:
  struct Pool {
    std::mutex mutex;
    std::condition_variable returned;
    size_t numHeld = 0, capacity = std::max<size_t>(32, getNumCores());
    int usersThreads = 1;
  };
  static Pool &getPool() {
    static Pool pool;
    return pool;
  }

  Pool &pool = getPool();
};
} // namespace

template <typename T>
static CBLAS_TRANSPOSE getFlag(const Matrix<T> &matrix) {
  return matrix.isRowMajor() ? CblasNoTrans : CblasTrans;
}

template <typename T>
static int getIncrement(const Matrix<T> &column) {
  return std::max(static_cast<int>(column.rowStride), 1);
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
static void addMatrixVector(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  Matrix<const T> stored = a.isRowMajor() ? a : a.transposed();
  BlasPermit permit;
  select<T>(cblas_sgemv, cblas_dgemv)(
      CblasRowMajor, getFlag(a), stored.rows, stored.columns, 1, a.data,
      a.getLead(), b.data, getIncrement(b), 1, c.data, getIncrement(c));
}

template <typename T>
static void multiplyAlone(Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                          T beta) {
  if (multiplyThin(a, b, c, beta != 0) ||
      multiplyThin(b.transposed(), a.transposed(), c.transposed(), beta != 0))
    return;
  if (c.columns == 1) {
    // Some versions of gemv scale the old contents by zero, which keeps a NaN.
    for (int row = 0; row < c.rows && beta == 0; ++row)
      *c.getRow(row) = 0;
    return addMatrixVector(a, b, c);
  }
  if (c.rows == 1 || !c.isRowMajor())
    return multiplyAlone<T>(b.transposed(), a.transposed(), c.transposed(),
                            beta);
  BlasPermit permit;
  select<T>(cblas_sgemm, cblas_dgemm)(
      CblasRowMajor, getFlag(a), getFlag(b), c.rows, c.columns, a.columns, 1,
      a.data, a.getLead(), b.data, b.getLead(), beta, c.data, c.getLead());
}

/// Shares the longer side of `c` among the threads of the device.
template <typename T>
static void multiply(Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                     T beta) {
  if (c.rows < c.columns)
    return multiply<T>(b.transposed(), a.transposed(), c.transposed(), beta);
  Endpoint &endpoint = Endpoint::getCurrent();
  double work = static_cast<double>(c.rows) * c.columns * a.columns;
  auto parts = static_cast<size_t>(
      std::min({work / kMinShare, static_cast<double>(endpoint.numThreads),
                static_cast<double>(c.rows)}));
  if (parts < 2)
    return multiplyAlone(a, b, c, beta);
  endpoint.getTeam().run([&](size_t part) {
    if (part >= parts)
      return;
    auto begin = static_cast<int>(c.rows * part / parts),
         end = static_cast<int>(c.rows * (part + 1) / parts);
    multiplyAlone(a.sliceRows(begin, end), b, c.sliceRows(begin, end), beta);
  });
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
