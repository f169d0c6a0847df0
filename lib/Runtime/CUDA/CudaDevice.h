//===- CudaDevice.h - A GPU, with one stream of work ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_CUDA_CUDADEVICE_H
#define DTENSOR_LIB_RUNTIME_CUDA_CUDADEVICE_H

#include "dtensor/Runtime/Device.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

namespace dtensor_runtime {

/// Throws unless `code` is `cudaSuccess`.
void checkCuda(cudaError_t code);

/// A process has one, which is never destroyed.
class CudaDevice final : public Device {
public:
  explicit CudaDevice(int ordinal);

  /// Makes this the GPU of the calling thread.
  void activate() const { checkCuda(cudaSetDevice(ordinal)); }
  int getOrdinal() const { return ordinal; }
  cudaStream_t getStream() const { return stream; }

  Buffer allocate(size_t size) override;
  void copy(void *target, const void *source, size_t size) override;
  Launcher load(const void *kernels) override;
  void multiply(const Gemm &gemm) override;

private:
  int ordinal;
  bool allowsTf32;
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_CUDA_CUDADEVICE_H
