//===- Collectives.h - NCCL's calls, carried by files ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TEST_GPU_MOCK_COLLECTIVES_H
#define DTENSOR_TEST_GPU_MOCK_COLLECTIVES_H

#include "Gpu.h"
#include "dtensor/Runtime/ElementType.h"

#include <cmath>
#include <fcntl.h>
#include <nccl.h>
#include <unistd.h>
#include <vector>

namespace mock {

/// The ranks that share it append to files, and read each other's. A rank that
/// has died is waited for without end, as on NVLink.
class Communicator {
public:
  Communicator(std::string path, int rank, int size)
      : path(std::move(path)), rank(rank), size(size) {}

  void post(const std::string &channel, const std::string &message) {
    size_t length = message.size();
    std::string bytes(reinterpret_cast<char *>(&length), sizeof length);
    bytes += message;
    int file = openChannel(channel, rank, O_WRONLY | O_APPEND);
    require(write(file, bytes.data(), bytes.size()) ==
                static_cast<ssize_t>(bytes.size()),
            "cannot write to MOCK_CUDA_FOLDER");
    close(file);
  }

  /// Waits for the next message that `peer` posts on `channel`.
  std::string take(const std::string &channel, int peer) {
    int file = openChannel(channel, peer, O_RDONLY);
    off_t &offset = offsets[{channel, peer}];
    auto read = [&](void *data, size_t length) {
      while (pread(file, data, length, offset) != static_cast<ssize_t>(length))
        usleep(500);
      offset += static_cast<off_t>(length);
    };
    size_t length = 0;
    read(&length, sizeof length);
    std::string message(length, 0);
    read(message.data(), length);
    close(file);
    return message;
  }

  std::vector<std::string> exchange(const std::string &message) {
    post("setup", message);
    std::vector<std::string> all(size);
    for (int peer = 0; peer < size; ++peer)
      all[peer] = take("setup", peer);
    return all;
  }

  const std::string path;
  const int rank, size;
  int numSplits = 0;
  std::atomic<ncclResult_t> error = ncclSuccess;

private:
  int openChannel(const std::string &channel, int writer, int flags) const {
    std::string name = path + "-" + channel + "-" + std::to_string(writer);
    int file = open(name.c_str(), flags | O_CREAT, 0600);
    require(file >= 0, "cannot open a file in MOCK_CUDA_FOLDER");
    return file;
  }

  std::map<std::pair<std::string, int>, off_t> offsets;
};

/// Calls `action` with a value of the C++ type that holds `type`.
template <typename Action>
auto visit(ncclDataType_t type, Action action) {
  switch (type) {
  case ncclInt8:
    return action(int8_t());
  case ncclUint8:
    return action(uint8_t());
  case ncclInt32:
    return action(int32_t());
  case ncclUint32:
    return action(uint32_t());
  case ncclInt64:
    return action(int64_t());
  case ncclUint64:
    return action(uint64_t());
  case ncclFloat16:
    return action(_Float16());
  case ncclBfloat16:
    return action(dtensor_runtime::BFloat16());
  case ncclFloat32:
    return action(float());
  default:
    require(type == ncclFloat64, "an unknown ncclDataType_t");
    return action(double());
  }
}

/// As in NCCL, every step rounds, and the maximum and minimum drop NaN.
template <typename T>
T combine(ncclRedOp_t op, T lhs, T rhs) {
  if constexpr (std::is_integral_v<T>) {
    uint64_t a = lhs, b = rhs;
    return op == ncclSum    ? T(a + b)
           : op == ncclProd ? T(a * b)
           : op == ncclMax  ? std::max(lhs, rhs)
                            : std::min(lhs, rhs);
  } else {
    dtensor_runtime::Widened<T> a(lhs), b(rhs);
    return T(op == ncclSum    ? a + b
             : op == ncclProd ? a * b
             : op == ncclMax  ? std::fmax(a, b)
                              : std::fmin(a, b));
  }
}

/// A group first starts all of its calls, and then finishes them.
struct Call {
  enum Kind { AllReduce, ReduceScatter, AllGather, Broadcast, Send, Recv };

