//===- ThreadTransport.cpp - Ranks that share memory ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ThreadTransport.h"

#include "Waiting.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <list>
#include <string>

using namespace dtensor_runtime;
using Kind = Call::Kind;

static void copyBytes(std::byte *target, const std::byte *source, size_t size) {
  if (target != source)
    std::memcpy(target, source, size);
}

namespace {
/// The ranks of one group of one communicator.
struct Group {
  explicit Group(size_t size) : posted(size) {}

  /// The calls that each member is making.
  std::vector<std::vector<Call>> posted;
  std::atomic<size_t> numArrived = 0;
  Event allArrived;
};

struct Seat {
  Group *group = nullptr;
  size_t member = 0;
};

struct Offer {
  int64_t sender;
  const std::byte *data;
  size_t size;
};

struct Rank {
  std::vector<Seat> comms;
  /// What other ranks are waiting to send to this one, in order.
  std::list<Offer> offers;
  std::mutex offersMutex;
  /// How many of this rank's own offers have not been taken yet.
  std::atomic<size_t> numOpenOffers = 0;
  /// An offer has come in, or one of its own has been taken.
  Event news;
};

class ThreadTransport final : public Transport {
public:
  explicit ThreadTransport(size_t numRanks)
      : ranks(numRanks), waiting(numRanks) {}

  void addCommunicator(const Groups &table) override;
  void execute(int64_t rank, const std::vector<Call> &calls) override;
  void beginStep() override;
  void leaveStep() override { waiting.retire(); }

private:
  void meet(int64_t rank, Group &group, const char *name);
  void runCollectives(int64_t rank, std::vector<Call> calls);
  void offer(int64_t rank, const Call &send);
  bool tryReceive(int64_t rank, const Call &recv);
  void finishTransfers(int64_t rank, std::list<Call> recvs);

  std::vector<Rank> ranks;
  Waiting waiting;
  std::list<Group> groups;
};
} // namespace

void ThreadTransport::addCommunicator(const Groups &table) {
  for (Rank &rank : ranks)
    rank.comms.emplace_back();
  for (const std::vector<int64_t> &members : table) {
    Group &group = groups.emplace_back(members.size());
    for (size_t member = 0; member < members.size(); ++member)
      ranks[members[member]].comms.back() = {&group, member};
  }
}

void ThreadTransport::beginStep() {
  // A step that failed may have left anything behind.
  waiting.reset();
  for (Group &group : groups)
    group.numArrived = 0;
  for (Rank &rank : ranks) {
    rank.offers.clear();
    rank.numOpenOffers = 0;
  }
}

//===----------------------------------------------------------------------===//
// Collectives
//===----------------------------------------------------------------------===//

void ThreadTransport::meet(int64_t rank, Group &group, const char *name) {
  uint64_t seen = group.allArrived.count;
  if (++group.numArrived < group.posted.size())
    return waiting.await(rank, group.allArrived, seen, name);
  group.numArrived = 0;
  waiting.signal(group.allArrived);
}

/// Does the share of `member` in call `index` of `group`.
static void runShare(const Group &group, size_t member, size_t index) {
  const Call &own = group.posted[member][index];
  size_t size = group.posted.size(), bytes = own.getBytes();
  auto getCall = [&](size_t other) -> const Call & {
    return group.posted[other][index];
  };
  auto reduceRange = [&](size_t begin, size_t count,
                         const std::vector<std::byte *> &targets) {
    std::vector<const std::byte *> sources(size);
    for (size_t other = 0; other < size; ++other)
      sources[other] = getCall(other).send + begin * getSize(own.type);
    reduce(own.type, own.op, count, sources, targets);
  };

  switch (own.kind) {
  case Kind::AllReduce: {
    // Each element is reduced by one member, so that all get the same bits.
    size_t begin = own.count * member / size,
           end = own.count * (member + 1) / size;
    std::vector<std::byte *> targets(size);
    for (size_t other = 0; other < size; ++other)
      targets[other] = getCall(other).recv + begin * getSize(own.type);
    return reduceRange(begin, end - begin, targets);
  }
  case Kind::ReduceScatter:
    return reduceRange(member * own.count, own.count, {own.recv});
  case Kind::AllGather:
  case Kind::AllToAll:
    for (size_t other = 0; other < size; ++other)
      copyBytes(own.recv + other * bytes,
                getCall(other).send +
                    (own.kind == Kind::AllToAll ? member * bytes : 0),
                bytes);
    return;
  case Kind::Broadcast:
    return copyBytes(own.recv, getCall(0).send, bytes);
  case Kind::Send:
  case Kind::Recv:
    break;
  }
}

