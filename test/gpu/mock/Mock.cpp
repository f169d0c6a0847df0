//===- Mock.cpp - A strict stand-in for CUDA, cuBLAS and NCCL -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// With this in LD_PRELOAD, the nccl transport runs a program for the target
// cuda-emulated on the CPU. A broken rule ends the process with status 70.
//
//   MOCK_CUDA_FOLDER     where the ranks meet; required
//   MOCK_CUDA_GPUS       the number of GPUs (default: 1)
//   MOCK_CUDA_MEMORY     the bytes that a process can allocate
//   MOCK_CUDA_QUEUE      the length at which a stream blocks its caller
//   MOCK_CUDA_FAIL_AT    the NCCL group, from 1, that has an asynchronous error
//   MOCK_CUDA_DIE_AT     the NCCL group in which the process is killed
//
//===----------------------------------------------------------------------===//

#include "Collectives.h"
#include "dtensor/Runtime/Device.h"

#include <csignal>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <filesystem>
#include <numeric>
#include <set>
#include <utility>

using namespace mock;
using dtensor_runtime::EmulatedKernels;

// The real headers name these types, and leave them incomplete.
// NOLINTBEGIN(readability-identifier-naming)
struct CUstream_st : Stream {};
struct CUevent_st {
  Stream *stream = nullptr;
  size_t position = 0, kernelsSeen = 0;
};
struct CUlib_st {
  std::vector<EmulatedKernels::Kernel> kernels;
};
struct cublasContext {
  cudaStream_t stream = nullptr;
};
struct ncclComm : Communicator {
  using Communicator::Communicator;
};
// NOLINTEND(readability-identifier-naming)

//===----------------------------------------------------------------------===//
// The CUDA runtime
//===----------------------------------------------------------------------===//

/// As in CUDA, each thread starts on GPU 0.
static thread_local int currentGpu = 0;
static std::atomic<int> processGpu = -1;

static void requireOwnGpu() {
  int unset = -1;
  processGpu.compare_exchange_strong(unset, currentGpu);
  require(processGpu == currentGpu, "a thread has not called cudaSetDevice");
}

static Stream &use(cudaStream_t stream) {
  requireOwnGpu();
  require(stream, "work on the default stream");
  return *stream;
}

const char *cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorNoDevice ? "no CUDA-capable device is detected"
                                    : "invalid argument";
}

cudaError_t cudaGetDeviceCount(int *count) {
  *count = static_cast<int>(getNumber("MOCK_CUDA_GPUS", 1));
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  require(device >= 0 && device < getNumber("MOCK_CUDA_GPUS", 1),
          "no such GPU");
  currentGpu = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int) {
  *pool = nullptr;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void *) {
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
  requireOwnGpu();
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags,
                                         int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  use(stream).drain();
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  requireOwnGpu();
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  use(stream).push([] {});
  *event = {stream, stream->getEnd(), stream->kernelsSeen};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  requireOwnGpu();
  return event->stream->hasReached(event->position) ? cudaSuccess
                                                    : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned) {
  require(event->stream, "a wait for an event that was never recorded");
  use(stream).push([mark = *event] { mark.stream->runTo(mark.position); });
  stream->kernelsSeen = std::max(stream->kernelsSeen, event->kernelsSeen);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) {
  use(stream);
  *pointer = Memory::get().allocate(size);
  return *pointer ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
  use(stream).drain();
  Memory::get().free(static_cast<std::byte *>(pointer));
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t size,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  require(kind == cudaMemcpyDefault, "only cudaMemcpyDefault is mocked");
  use(stream).push([=] {
    Memory &memory = Memory::get();
    for (const void *pointer : {static_cast<const void *>(target), source})
      if (memory.isOnDevice(pointer))
        memory.requireAllocated(pointer, size);
    memory.access([&] { std::memcpy(target, source, size); });
  });
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                cudaJitOption *, void **, unsigned,
                                cudaLibraryOption *, void **, unsigned) {
  requireOwnGpu();
  const auto *table = static_cast<const EmulatedKernels *>(code);
  require(table->guard == 0, "cannot run PTX; use --target cuda-emulated");
  *library = new CUlib_st{{table->kernels, table->kernels + table->count}};
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernelCount(unsigned *count, cudaLibrary_t library) {
  *count = library->kernels.size();
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library,
                                 const char *name) {
  size_t index = 0;
  require(std::sscanf(name, "kernel_%zu", &index) == 1 &&
              index < library->kernels.size(),
          "no such kernel");
  *kernel = reinterpret_cast<cudaKernel_t>(&library->kernels[index]);
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes,
                                  const void *) {
  *attributes = {};
  return cudaSuccess;
}

/// Runs every thread of the grid, the spare ones too, in a scrambled order.
cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block,
                             void **arguments, size_t, cudaStream_t stream) {
  require(grid.x >= 1 && grid.x <= INT32_MAX && block.x >= 1 &&
              block.x <= 1024 && grid.y * grid.z * block.y * block.z == 1,
          "an invalid grid");
  auto kernel = *static_cast<const EmulatedKernels::Kernel *>(function);
  int64_t count = int64_t(grid.x) * block.x, stride = count * 5 / 8;
  while (std::gcd(stride, count) != 1)
    ++stride;
  use(stream).compute([&] {
    for (int64_t trip = 0; trip < count; ++trip)
      kernel(arguments, (trip + 1) * stride % count);
  });
  return cudaSuccess;
}

