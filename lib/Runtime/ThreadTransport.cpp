//===- ThreadTransport.cpp - Ranks that share memory ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ThreadTransport.h"

#include "SharedGroup.h"
#include "Waiting.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <list>
#include <string>

using namespace dtensor_runtime;
using Kind = Call::Kind;

namespace {
struct Seat {
  SharedGroup *group = nullptr;
  size_t member = 0;
};

struct Offer {
  int64_t sender;
  const std::byte *data;
  size_t size;
};

struct alignas(64) Rank {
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
  void offer(int64_t rank, const Call &send);
  bool tryReceive(int64_t rank, const Call &recv);
  void finishTransfers(int64_t rank, std::list<Call> recvs);

  std::vector<Rank> ranks;
  Waiting waiting;
  std::list<SharedGroup> groups;
};
} // namespace

void ThreadTransport::addCommunicator(const Groups &table) {
  for (Rank &rank : ranks)
    rank.comms.emplace_back();
  for (const std::vector<int64_t> &members : table) {
    SharedGroup &group = groups.emplace_back(members.size(), waiting);
    for (size_t member = 0; member < members.size(); ++member)
      ranks[members[member]].comms.back() = {&group, member};
  }
}

void ThreadTransport::beginStep() {
  // A step that failed may have left anything behind.
  waiting.reset();
  for (SharedGroup &group : groups)
    group.reset();
  for (Rank &rank : ranks) {
    rank.offers.clear();
    rank.numOpenOffers = 0;
  }
}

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
  std::memmove(recv.recv, offer.data, offer.size);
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
    waiting.await(rank, own.news, seen + 1, recvs.empty() ? "send" : "recv");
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
    if (!begin->isPointToPoint()) {
      auto [group, member] = ranks[rank].comms.at(begin->target);
      group->run(rank, member, &*begin, &*begin + (end - begin));
    }
    begin = end;
  }
  finishTransfers(rank, std::move(recvs));
}

std::unique_ptr<Transport>
dtensor_runtime::createThreadTransport(size_t numRanks) {
  return std::make_unique<ThreadTransport>(numRanks);
}
