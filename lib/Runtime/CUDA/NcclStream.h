//===- NcclStream.h - The queue of NCCL calls -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_CUDA_NCCLSTREAM_H
#define DTENSOR_LIB_RUNTIME_CUDA_NCCLSTREAM_H

#include "../Watchdog.h"
#include "CudaDevice.h"
#include "dtensor/Runtime/Transport.h"

#include <deque>
#include <nccl.h>

namespace dtensor_runtime {

/// Throws unless `result` is `ncclSuccess`.
void checkNccl(ncclResult_t result);

/// Runs all the NCCL calls of a process in one order, beside the GPU's other
/// work, and has the watchdog see each until it is done. It is never destroyed.
class NcclStream {
public:
  NcclStream(CudaDevice &device, int64_t rank);

  Watchdog &getWatchdog() { return watchdog; }

  /// Takes over `comm`, and watches it for asynchronous errors.
  void adopt(ncclComm_t comm);
  void destroyComms();

  /// Queues `calls`, each on its one of `targets`, as one group. They start
  /// once the work that the device has been given so far is done. A call that
  /// is not point to point has the root as its `target`.
  void enqueue(const std::vector<Call> &calls,
               const std::vector<ncclComm_t> &targets, std::string what);

  /// The number of groups queued so far.
  int64_t getNumGroups();
  /// Holds back the device's later work until `numGroups` groups are done.
  void wait(int64_t numGroups);
  /// Returns when all groups, and all the device's work, are done.
  void synchronize();

private:
  struct Group {
    cudaEvent_t done;
    Watchdog::Ticket ticket;
  };

  void issue(const Call &call, ncclComm_t comm);
  void retireGroups();
  void poll();

  CudaDevice &device;
  cudaStream_t stream = nullptr;
  cudaEvent_t ready = nullptr;

  /// Guards what the watchdog's thread reads.
  std::mutex mutex;
  std::vector<ncclComm_t> comms;
  std::deque<Group> running;
  int64_t numRetired = 0;
  std::vector<cudaEvent_t> spareEvents;

  /// Last, as its thread uses the rest.
  Watchdog watchdog;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_CUDA_NCCLSTREAM_H