//===----------------------------------------------------------------------===//
// cuBLAS
//===----------------------------------------------------------------------===//

namespace {
/// A batch of column-major matrices, which `op` makes `rows` by `columns`.
template <typename T>
struct Matrices {
  T *data;
  cublasOperation_t op;
  int64_t rows, columns, lead, stride;

  T &at(int64_t item, int64_t row, int64_t column) const {
    if (op != CUBLAS_OP_N)
      std::swap(row, column);
    return data[item * stride + column * lead + row];
  }

  void verify(int batch) const {
    require(rows > 0 && columns > 0 && batch > 0, "an empty matrix");
    require(lead >= (op == CUBLAS_OP_N ? rows : columns),
            "a leading dimension is too small");
    T *last = &at(batch - 1, rows - 1, columns - 1);
    Memory::get().requireAllocated(data, (last + 1 - data) * sizeof(T));
  }
};
} // namespace

template <typename T>
static cublasStatus_t multiply(cublasHandle_t handle, Matrices<const T> a,
                               Matrices<const T> b, Matrices<T> c, T alpha,
                               T beta, int batch) {
  a.verify(batch);
  b.verify(batch);
  c.verify(batch);
  std::vector<bool> written(&c.at(batch - 1, c.rows - 1, c.columns - 1) + 1 -
                            c.data);
  auto update = [&](int64_t item, int64_t row, int64_t column) {
    T sum = 0, &result = c.at(item, row, column);
    for (int64_t k = 0; k < a.columns; ++k)
      sum += a.at(item, row, k) * b.at(item, k, column);
    result = alpha * sum + (beta == 0 ? 0 : beta * result);
    require(!written[&result - c.data], "the results of a batch overlap");
    written[&result - c.data] = true;
  };
  use(handle->stream).compute([&] {
    for (int64_t item = 0; item < batch; ++item)
      for (int64_t column = 0; column < c.columns; ++column)
        for (int64_t row = 0; row < c.rows; ++row)
          update(item, row, column);
  });
  return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t) { return "failed"; }

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  requireOwnGpu();
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) {
  return CUBLAS_STATUS_SUCCESS;
}

#define DEFINE_GEMM(name, T)                                                   \
  cublasStatus_t name(                                                         \
      cublasHandle_t handle, cublasOperation_t aOp, cublasOperation_t bOp,     \
      int m, int n, int k, const T *alpha, const T *a, int aLead,              \
      long long aStride, const T *b, int bLead, long long bStride,             \
      const T *beta, T *c, int cLead, long long cStride, int batch) {          \
    return multiply<T>(handle, {a, aOp, m, k, aLead, aStride},                 \
                       {b, bOp, k, n, bLead, bStride},                         \
                       {c, CUBLAS_OP_N, m, n, cLead, cStride}, *alpha, *beta,  \
                       batch);                                                 \
  }
DEFINE_GEMM(cublasSgemmStridedBatched, float)
DEFINE_GEMM(cublasDgemmStridedBatched, double)

//===----------------------------------------------------------------------===//
// NCCL
//===----------------------------------------------------------------------===//

static thread_local int groupDepth = 0;
static thread_local std::vector<Call> group;
static thread_local cudaStream_t groupStream = nullptr;
static const char *lastError = "";

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage
             ? "invalid usage"
             : "remote process exited or there was a network error";
}

