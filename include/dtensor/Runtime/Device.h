//===- Device.h - Memory, and what computes on it -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_DEVICE_H
#define DTENSOR_RUNTIME_DEVICE_H

#include "dtensor/Runtime/HostArray.h"

#include <functional>

namespace dtensor_runtime {

/// `C = A * B`, or `C += A * B`, for each of a batch of matrices.
struct Gemm {
  /// Strides count elements. Of those of the rows and the columns, one is 1, or
  /// is that of a dim of size 1.
  struct Operand {
    void *data;
    int64_t rowStride, columnStride, batchStride;
  };

  bool isDouble;
  int64_t batch, m, n, k;
  Operand a, b, c;
  bool accumulates;
  /// Whether the program asks for full precision, whatever `DTENSOR_TF32` says.
  bool forbidsTf32 = false;
};

/// Where a process keeps its blocks. Work is done in the order in which it is
/// given, and may still be under way when a method returns. Methods throw
/// `Error`.
class Device {
public:
  /// Runs `numThreads` threads of a kernel. `arguments` point to their values.
  using Launcher =
      std::function<void(int64_t kernel, int64_t numThreads, void **arguments)>;

  virtual ~Device() = default;

  /// The memory of the process itself. It runs emulated kernels.
  static Device &getHost();
  bool isHost() const { return onHost; }

  virtual Buffer allocate(size_t size) = 0;

  /// Copy between any two of the host and the device, and wait for that.
  virtual void copy(void *target, const void *source, size_t size) = 0;

  /// Takes PTX, or `EmulatedKernels`.
  virtual Launcher load(const void *kernels) = 0;
  virtual void multiply(const Gemm &gemm) = 0;

protected:
  explicit Device(bool onHost) : onHost(onHost) {}

private:
  bool onHost;
};

/// The kernels of `Target::EmulatedCuda`.
struct EmulatedKernels {
  /// Runs one thread.
  using Kernel = void (*)(void **arguments, int64_t thread);

  /// Zeros, so that a real driver sees empty PTX.
  int64_t guard;
  const Kernel *kernels;
  int64_t count;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_DEVICE_H
