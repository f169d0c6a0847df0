//===- World.h - The processes of a run -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_WORLD_H
#define DTENSOR_RUNTIME_WORLD_H

#include "dtensor/Runtime/Device.h"
#include "dtensor/Runtime/Transport.h"

namespace dtensor_runtime {

/// The processes that run programs together. Either one process holds all the
/// devices, or process `i` holds device `i`. A world lasts until the process
/// exits. Methods throw `Error`.
class World {
public:
  virtual ~World() = default;

  /// Joins the world of the transport `threads`, `mpi` or `nccl`.
  static World &get(const std::string &transport = "threads");

  int64_t getProcess() const { return process; }
  int64_t getNumProcesses() const { return numProcesses; }
  bool isDistributed() const { return numProcesses > 1; }
  int64_t getOwner(int64_t device) const {
    return isDistributed() ? device : 0;
  }
  bool holds(int64_t device) const { return getOwner(device) == process; }

  /// What starts the message of an error that only this process may have.
  std::string getLabel() const;

  virtual Device &getDevice() { return Device::getHost(); }
  Buffer allocate(size_t size);

  // All processes must call the following in the same order.

  /// For ranks that are on `devices`.
  virtual std::unique_ptr<Transport>
  createTransport(const std::vector<int64_t> &devices) = 0;

  /// Gives every process the host memory of `root`.
  virtual void broadcast(std::byte *data, size_t size, int64_t root) = 0;

  /// The value of each process.
  virtual std::vector<uint64_t> allGather(uint64_t value) = 0;

  /// The processes whose `value` is not that of this one.
  std::vector<int64_t> findDissenters(uint64_t value);

  /// Throws unless every process passes the same `token`, which identifies the
  /// call that it is about to make. Returns a number for the call, which is the
  /// same on all.
  uint64_t agreeOnCall(uint64_t token);

  /// A number for an array that comes from the host. It is the same on all
  /// processes that have placed equally many since their last call.
  uint64_t numberPlacement();

protected:
  /// Throws unless there is a process for each of `devices`.
  void verifyProcessCount(const std::vector<int64_t> &devices) const;

  int64_t process = 0, numProcesses = 1;

private:
  uint64_t numCalls = 0, numPlacements = 0;
};

/// Mixes `value` into `token`, in the same way in every process.
inline uint64_t extendToken(uint64_t token, uint64_t value) {
  token = (token ^ value) * 0x9e3779b97f4a7c15;
  return token ^ token >> 32;
}

/// Why the threads transport cannot run this many ranks; empty if it can.
std::string checkNumThreads(size_t numRanks);

} // namespace dtensor_runtime

/// The entry points of the optional transports. Each is either linked into the
/// program, or found in a module of its own.
extern "C" {
dtensor_runtime::World *dtensorJoinMpi();
dtensor_runtime::World *dtensorJoinNccl();
}

#endif // DTENSOR_RUNTIME_WORLD_H
