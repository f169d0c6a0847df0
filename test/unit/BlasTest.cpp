//===- BlasTest.cpp - Matrix products against plain loops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ABI.h"
#include "dtensor/Runtime/Executable.h"

#include <cmath>
#include <gtest/gtest.h>

using namespace dtensor_runtime;

namespace {
struct Sizes {
  int64_t m, n, k;
};

/// Small whole numbers, so that every order of summation gives the same.
struct Operand {
  Operand(int64_t rows, int64_t columns, bool isRowMajor)
      : data(rows * columns), rowStride(isRowMajor ? columns : 1),
        columnStride(isRowMajor ? 1 : rows) {
    std::minstd_rand engine(rows + columns);
    for (float &element : data)
      element = static_cast<float>(engine() % 7) - 3;
  }
  float &at(int64_t row, int64_t column) {
    return data[row * rowStride + column * columnStride];
  }
  std::vector<float> data;
  int64_t rowStride, columnStride;
};
} // namespace

/// Runs `body` as the step of a lone device, which has all the cores.
static void runAlone(const std::function<void()> &body) {
  static const std::function<void()> *current = nullptr;
  current = &body;
  Image image;
  image.devices = {0};
  image.stages = {{[](std::byte **) { (*current)(); }, image.devices, {}, {}}};
  image.init = [](std::byte **) {};
  Executable(image).run({});
  current = nullptr;
}

static void expectProduct(Sizes sizes, unsigned flags) {
  Operand a(sizes.m, sizes.k, flags & 1), b(sizes.k, sizes.n, flags & 2),
      c(sizes.m, sizes.n, flags & 4), before = c;
  bool accumulates = flags & 8;
  if (!accumulates)
    std::fill(c.data.begin(), c.data.end(), NAN);
  runAlone([&] {
    dtensorSgemm(sizes.m, sizes.n, sizes.k, a.data.data(), a.rowStride,
                 a.columnStride, b.data.data(), b.rowStride, b.columnStride,
                 c.data.data(), c.rowStride, c.columnStride, accumulates);
  });
  for (int64_t row = 0; row < sizes.m; ++row) {
    for (int64_t column = 0; column < sizes.n; ++column) {
      float sum = accumulates ? before.at(row, column) : 0;
      for (int64_t i = 0; i < sizes.k; ++i)
        sum += a.at(row, i) * b.at(i, column);
      ASSERT_EQ(c.at(row, column), sum)
          << sizes.m << "x" << sizes.n << "x" << sizes.k << ", flags " << flags;
    }
  }
}

TEST(Blas, MultipliesFewRowsWithEveryTail) {
  for (int64_t few : {1, 2, 3, 4, 5, 7, 16, 17})
    for (auto [many, k] : {std::pair(8, 3), {31, 37}, {18, 133}, {64, 128}})
      for (unsigned flags = 0; flags < 16; ++flags) {
        expectProduct({few, many, k}, flags);
        expectProduct({many, few, k}, flags);
      }
}

TEST(Blas, MultipliesInEveryOrderOfElements) {
  // The large ones are shared among threads, or read in several streams.
  for (Sizes sizes : {Sizes{5, 3, 4},
                      {7, 1, 9},
                      {1, 7, 9},
                      {211, 203, 205},
                      {131, 315, 207},
                      {1451, 1, 1447}}) {
    for (unsigned flags : {0U, 7U, 9U, 10U, 12U, 15U})
      expectProduct(sizes, flags);
  }
}
