//===- NcclStream.cpp - The queue of NCCL calls ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "NcclStream.h"
#include "dtensor/Runtime/Error.h"

using namespace dtensor_runtime;
using Kind = Call::Kind;

static std::string explain(ncclResult_t result) {
  std::string detail = ncclGetLastError(nullptr);
  return std::string("NCCL: ") + ncclGetErrorString(result) +
         (detail.empty() ? "" : " (" + detail + ")");
}

void dtensor_runtime::checkNccl(ncclResult_t result) {
  if (result != ncclSuccess)
    throw Error(explain(result));
}

static ncclDataType_t getDataType(ElementType type) {
  static constexpr std::pair<ElementType, ncclDataType_t> table[] = {
      {ElementType::Int8, ncclInt8},
      {ElementType::Uint8, ncclUint8},
      {ElementType::Int32, ncclInt32},
      {ElementType::Uint32, ncclUint32},
      {ElementType::Int64, ncclInt64},
      {ElementType::Uint64, ncclUint64},
      {ElementType::Float16, ncclFloat16},
      {ElementType::BFloat16, ncclBfloat16},
      {ElementType::Float32, ncclFloat32},
      {ElementType::Float64, ncclFloat64}};
  for (auto [own, nccl] : table)
    if (own == type)
      return nccl;
  throw Error(std::string("NCCL has no type ") + getName(type));
}

static_assert(static_cast<int>(ReduceOp::Sum) == ncclSum &&
              static_cast<int>(ReduceOp::Prod) == ncclProd &&
              static_cast<int>(ReduceOp::Max) == ncclMax &&
              static_cast<int>(ReduceOp::Min) == ncclMin);

static cudaEvent_t createEvent() {
  cudaEvent_t event = nullptr;
  checkCuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return event;
}

/// Its kernels go ahead of the device's others, as other ranks wait for them.
static cudaStream_t createUrgentStream() {
  int least = 0, greatest = 0;
  cudaStream_t stream = nullptr;
  checkCuda(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  checkCuda(
      cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest));
  return stream;
}

NcclStream::NcclStream(CudaDevice &device, int64_t rank)
    : device(device), stream(createUrgentStream()), ready(createEvent()),
      watchdog(rank, [this] {
        // This fails only once CUDA has shut down.
        if (cudaSetDevice(this->device.getOrdinal()) == cudaSuccess)
          poll();
      }) {}

void NcclStream::adopt(ncclComm_t comm) {
  std::lock_guard lock(mutex);
  comms.push_back(comm);
}

void NcclStream::destroyComms() {
  std::unique_lock lock(mutex);
  std::vector<ncclComm_t> owned = std::exchange(comms, {});
  lock.unlock();
  // This waits for the other ranks of the machine, which may take any time to
  // finish, so the watchdog is not told.
  for (; !owned.empty(); owned.pop_back())
    ncclCommDestroy(owned.back());
}

void NcclStream::issue(const Call &call, ncclComm_t comm) {
  ncclDataType_t type = getDataType(call.type);
  auto op = static_cast<ncclRedOp_t>(call.op);
  auto target = static_cast<int>(call.target);
  const std::byte *send = call.send;
  std::byte *recv = call.recv;
  size_t count = call.count;
  switch (call.kind) {
  case Kind::AllReduce:
    return checkNccl(ncclAllReduce(send, recv, count, type, op, comm, stream));
  case Kind::ReduceScatter:
    return checkNccl(
        ncclReduceScatter(send, recv, count, type, op, comm, stream));
  case Kind::AllGather:
    return checkNccl(ncclAllGather(send, recv, count, type, comm, stream));
  case Kind::Broadcast:
    return checkNccl(
        ncclBroadcast(send, recv, count, type, target, comm, stream));
  case Kind::Send:
    return checkNccl(ncclSend(send, count, type, target, comm, stream));
  case Kind::Recv:
    return checkNccl(ncclRecv(recv, count, type, target, comm, stream));
  case Kind::AllToAll:
    break;
  }
  // `ncclAlltoAll` is no more than this, and is new in 2.28.
  int size = 0;
  checkNccl(ncclCommCount(comm, &size));
  for (int peer = 0; peer < size; ++peer) {
    size_t offset = peer * call.getBytes();
    checkNccl(ncclSend(send + offset, count, type, peer, comm, stream));
    checkNccl(ncclRecv(recv + offset, count, type, peer, comm, stream));
  }
}

void NcclStream::enqueue(const std::vector<Call> &calls,
                         const std::vector<ncclComm_t> &targets,
                         std::string what) {
  Watchdog::Ticket ticket = watchdog.begin(std::move(what));
  try {
    checkCuda(cudaEventRecord(ready, device.getStream()));
    checkCuda(cudaStreamWaitEvent(stream, ready));
    checkNccl(ncclGroupStart());
    for (size_t index = 0; index < calls.size(); ++index)
      issue(calls[index], targets[index]);
    checkNccl(ncclGroupEnd());
  } catch (const Error &error) {
    // The other ranks are in this group already, and nothing can take it back.
    watchdog.fail("failed", error.what());
  }

  std::lock_guard lock(mutex);
  retireGroups();
  if (spareEvents.empty())
    spareEvents.push_back(createEvent());
  checkCuda(cudaEventRecord(spareEvents.back(), stream));
  running.push_back({spareEvents.back(), ticket});
  spareEvents.pop_back();
}

void NcclStream::retireGroups() {
  for (; !running.empty(); running.pop_front(), ++numRetired) {
    cudaError_t state = cudaEventQuery(running.front().done);
    if (state == cudaErrorNotReady)
      return;
    if (state != cudaSuccess)
      watchdog.fail("failed",
                    std::string("CUDA: ") + cudaGetErrorString(state));
    watchdog.end(running.front().ticket);
    spareEvents.push_back(running.front().done);
  }
}

void NcclStream::poll() {
  std::lock_guard lock(mutex);
  for (ncclComm_t comm : comms) {
    ncclResult_t state = ncclSuccess;
    ncclCommGetAsyncError(comm, &state);
    // A rank that has finished and left may show as an error in idle links.
    if (state != ncclSuccess && state != ncclInProgress && !running.empty())
      watchdog.fail("failed", explain(state));
  }
  retireGroups();
}

int64_t NcclStream::getNumGroups() {
  std::lock_guard lock(mutex);
  return numRetired + static_cast<int64_t>(running.size());
}

void NcclStream::wait(int64_t numGroups) {
  std::lock_guard lock(mutex);
  if (numGroups > numRetired)
    checkCuda(cudaStreamWaitEvent(device.getStream(),
                                  running[numGroups - numRetired - 1].done));
}

void NcclStream::synchronize() {
  checkCuda(cudaStreamSynchronize(stream));
  checkCuda(cudaStreamSynchronize(device.getStream()));
  // A group may end because of an error, and then its results are wrong.
  poll();
}
