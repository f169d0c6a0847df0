//===- Reblock.cpp - Moving block boundaries ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/Reblock.h"

#include "llvm/ADT/STLExtras.h"

#include <map>

using namespace mlir::dtensor;

llvm::SmallVector<Reblock::Round> Reblock::getRounds() const {
  std::map<int64_t, Round> rounds;
  for (int64_t receiver = 0; receiver < numShards; ++receiver) {
    int64_t end = std::min(size, (receiver + 1) * to);
    for (int64_t begin = receiver * to; begin < end;) {
      int64_t sender = begin / from;
      int64_t next = std::min(end, (sender + 1) * from);
      Round &round = rounds[sender - receiver];
      round.distance = sender - receiver;
      round.width = std::max(round.width, next - begin);
      round.pairs.emplace_back(sender, receiver);
      begin = next;
    }
  }
  return llvm::to_vector(llvm::make_second_range(rounds));
}

int64_t Reblock::getElementsSent() const {
  if (from == to || numShards == 1)
    return 0;
  int64_t elements = 0;
  for (const Round &round : getRounds())
    if (round.distance != 0)
      elements += round.width;
  return elements;
}
