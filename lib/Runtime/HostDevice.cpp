//===- HostDevice.cpp - The process's own memory --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Device.h"

#include <cstring>

using namespace dtensor_runtime;

/// Only emulated kernels come here, so this need not be quick, and a program
/// for the GPU need not link BLAS.
template <typename T>
static void multiplyPlainly(const Gemm &gemm) {
  for (int64_t item = 0; item < gemm.batch; ++item) {
    auto at = [&](const Gemm::Operand &x, int64_t row, int64_t column) -> T & {
      return static_cast<T *>(x.data)[item * x.batchStride + row * x.rowStride +
                                      column * x.columnStride];
    };
    for (int64_t i = 0; i < gemm.m; ++i) {
      for (int64_t j = 0; j < gemm.n; ++j) {
        T sum = gemm.accumulates ? at(gemm.c, i, j) : 0;
        for (int64_t k = 0; k < gemm.k; ++k)
          sum += at(gemm.a, i, k) * at(gemm.b, k, j);
        at(gemm.c, i, j) = sum;
      }
    }
  }
}

namespace {
struct HostDevice final : Device {
  HostDevice() : Device(/*onHost=*/true) {}

  Buffer allocate(size_t size) override { return Buffer(size); }

  void copy(void *target, const void *source, size_t size) override {
    std::memcpy(target, source, size);
  }

  /// Threads run last to first, which shows a kernel that relies on an order.
  Launcher load(const void *code) override {
    const auto *kernels = static_cast<const EmulatedKernels *>(code)->kernels;
    return [kernels](int64_t kernel, int64_t numThreads, void **arguments) {
      while (numThreads-- > 0)
        kernels[kernel](arguments, numThreads);
    };
  }

  void multiply(const Gemm &gemm) override {
    gemm.isDouble ? multiplyPlainly<double>(gemm)
                  : multiplyPlainly<float>(gemm);
  }
};
} // namespace

Device &Device::getHost() {
  static HostDevice host;
  return host;
}