  Kind kind;
  const void *send;
  void *recv;
  size_t count;
  ncclDataType_t type;
  Communicator *comm;
  ncclRedOp_t op = ncclSum;
  /// Or the root.
  int peer = 0;

  void start() const {
    verify();
    std::string data(getSendBytes(), 0);
    Memory::get().access([&] {
      std::copy_n(static_cast<const char *>(send), data.size(), data.data());
    });
    std::string channel = getChannel(kind, peer);
    comm->post(channel, getSignature());
    comm->post(channel, data);
  }

  void finish() const {
    std::string result = kind >= Send ? take(peer) : collect();
    Memory::get().access([&] {
      std::copy_n(result.data(), getRecvBytes(), static_cast<char *>(recv));
    });
  }

private:
  size_t getBytes() const {
    return count * visit(type, [](auto element) { return sizeof element; });
  }
  size_t getSendBytes() const {
    if (kind == Recv || (kind == Broadcast && peer != comm->rank))
      return 0;
    return getBytes() * (kind == ReduceScatter ? comm->size : 1);
  }
  size_t getRecvBytes() const {
    return kind == Send ? 0 : getBytes() * (kind == AllGather ? comm->size : 1);
  }

  static std::string getChannel(Kind kind, int reader) {
    return kind < Send
               ? "all"
               : (kind == Send ? "send" : "recv") + std::to_string(reader);
  }

  /// What all the ranks of a call must agree on.
  std::string getSignature() const {
    std::string text = std::to_string(count) + " " + std::to_string(type);
    if (kind < Send)
      for (int field : {int(kind), int(op), peer})
        text += " " + std::to_string(field);
    return text;
  }

  void verify() const {
    require(peer >= 0 && peer < comm->size, "no such peer or root");
    require(op < ncclAvg, "an unknown ncclRedOp_t");
    size_t sent = getSendBytes(), received = getRecvBytes();
    Memory::get().requireAllocated(send, sent);
    Memory::get().requireAllocated(recv, received);
    if (sent == 0 || received == 0)
      return;
    auto from = reinterpret_cast<uintptr_t>(send);
    auto to = reinterpret_cast<uintptr_t>(recv);
    size_t own = comm->rank * getBytes();
    require((from | to) % (getBytes() / count) == 0, "a misaligned buffer");
    require(from + sent <= to || to + received <= from ||
                from + (kind == ReduceScatter ? own : 0) ==
                    to + (kind == AllGather ? own : 0),
            "the buffers of a collective overlap, but not in place");
  }

  /// A send waits for its receive too.
  std::string take(int from) const {
    Kind other = kind == Send ? Recv : kind == Recv ? Send : kind;
    std::string channel = getChannel(other, comm->rank);
    require(comm->take(channel, from) == getSignature(),
            "two ranks disagree about a call");
    return comm->take(channel, from);
  }

  std::string collect() const {
    std::string result = take(0);
    for (int member = 1; member < comm->size; ++member) {
      if (kind == AllGather || kind == Broadcast)
        result += take(member);
      else
        reduce(result, take(member));
    }
    return result.substr(kind == ReduceScatter ? comm->rank * getBytes() : 0);
  }

  void reduce(std::string &total, const std::string &part) const {
    visit(type, [&](auto lhs) {
      auto rhs = lhs;
      for (size_t at = 0; at < total.size(); at += sizeof lhs) {
        std::memcpy(&lhs, &total[at], sizeof lhs);
        std::memcpy(&rhs, &part[at], sizeof rhs);
        lhs = combine(op, lhs, rhs);
        std::memcpy(&total[at], &lhs, sizeof lhs);
      }
    });
  }
};

} // namespace mock

#endif // DTENSOR_TEST_GPU_MOCK_COLLECTIVES_H
