//===- CudaDevice.cpp - A GPU, with one stream of work --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "CudaDevice.h"
#include "../Matrix.h"
#include "../Watchdog.h"
#include "dtensor/Runtime/Error.h"

#include <limits>

using namespace dtensor_runtime;

static constexpr int64_t kThreadsPerBlock = 256;

/// For the deleter of buffers, which carries no state.
static CudaDevice *instance = nullptr;

void dtensor_runtime::checkCuda(cudaError_t code) {
  if (code != cudaSuccess)
    throw Error(std::string("CUDA: ") + cudaGetErrorString(code));
}

static void checkBlas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

CudaDevice::CudaDevice(int ordinal)
    : Device(/*onHost=*/false), ordinal(ordinal),
      allowsTf32(getNumberFromEnvironment({"DTENSOR_TF32"}, 0) != 0) {
  activate();
  checkCuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  checkBlas(cublasCreate(&blas));
  checkBlas(cublasSetStream(blas, stream));

  // Each step allocates its results, so freed memory stays in the pool.
  cudaMemPool_t pool = nullptr;
  uint64_t threshold = std::numeric_limits<uint64_t>::max();
  checkCuda(cudaDeviceGetDefaultMemPool(&pool, ordinal));
  checkCuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold,
                                    &threshold));
  instance = this;
}

Buffer CudaDevice::allocate(size_t size) {
  activate();
  void *pointer = nullptr;
  cudaError_t code =
      cudaMallocAsync(&pointer, std::max<size_t>(size, 1), stream);
  if (code == cudaErrorMemoryAllocation)
    throw Error("out of GPU memory: cannot allocate " + std::to_string(size) +
                " bytes");
  checkCuda(code);
  // These fail only once CUDA has shut down, and the memory is gone anyway.
  return {pointer, [](void *memory) {
            cudaSetDevice(instance->ordinal);
            cudaFreeAsync(memory, instance->stream);
          }};
}

void CudaDevice::copy(void *target, const void *source, size_t size) {
  activate();
  checkCuda(cudaMemcpyAsync(target, source, size, cudaMemcpyDefault, stream));
  checkCuda(cudaStreamSynchronize(stream));
}

Device::Launcher CudaDevice::load(const void *code) {
  activate();
  cudaLibrary_t loaded = nullptr;
  checkCuda(cudaLibraryLoadData(&loaded, code, nullptr, nullptr, 0, nullptr,
                                nullptr, 0));
  std::shared_ptr<std::remove_pointer_t<cudaLibrary_t>> library(
      loaded, cudaLibraryUnload);

  // Loading a kernel may wait for the whole GPU, and so for a collective that
  // waits for this rank. Asking for its attributes loads it now.
  unsigned count = 0;
  checkCuda(cudaLibraryGetKernelCount(&count, loaded));
  std::vector<cudaKernel_t> kernels(count);
  for (unsigned index = 0; index < count; ++index) {
    std::string name = "kernel_" + std::to_string(index);
    cudaFuncAttributes attributes;
    checkCuda(cudaLibraryGetKernel(&kernels[index], loaded, name.c_str()));
    checkCuda(cudaFuncGetAttributes(&attributes, kernels[index]));
  }

  return [this, library, kernels](int64_t kernel, int64_t numThreads,
                                  void **arguments) {
    int64_t width = std::min(numThreads, kThreadsPerBlock);
    int64_t numBlocks = (numThreads + width - 1) / width;
    if (numBlocks > std::numeric_limits<int>::max())
      throw Error("a kernel has more threads than CUDA can launch");
    checkCuda(cudaLaunchKernel(kernels[kernel], dim3(numBlocks), dim3(width),
                               arguments, /*sharedMem=*/0, stream));
  };
}

/// cuBLAS is column-major, so it sees the transpose of a row-major matrix.
template <typename T, typename Routine>
static void multiplyWith(Routine routine, cublasHandle_t blas,
                         const Gemm &gemm) {
  auto view = [](const Gemm::Operand &x, int64_t rows, int64_t columns) {
    return Matrix<T>(static_cast<T *>(x.data), rows, columns, x.rowStride,
                     x.columnStride);
  };
  Matrix<T> a = view(gemm.a, gemm.m, gemm.k), b = view(gemm.b, gemm.k, gemm.n),
            c = view(gemm.c, gemm.m, gemm.n);
  int64_t aStride = gemm.a.batchStride, bStride = gemm.b.batchStride;
  if (!c.isRowMajor()) {
    c = c.transposed();
    b = std::exchange(a, b.transposed()).transposed();
    std::swap(aStride, bStride);
  }
  auto getFlag = [](const Matrix<T> &x) {
    return x.isRowMajor() ? CUBLAS_OP_N : CUBLAS_OP_T;
  };
  T alpha = 1, beta = gemm.accumulates;
  checkBlas(routine(blas, getFlag(b), getFlag(a), c.columns, c.rows, a.columns,
                    &alpha, b.data, b.getLead(), bStride, a.data, a.getLead(),
                    aStride, &beta, c.data, c.getLead(), gemm.c.batchStride,
                    static_cast<int>(gemm.batch)));
}

void CudaDevice::multiply(const Gemm &gemm) {
  checkBlas(cublasSetMathMode(blas, allowsTf32 && !gemm.forbidsTf32
                                        ? CUBLAS_TF32_TENSOR_OP_MATH
                                        : CUBLAS_DEFAULT_MATH));
  if (gemm.isDouble)
    multiplyWith<double>(cublasDgemmStridedBatched, blas, gemm);
  else
    multiplyWith<float>(cublasSgemmStridedBatched, blas, gemm);
}
