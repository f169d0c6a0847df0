//===- MpiCalls.cpp - NCCL's calls on MPI ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// MPI only moves bytes here. Its reductions lack the 16-bit floats, may drop a
// NaN, and need not give all members the same bits. Its counts are `int`, so
// everything goes in chunks.
//
//===----------------------------------------------------------------------===//

#include "MpiCalls.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using namespace dtensor_runtime;
using Kind = Call::Kind;

/// The most that a rank receives in one MPI call. It also bounds the scratch
/// memory of a reduction.
static constexpr size_t kChunkBytes = 16 << 20;

void dtensor_runtime::checkMpi(int code) {
  if (code == MPI_SUCCESS)
    return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  throw Error(std::string(text, length));
}

/// Calls `action(offset, size)` on consecutive chunks of `total` bytes, of
/// which `sharers` fit in `kChunkBytes`. No chunk cuts an element.
template <typename Action>
static void forEachChunk(size_t total, size_t sharers, Action action) {
  constexpr size_t unit = 64;
  size_t chunk = std::max(unit, kChunkBytes / sharers / unit * unit);
  for (size_t offset = 0; offset < total; offset += chunk)
    action(offset, static_cast<int>(std::min(chunk, total - offset)));
}

namespace {
/// The type of a run of bytes in each of several blocks.
class StridedBytes {
public:
  StridedBytes(int size, size_t stride) {
    MPI_Datatype run = MPI_DATATYPE_NULL;
    checkMpi(MPI_Type_contiguous(size, MPI_BYTE, &run));
    checkMpi(
        MPI_Type_create_resized(run, 0, static_cast<MPI_Aint>(stride), &type));
    MPI_Type_free(&run);
    checkMpi(MPI_Type_commit(&type));
  }
  StridedBytes(const StridedBytes &) = delete;
  ~StridedBytes() { MPI_Type_free(&type); }

  MPI_Datatype type = MPI_DATATYPE_NULL;
};

class Collective {
public:
  Collective(const Call &call, MPI_Comm comm, std::vector<std::byte> &scratch)
      : call(call), bytes(call.getBytes()), comm(comm), scratch(scratch) {
    checkMpi(MPI_Comm_size(comm, &size));
    checkMpi(MPI_Comm_rank(comm, &member));
  }

  void allReduce();
  void reduceScatter();
  void allGather();
  void allToAll();
  void broadcast();

private:
  /// Sends `chunk` bytes from `offset` of each block to the member that it is
  /// for. What arrives goes to `target`, `stride` bytes apart.
  void exchange(size_t offset, int chunk, std::byte *target, size_t stride);
  std::byte *reserveScratch(size_t share);
  /// Reduces the share of each member, in `scratch`, into `target`.
  void reduceScratch(size_t share, std::byte *target);

  const Call &call;
  size_t bytes;
  MPI_Comm comm;
  std::vector<std::byte> &scratch;
  int size = 0, member = 0;
};
} // namespace

std::byte *Collective::reserveScratch(size_t share) {
  try {
    scratch.resize(std::max({scratch.size(), share * size, size_t(1)}));
  } catch (const std::bad_alloc &) {
    throw Error("out of memory");
  }
  return scratch.data();
}

void Collective::reduceScratch(size_t share, std::byte *target) {
  std::vector<const std::byte *> sources(size);
  for (int other = 0; other < size; ++other)
    sources[other] = scratch.data() + other * share;
  reduce(call.type, call.op, share / getSize(call.type), sources, {target});
}

/// Each member reduces a share of each chunk, and passes it to all.
void Collective::allReduce() {
  std::vector<int> shares(size), starts(size), counts(size), places(size);
  auto unit = static_cast<int64_t>(getSize(call.type));
  forEachChunk(bytes, 1, [&](size_t offset, int chunk) {
    auto getStart = [&](int other) {
      return static_cast<int>(chunk / unit * other / size * unit);
    };
    int share = getStart(member + 1) - getStart(member);
    for (int other = 0; other < size; ++other) {
      starts[other] = getStart(other);
      shares[other] = getStart(other + 1) - starts[other];
      counts[other] = share;
      places[other] = other * share;
    }
    checkMpi(MPI_Alltoallv(call.send + offset, shares.data(), starts.data(),
                           MPI_BYTE, reserveScratch(share), counts.data(),
                           places.data(), MPI_BYTE, comm));
    reduceScratch(share, call.recv + offset + starts[member]);
    checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, call.recv + offset,
                            shares.data(), starts.data(), MPI_BYTE, comm));
  });
}

