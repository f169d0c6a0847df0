//===- Transport.h - How ranks exchange data ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_TRANSPORT_H
#define DTENSOR_RUNTIME_TRANSPORT_H

#include "dtensor/Runtime/Reduce.h"

namespace dtensor_runtime {

/// One NCCL call.
struct Call {
  enum class Kind {
    AllReduce,
    ReduceScatter,
    AllGather,
    AllToAll,
    Broadcast,
    Send,
    Recv
  };

  bool isPointToPoint() const {
    return kind == Kind::Send || kind == Kind::Recv;
  }
  size_t getBytes() const { return count * getSize(type); }

  Kind kind;
  const std::byte *send;
  std::byte *recv;
  size_t count;
  ElementType type;
  ReduceOp op;
  /// The number of the communicator; for `Send` and `Recv`, the rank of the
  /// peer.
  int64_t target;
};

/// Moves data between the ranks of one run. Its methods throw `Error`, and a
/// failure on one rank makes the others throw rather than wait for it.
class Transport {
public:
  virtual ~Transport() = default;

  /// Makes the next communicator of `rank`, among `members` in that order. An
  /// empty list leaves the rank out of it.
  virtual void addCommunicator(int64_t rank,
                               const std::vector<int64_t> &members) = 0;

  /// Performs the calls of one NCCL group, and returns when they are done.
  virtual void execute(int64_t rank, const std::vector<Call> &calls) = 0;

  /// Called before any rank starts a step, and as each finishes it.
  virtual void beginStep() = 0;
  virtual void endStep(int64_t rank) = 0;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_TRANSPORT_H
