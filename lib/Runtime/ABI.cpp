//===- ABI.cpp - What generated code calls --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ABI.h"

#include "Endpoint.h"

using namespace dtensor_runtime;
using Kind = Call::Kind;

static void submit(Kind kind, const void *send, void *recv, int64_t count,
                   int64_t type, int64_t target, int64_t op = 0) {
  // In the order of `ncclDataType_t`.
  static constexpr ElementType types[] = {
      ElementType::Int8,    ElementType::Uint8,   ElementType::Int32,
      ElementType::Uint32,  ElementType::Int64,   ElementType::Uint64,
      ElementType::Float16, ElementType::Float32, ElementType::Float64,
      ElementType::BFloat16};
  Endpoint::getCurrent().submit({kind, static_cast<const std::byte *>(send),
                                 static_cast<std::byte *>(recv),
                                 static_cast<size_t>(count), types[type],
                                 static_cast<ReduceOp>(op), target});
}

int64_t dtensorRank() { return Endpoint::getCurrent().getRank(); }

void dtensorCommSplit(const int64_t *groups, int64_t rows, int64_t columns) {
  Endpoint::getCurrent().split(groups, rows, columns);
}

void dtensorAllReduce(const void *send, void *recv, int64_t count, int64_t type,
                      int64_t op, int64_t comm) {
  submit(Kind::AllReduce, send, recv, count, type, comm, op);
}

void dtensorReduceScatter(const void *send, void *recv, int64_t count,
                          int64_t type, int64_t op, int64_t comm) {
  submit(Kind::ReduceScatter, send, recv, count, type, comm, op);
}

void dtensorAllGather(const void *send, void *recv, int64_t count, int64_t type,
                      int64_t comm) {
  submit(Kind::AllGather, send, recv, count, type, comm);
}

void dtensorAllToAll(const void *send, void *recv, int64_t count, int64_t type,
                     int64_t comm) {
  submit(Kind::AllToAll, send, recv, count, type, comm);
}

void dtensorBroadcast(const void *send, void *recv, int64_t count, int64_t type,
                      int64_t comm) {
  submit(Kind::Broadcast, send, recv, count, type, comm);
}

void dtensorSend(const void *send, int64_t count, int64_t type, int64_t peer) {
  submit(Kind::Send, send, nullptr, count, type, peer);
}

void dtensorRecv(void *recv, int64_t count, int64_t type, int64_t peer) {
  submit(Kind::Recv, nullptr, recv, count, type, peer);
}

void dtensorGroupStart() { Endpoint::getCurrent().startGroup(); }

void dtensorGroupEnd() { Endpoint::getCurrent().endGroup(); }

float dtensorTruncateFloatToBFloat16(float value) {
  BFloat16 rounded(value);
  float result = 0;
  std::memcpy(&result, &rounded, sizeof rounded);
  return result;
}

float dtensorTruncateDoubleToBFloat16(double value) {
  return dtensorTruncateFloatToBFloat16(static_cast<float>(value));
}
