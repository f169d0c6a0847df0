//===- SharedGroup.cpp - Collectives in shared memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "SharedGroup.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>

using namespace dtensor_runtime;
using Kind = Call::Kind;

/// By mail, each member reads all that the others send. Past a few cache lines,
/// that costs more than the meeting that it saves.
static constexpr size_t kMaxMembersByMail = 16, kMaxBytesFromEach = 512;

static size_t align(size_t size) { return (size + 15) / 16 * 16; }

/// A hash of what all members must agree on.
static uint64_t hashCalls(const Call *begin, const Call *end) {
  uint64_t hash = 0;
  for (const Call *call = begin; call != end; ++call)
    for (uint64_t field : {uint64_t(call->kind), uint64_t(call->count),
                           uint64_t(call->type), uint64_t(call->op)})
      hash = (hash + field + 1) * 0x9E3779B97F4A7C15;
  return hash;
}

static Error getDisagreement(int64_t rank, const Call &call) {
  return Error("rank " + std::to_string(rank) + " is in " + call.getName() +
               " while another member of its group makes a different call");
}

SharedGroup::SharedGroup(size_t size, Waiting &waiting)
    : members(size), waiting(waiting) {
  // A thread that sleeps would be woken once for each mailbox.
  if (waiting.spins() && size <= kMaxMembersByMail)
    for (Member &member : members)
      member.mailboxes = std::vector<Mailbox>(2);
}

void SharedGroup::reset() {
  arrivals.count = 0;
  for (Member &member : members) {
    member.numMailed = 0;
    for (Mailbox &mailbox : member.mailboxes)
      mailbox.numFilled.count = 0;
  }
}

size_t SharedGroup::getSentBytes(const Call &call) const {
  bool hasBlocks =
      call.kind == Kind::ReduceScatter || call.kind == Kind::AllToAll;
  return call.getBytes() * (hasBlocks ? members.size() : 1);
}

void SharedGroup::meet(int64_t rank, const char *name) {
  uint64_t size = members.size(), before = arrivals.count++;
  uint64_t full = before - before % size + size;
  if (before + 1 == full)
    waiting.wake();
  else
    waiting.await(rank, arrivals, full, name);
}

void SharedGroup::receive(size_t member, const Call &call) {
  std::vector<const std::byte *> &sources = members[member].sources;
  size_t bytes = call.getBytes();
  if (getSentBytes(call) != bytes)
    for (const std::byte *&source : sources)
      source += member * bytes;

  if (call.kind == Kind::AllReduce || call.kind == Kind::ReduceScatter) {
    members[member].targets.assign(1, call.recv);
    return reduce(call.type, call.op, call.count, sources,
                  members[member].targets);
  }
  size_t numBlocks = call.kind == Kind::Broadcast ? 1 : sources.size();
  for (size_t block = 0; block < numBlocks; ++block)
    if (std::byte *target = call.recv + block * bytes; target != sources[block])
      std::copy_n(sources[block], bytes, target);
}

/// A copy need not stay in place until all have read it, which saves a meeting.
void SharedGroup::runByMail(int64_t rank, size_t member, const Call *begin,
                            const Call *end) {
  Member &own = members[member];
  uint64_t round = ++own.numMailed, hash = hashCalls(begin, end);
  Mailbox &outgoing = own.mailboxes[round % 2];
  size_t offset = 0;
  for (const Call *call = begin; call != end;
       offset += align(getSentBytes(*call++)))
    std::copy_n(call->send, getSentBytes(*call), outgoing.data + offset);
  outgoing.hashOfCalls = hash;
  outgoing.numFilled.count = round;
  waiting.wake();

  for (Member &other : members) {
    Mailbox &incoming = other.mailboxes[round % 2];
    waiting.await(rank, incoming.numFilled, round, begin->getName());
    if (incoming.hashOfCalls != hash)
      throw getDisagreement(rank, *begin);
  }
  offset = 0;
  for (const Call *call = begin; call != end;
       offset += align(getSentBytes(*call++))) {
    own.sources.clear();
    for (Member &other : members)
      own.sources.push_back(other.mailboxes[round % 2].data + offset);
    receive(member, *call);
  }
}

void SharedGroup::runInPlace(int64_t rank, size_t member, const Call *begin,
                             const Call *end) {
  Member &own = members[member];
  own.calls.assign(begin, end);
  meet(rank, begin->getName());
  uint64_t hash = hashCalls(begin, end);
  for (const Member &other : members)
    if (hashCalls(other.calls.data(),
                  other.calls.data() + other.calls.size()) != hash)
      throw getDisagreement(rank, *begin);

  for (size_t index = 0; index < own.calls.size(); ++index) {
    const Call &call = begin[index];
    // Each element of an all-reduce is reduced by one member, for all.
    bool isShared = call.kind == Kind::AllReduce;
    size_t first = isShared ? call.count * member / members.size() : 0;
    own.sources.clear();
    own.targets.clear();
    for (const Member &other : members) {
      own.sources.push_back(other.calls[index].send +
                            first * getSize(call.type));
      own.targets.push_back(other.calls[index].recv +
                            first * getSize(call.type));
    }
    if (isShared)
      reduce(call.type, call.op,
             call.count * (member + 1) / members.size() - first, own.sources,
             own.targets);
    else
      receive(member, call);
  }
  meet(rank, begin->getName());
}

void SharedGroup::run(int64_t rank, size_t member, const Call *begin,
                      const Call *end) {
  size_t sent = 0, fromEach = 0;
  for (const Call *call = begin; call != end; ++call) {
    sent += align(getSentBytes(*call));
    fromEach += call->getBytes();
  }
  if (sent <= sizeof(Mailbox::data) && fromEach <= kMaxBytesFromEach &&
      !members[member].mailboxes.empty())
    runByMail(rank, member, begin, end);
  else
    runInPlace(rank, member, begin, end);
}
