//===- ThinProducts.cpp - Products with few rows --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A step of decoding, or of an iterative solver, multiplies a large matrix by
// one vector or a few. That need take no longer than reading the matrix, but
// BLAS first packs it, or reads neighbouring lines side by side, which defeats
// the CPU's prefetcher when they are short. These kernels read it once, where
// it lies. They cut its contiguous lines into *bands*, and take a line of each
// band at a time, so that every band is one long stream.
//
//===----------------------------------------------------------------------===//

#include "ThinProducts.h"

#include <array>
#include <cstring>
#include <type_traits>

using namespace dtensor_runtime;

/// The rows that one tile of sums holds, in registers.
static constexpr int kTileRows = 4;
/// With more rows than these, BLAS measures faster in each of the two forms.
static constexpr int kMostRowsAdded = kTileRows, kMostRowsDotted = 16;
/// Enough to keep the memory busy. More could evict each other from the cache.
static constexpr int kNumBands = 4;
static constexpr int kVectorBytes = 32;

template <typename T>
using Vector [[gnu::vector_size(kVectorBytes)]] = T;
template <typename T>
static constexpr int kLanes = kVectorBytes / sizeof(T);

#ifdef __x86_64__
#define KERNEL [[gnu::target("avx2,fma")]]
static bool hasVectors() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define KERNEL
static bool hasVectors() { return false; }
#endif

/// Calls `visit` with `count`, which is from 1 to `Most`, as a constant.
template <int Most, typename Visit>
static void withConstant(int count, Visit visit) {
  if (count == Most)
    visit(std::integral_constant<int, Most>());
  else if constexpr (Most > 1)
    withConstant<Most - 1>(count, visit);
}

/// Calls `visit(lines)` on each set of up to `numBands` lines, where `lines`
/// picks those rows from any matrix of `count` rows.
template <typename Visit>
static void forEachLineOfBands(int count, int numBands, Visit visit) {
  auto pick = [&](int first, int size, int step) {
    visit([=](auto matrix) { return matrix.pickRows(first, size, step); });
  };
  int length = count / numBands;
  for (int line = 0; line < length; ++line)
    pick(line, numBands, length);
  if (count % numBands != 0)
    pick(length * numBands, count % numBands, 1);
}

//===----------------------------------------------------------------------===//
// The rows of `b` are contiguous: add multiples of them to the rows of `c`
//===----------------------------------------------------------------------===//

/// Adds to the `Rows` rows of `c`, from `column` on and for as long as whole
/// tiles fit. Returns where it stopped. `V` is a vector, or `T` itself.
template <typename V, int Rows, int Width, typename T>
KERNEL static int addTiles(const Matrix<const T> &a, const Matrix<const T> &b,
                           const Matrix<T> &c, int column) {
  constexpr int lanes = std::is_same_v<V, T> ? 1 : kLanes<T>;
  for (; column + Width * lanes <= c.columns; column += Width * lanes) {
    std::array<V, Rows * Width> sums;
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Width; ++i)
      std::memcpy(&sums[i], c.getRow(i / Width) + column + i % Width * lanes,
                  sizeof(V));
    for (int k = 0; k < b.rows; ++k) {
#pragma GCC unroll 16
      for (int i = 0; i < Rows * Width; ++i) {
        V terms;
        std::memcpy(&terms, b.getRow(k) + column + i % Width * lanes,
                    sizeof(V));
        sums[i] += a.at(i / Width, k) * terms;
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Width; ++i)
      std::memcpy(c.getRow(i / Width) + column + i % Width * lanes, &sums[i],
                  sizeof(V));
  }
  return column;
}

template <typename T>
static void addRows(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  forEachLineOfBands(b.rows, kNumBands, [&](auto pick) {
    Matrix<const T> factors = pick(a.transposed()).transposed(),
                    lines = pick(b);
    withConstant<kMostRowsAdded>(c.rows, [&](auto rows) {
      int column = addTiles<Vector<T>, rows, 2>(factors, lines, c, 0);
      column = addTiles<Vector<T>, rows, 1>(factors, lines, c, column);
      addTiles<T, rows, 1>(factors, lines, c, column);
    });
  });
}

//===----------------------------------------------------------------------===//
// The columns of `b` are contiguous: add their dot products with the rows of
// `a`
//===----------------------------------------------------------------------===//

/// Adds to `c[i, j]` the dot product of row `i` of `a` and row `j` of `lines`.
template <int Rows, int Width, typename T>
KERNEL static void addDots(const Matrix<const T> &a,
                           const Matrix<const T> &lines, const Matrix<T> &c) {
  std::array<Vector<T>, Rows * Width> sums{};
  int end = a.columns - a.columns % kLanes<T>;
  for (int k = 0; k < end; k += kLanes<T>) {
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Width; ++i) {
      Vector<T> left, right;
      std::memcpy(&left, a.getRow(i / Width) + k, kVectorBytes);
      std::memcpy(&right, lines.getRow(i % Width) + k, kVectorBytes);
      sums[i] += left * right;
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Width; ++i) {
    T total = 0;
    for (int lane = 0; lane < kLanes<T>; ++lane)
      total += sums[i][lane];
    for (int k = end; k < a.columns; ++k)
      total += a.getRow(i / Width)[k] * lines.getRow(i % Width)[k];
    c.at(i / Width, i % Width) += total;
  }
}

template <int Rows, int Width, typename T>
static void addColumns(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  forEachLineOfBands(b.columns, Width, [&](auto pick) {
    Matrix<const T> lines = pick(b.transposed());
    Matrix<T> sums = pick(c.transposed()).transposed();
    withConstant<Width>(lines.rows, [&](auto width) {
      for (int row = 0; row < c.rows; row += Rows)
        withConstant<Rows>(std::min(c.rows - row, Rows), [&](auto rows) {
          addDots<rows, decltype(width)::value>(a.sliceRows(row, c.rows), lines,
                                                sums.sliceRows(row, c.rows));
        });
    });
  });
}

template <typename T>
bool dtensor_runtime::multiplyThin(Matrix<const T> a, Matrix<const T> b,
                                   Matrix<T> c, bool accumulates) {
  bool byRows = c.rows <= kMostRowsAdded && b.columnStride == 1 &&
                c.columnStride == 1 && c.columns >= kLanes<T>;
  // A short dot product would spend its time in adding up its lanes.
  bool byColumns = c.rows <= kMostRowsDotted && b.rowStride == 1 &&
                   a.columnStride == 1 && a.columns >= c.rows * kLanes<T>;
  if (c.rows > c.columns || !(byRows || byColumns) || !hasVectors())
    return false;
  for (int row = 0; row < c.rows && !accumulates; ++row)
    for (int column = 0; column < c.columns; ++column)
      c.at(row, column) = 0;
  if (byRows)
    addRows(a, b, c);
  else if (c.rows == 1)
    addColumns<1, kNumBands>(a, b, c);
  else
    addColumns<kTileRows, 3>(a, b, c);
  return true;
}

template bool dtensor_runtime::multiplyThin(Matrix<const float>,
                                            Matrix<const float>, Matrix<float>,
                                            bool);
template bool dtensor_runtime::multiplyThin(Matrix<const double>,
                                            Matrix<const double>,
                                            Matrix<double>, bool);
