//===- SharedGroup.h - Collectives in shared memory -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_SHAREDGROUP_H
#define DTENSOR_LIB_RUNTIME_SHAREDGROUP_H

#include "Waiting.h"
#include "dtensor/Runtime/Transport.h"

namespace dtensor_runtime {

/// The threads of one group of one communicator. They read and write each
/// other's buffers directly.
class SharedGroup {
public:
  SharedGroup(size_t size, Waiting &waiting);

  /// Does the part of `member`, which is `rank`, in the collectives from
  /// `begin` to `end`. Together they cost the meetings of one.
  void run(int64_t rank, size_t member, const Call *begin, const Call *end);

  /// Forgets what a step that failed has left behind.
  void reset();

private:
  /// Holds a copy of what a member sends. The others see the flag, the hash and
  /// the start of the data with one cache miss.
  struct alignas(64) Mailbox {
    Event numFilled;
    uint64_t hashOfCalls = 0;
    alignas(16) std::byte data[1 << 10];
  };

  struct alignas(64) Member {
    /// For the others to read.
    std::vector<Call> calls;
    /// Used in turn, as the others may still read the last one.
    std::vector<Mailbox> mailboxes;

    alignas(64) uint64_t numMailed = 0;
    std::vector<const std::byte *> sources;
    std::vector<std::byte *> targets;
  };

  size_t getSentBytes(const Call &call) const;
  void meet(int64_t rank, const char *name);
  /// Fills `call.recv` from the `sources` of `member`.
  void receive(size_t member, const Call &call);
  void runByMail(int64_t rank, size_t member, const Call *begin,
                 const Call *end);
  void runInPlace(int64_t rank, size_t member, const Call *begin,
                  const Call *end);

  std::vector<Member> members;
  Waiting &waiting;
  /// Counts arrivals, of which each meeting has one for each member.
  alignas(64) Event arrivals;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_SHAREDGROUP_H
