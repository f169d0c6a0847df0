//===- Transport.h - How ranks exchange data ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_TRANSPORT_H
#define DTENSOR_RUNTIME_TRANSPORT_H

#include "dtensor/Runtime/Reduce.h"

#include <optional>
#include <string>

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
  const char *getName() const;
  /// Like "all_reduce with `peers` (call 3 of the step)".
  std::string describe(const std::string &peers) const;

  Kind kind;
  const std::byte *send;
  std::byte *recv;
  size_t count;
  ElementType type;
  ReduceOp op;
  /// The number of the communicator; for `Send` and `Recv`, the rank of the
  /// peer.
  int64_t target;
  /// Counts the calls of a rank in a step, from 1.
  size_t number = 0;
};

/// The ranks of each group of a communicator, in the order of its members.
using Groups = std::vector<std::vector<int64_t>>;

struct Membership {
  size_t group, member;
};
std::optional<Membership> findMembership(const Groups &groups, int64_t rank);

/// Like "ranks 0, 2".
std::string describeRanks(const std::vector<int64_t> &ranks);

/// Moves data between the ranks of one program. Its methods throw `Error`.
class Transport {
public:
  virtual ~Transport() = default;

  /// Makes the next communicator, for all the ranks of this process.
  virtual void addCommunicator(const Groups &groups) = 0;

  /// Queues the calls of one NCCL group. A transport that completes them at
  /// once needs neither of the next two methods.
  virtual void execute(int64_t rank, const std::vector<Call> &calls) = 0;

  /// Returns an event for the calls queued so far, which `wait` puts ahead of
  /// all later work.
  virtual int64_t record() { return 0; }
  virtual void wait(int64_t event) {}

  /// Called before any rank of the process starts a step.
  virtual void beginStep() {}
  /// Called once a rank has queued all its work, to wait for that.
  virtual void finishStep() {}
  /// Called when a rank leaves the step, whether or not it failed.
  virtual void leaveStep() {}
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_TRANSPORT_H