/// From 16 ranks up, `MPI_Alltoall` of Open MPI 4.1 mishandles types that have
/// gaps (open-mpi/ompi#10488). `MPI_Alltoallv` does not.
void Collective::exchange(size_t offset, int chunk, std::byte *target,
                          size_t stride) {
  std::vector<int> counts(size, 1), places(size);
  std::iota(places.begin(), places.end(), 0);
  checkMpi(MPI_Alltoallv(call.send + offset, counts.data(), places.data(),
                         StridedBytes(chunk, bytes).type, target, counts.data(),
                         places.data(), StridedBytes(chunk, stride).type,
                         comm));
}

void Collective::reduceScatter() {
  forEachChunk(bytes, size, [&](size_t offset, int chunk) {
    exchange(offset, chunk, reserveScratch(chunk), chunk);
    reduceScratch(chunk, call.recv + offset);
  });
}

void Collective::allGather() {
  if (std::byte *own = call.recv + member * bytes; own != call.send)
    std::memcpy(own, call.send, bytes);
  forEachChunk(bytes, size, [&](size_t offset, int chunk) {
    checkMpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, call.recv + offset, 1,
                           StridedBytes(chunk, bytes).type, comm));
  });
}

void Collective::allToAll() {
  forEachChunk(bytes, size, [&](size_t offset, int chunk) {
    exchange(offset, chunk, call.recv + offset, bytes);
  });
}

void Collective::broadcast() {
  if (member == 0 && call.send != call.recv)
    std::memcpy(call.recv, call.send, bytes);
  runMpiBroadcast(call.recv, bytes, 0, comm);
}

void dtensor_runtime::runMpiBroadcast(std::byte *data, size_t size, int root,
                                      MPI_Comm comm) {
  forEachChunk(size, 1, [&](size_t offset, int chunk) {
    checkMpi(MPI_Bcast(data + offset, chunk, MPI_BYTE, root, comm));
  });
}

void dtensor_runtime::runMpiCollective(const Call &call, MPI_Comm comm,
                                       std::vector<std::byte> &scratch) {
  Collective collective(call, comm, scratch);
  switch (call.kind) {
  case Kind::AllReduce:
    return collective.allReduce();
  case Kind::ReduceScatter:
    return collective.reduceScatter();
  case Kind::AllGather:
    return collective.allGather();
  case Kind::AllToAll:
    return collective.allToAll();
  case Kind::Broadcast:
    return collective.broadcast();
  case Kind::Send:
  case Kind::Recv:
    break;
  }
}

void dtensor_runtime::finishMpiTransfer(const Call &call,
                                        std::vector<MPI_Request> &requests) {
  size_t total = 0;
  for (MPI_Request &request : requests) {
    MPI_Status status;
    int count = 0;
    checkMpi(MPI_Wait(&request, &status));
    if (call.kind == Kind::Recv)
      checkMpi(MPI_Get_count(&status, MPI_BYTE, &count));
    total += count;
  }
  if (call.kind == Kind::Recv && total != call.getBytes())
    throw Error("it awaits " + std::to_string(call.getBytes()) +
                " bytes, but got " + std::to_string(total));
}

// As in NCCL, a send is over only once it is being received.
void dtensor_runtime::startMpiTransfer(const Call &call, int peer, int tag,
                                       MPI_Comm comm,
                                       std::vector<MPI_Request> &requests) {
  forEachChunk(call.getBytes(), 1, [&](size_t offset, int chunk) {
    MPI_Request *request = &requests.emplace_back();
    checkMpi(call.kind == Kind::Send
                 ? MPI_Issend(call.send + offset, chunk, MPI_BYTE, peer, tag,
                              comm, request)
                 : MPI_Irecv(call.recv + offset, chunk, MPI_BYTE, peer, tag,
                             comm, request));
  });
}