const char *ncclGetLastError(ncclComm_t) { return lastError; }

/// Without `NCCL_COMM_ID`, each process makes an id of its own.
ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  std::string name = getText("NCCL_COMM_ID");
  *id = {};
  (name.empty() ? std::to_string(getpid()) : name)
      .copy(id->internal, sizeof id->internal - 1);
  return ncclSuccess;
}

/// Runs that follow each other may share an id, so each rank counts them.
static std::string claimPath(const ncclUniqueId &id, int size, int rank) {
  std::string folder = getText("MOCK_CUDA_FOLDER");
  require(access(folder.c_str(), W_OK) == 0, "set MOCK_CUDA_FOLDER");
  for (int run = 0;; ++run) {
    std::string path = folder + "/" + id.internal + "-" + std::to_string(size) +
                       "-" + std::to_string(run);
    if (std::filesystem::create_directory(path + "-" + std::to_string(rank)))
      return path;
  }
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id,
                              int rank) {
  requireOwnGpu();
  require(rank >= 0 && rank < size, "no such rank");
  *comm = new ncclComm(claimPath(id, size, rank), rank, size);
  std::vector<std::string> gpus = (*comm)->exchange(
      getText("NCCL_HOSTID") + " " + std::to_string(currentGpu));
  if (std::set(gpus.begin(), gpus.end()).size() == gpus.size())
    return ncclSuccess;
  lastError = "Duplicate GPU detected";
  return ncclInvalidUsage;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *sub,
                           ncclConfig_t *) {
  require(groupDepth == 0, "a communicator is made inside a group");
  std::vector<std::string> colors = comm->exchange(std::to_string(color));
  std::vector<std::string> keys = comm->exchange(std::to_string(key));
  int rank = 0, size = 0;
  for (int peer = 0; peer < comm->size; ++peer) {
    if (std::stoi(colors[peer]) != color)
      continue;
    ++size;
    rank += std::pair(std::stoi(keys[peer]), peer) < std::pair(key, comm->rank);
  }
  std::string path = comm->path + "." + std::to_string(comm->numSplits++) +
                     "." + std::to_string(color);
  *sub = color == NCCL_SPLIT_NOCOLOR ? nullptr : new ncclComm(path, rank, size);
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count) {
  *count = comm->size;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
  *error = comm->error;
  return ncclSuccess;
}

static void runGroup(const std::vector<Call> &calls) {
  static int64_t number = 0;
  if (++number == getNumber("MOCK_CUDA_DIE_AT", 0))
    std::raise(SIGKILL);
  if (number == getNumber("MOCK_CUDA_FAIL_AT", 0)) {
    // A call that meets such an error never ends.
    calls.front().comm->error = ncclRemoteError;
    while (true)
      pause();
  }
  for (const Call &call : calls)
    call.start();
  for (const Call &call : calls)
    call.finish();
}

ncclResult_t ncclGroupStart() {
  ++groupDepth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  require(groupDepth > 0, "ncclGroupEnd without ncclGroupStart");
  if (--groupDepth > 0 || group.empty())
    return ncclSuccess;
  require(groupStream->kernelsSeen == Stream::numKernels,
          "an NCCL call does not wait for the kernels before it");
  use(groupStream).push([calls = std::exchange(group, {})] {
    runGroup(calls);
  });
  return ncclSuccess;
}

static ncclResult_t submit(const Call &call, cudaStream_t stream) {
  require(call.comm && stream, "an NCCL call has no communicator or stream");
  require(group.empty() || stream == groupStream, "a group has two streams");
  ncclGroupStart();
  group.push_back(call);
  groupStream = stream;
  return ncclGroupEnd();
}

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count,
                           ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit({Call::AllReduce, send, recv, count, type, comm, op}, stream);
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t count,
                               ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  return submit({Call::ReduceScatter, send, recv, count, type, comm, op},
                stream);
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t count,
                           ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit({Call::AllGather, send, recv, count, type, comm}, stream);
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count,
                           ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit({Call::Broadcast, send, recv, count, type, comm, ncclSum, root},
                stream);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type,
                      int peer, ncclComm_t comm, cudaStream_t stream) {
  return submit({Call::Send, send, nullptr, count, type, comm, ncclSum, peer},
                stream);
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({Call::Recv, nullptr, recv, count, type, comm, ncclSum, peer},
                stream);
}