/// `calls` are all on one communicator, and cost one meeting together.
void ThreadTransport::runCollectives(int64_t rank, std::vector<Call> calls) {
  const char *name = calls.front().getName();
  auto [group, member] = ranks[rank].comms.at(calls.front().target);

  const std::vector<Call> &own = group->posted[member] = std::move(calls);
  meet(rank, *group, name);

  auto agree = [](const Call &a, const Call &b) {
    return a.kind == b.kind && a.count == b.count && a.type == b.type &&
           a.op == b.op;
  };
  for (const std::vector<Call> &other : group->posted)
    if (!std::equal(own.begin(), own.end(), other.begin(), other.end(), agree))
      throw Error("rank " + std::to_string(rank) + " is in " + name +
                  " while another member of its group makes a different call");
  for (size_t index = 0; index < own.size(); ++index)
    runShare(*group, member, index);
  meet(rank, *group, name);
}

//===----------------------------------------------------------------------===//
// Send and receive
//===----------------------------------------------------------------------===//

void ThreadTransport::offer(int64_t rank, const Call &send) {
  Rank &receiver = ranks.at(send.target);
  ++ranks[rank].numOpenOffers;
  {
    std::lock_guard lock(receiver.offersMutex);
    receiver.offers.push_back({rank, send.send, send.getBytes()});
  }
  waiting.signal(receiver.news);
}

bool ThreadTransport::tryReceive(int64_t rank, const Call &recv) {
  Rank &own = ranks[rank];
  std::unique_lock lock(own.offersMutex);
  auto found = std::find_if(
      own.offers.begin(), own.offers.end(),
      [&](const Offer &offer) { return offer.sender == recv.target; });
  if (found == own.offers.end())
    return false;
  Offer offer = *found;
  own.offers.erase(found);
  lock.unlock();

  if (offer.size != recv.getBytes())
    throw Error("rank " + std::to_string(rank) + " awaits " +
                std::to_string(recv.getBytes()) + " bytes, but rank " +
                std::to_string(offer.sender) + " sends " +
                std::to_string(offer.size));
  copyBytes(recv.recv, offer.data, offer.size);
  --ranks[offer.sender].numOpenOffers;
  waiting.signal(ranks[offer.sender].news);
  return true;
}

/// As in NCCL, a send is over only once it has been received.
void ThreadTransport::finishTransfers(int64_t rank, std::list<Call> recvs) {
  Rank &own = ranks[rank];
  while (true) {
    uint64_t seen = own.news.count;
    // Receives from one peer complete in order.
    std::vector<int64_t> stalled;
    recvs.remove_if([&](const Call &recv) {
      if (std::count(stalled.begin(), stalled.end(), recv.target) == 0 &&
          tryReceive(rank, recv))
        return true;
      stalled.push_back(recv.target);
      return false;
    });
    if (recvs.empty() && own.numOpenOffers == 0)
      return;
    waiting.await(rank, own.news, seen, recvs.empty() ? "send" : "recv");
  }
}

void ThreadTransport::execute(int64_t rank, const std::vector<Call> &calls) {
  std::list<Call> recvs;
  for (const Call &call : calls) {
    if (call.kind == Kind::Send)
      offer(rank, call);
    else if (call.kind == Kind::Recv)
      recvs.push_back(call);
  }
  for (auto begin = calls.begin(); begin != calls.end();) {
    auto end = std::find_if(begin + 1, calls.end(), [&](const Call &call) {
      return call.isPointToPoint() || begin->isPointToPoint() ||
             call.target != begin->target;
    });
    if (!begin->isPointToPoint())
      runCollectives(rank, {begin, end});
    begin = end;
  }
  finishTransfers(rank, std::move(recvs));
}

std::unique_ptr<Transport>
dtensor_runtime::createThreadTransport(size_t numRanks) {
  return std::make_unique<ThreadTransport>(numRanks);
}
