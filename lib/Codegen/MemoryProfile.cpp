//===- MemoryProfile.cpp - What a device holds, and when ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/MemoryProfile.h"
#include "dtensor/Utils/Buffers.h"

#include <map>

using namespace mlir;
using namespace mlir::dtensor;

static constexpr size_t kNumLargest = 8;

Timeline::Timeline(Operation *root) {
  int64_t time = 0;
  root->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op].first = time++;
    spans[op].second = time;
  });
}

std::pair<Operation *, Operation *> Timeline::getAccessors(Value buffer) const {
  SmallVector<Operation *> ops;
  for (OpOperand *use : getAliasUses(buffer))
    if (!isa<ViewLikeOpInterface>(use->getOwner()))
      ops.push_back(
          buffer.getParentBlock()->findAncestorOpInBlock(*use->getOwner()));
  if (ops.empty())
    ops.push_back(buffer.getDefiningOp());
  auto [first, last] = std::minmax_element(
      ops.begin(), ops.end(), [&](Operation *lhs, Operation *rhs) {
        return getBegin(lhs) < getBegin(rhs);
      });
  return {*first, *last};
}

MemoryProfile::MemoryProfile(func::FuncOp function) {
  std::multimap<int64_t, Buffer, std::greater<>> atPeak;
  auto addToPeak = [&](Value buffer, Location loc) {
    int64_t bytes = getNumBytes(buffer);
    atPeak.emplace(bytes, Buffer{loc, getBufferType(buffer), bytes,
                                 isa<BlockArgument>(buffer)});
  };
  for (Value argument : function.getArguments().drop_back()) {
    boundaryBytes += getNumBytes(argument);
    addToPeak(argument, argument.getLoc());
  }
  Value arena = function.getArguments().back();
  peakBytes = boundaryBytes + getNumBytes(arena);

  struct Use {
    Value buffer;
    Operation *first;
    int64_t end;
  };
  Timeline timeline(function);
  std::multimap<int64_t, Use> uses;
  for (Operation *view : arena.getUsers()) {
    auto [first, last] = timeline.getAccessors(view->getResult(0));
    uses.emplace(timeline.getBegin(first),
                 Use{view->getResult(0), first, timeline.getEnd(last)});
  }

  std::multimap<int64_t, int64_t> releases;
  int64_t bytes = boundaryBytes, most = -1, peakTime = 0;
  for (const auto &[time, use] : uses) {
    for (; !releases.empty() && releases.begin()->first <= time;
         releases.erase(releases.begin()))
      bytes -= releases.begin()->second;
    bytes += releases.emplace(use.end, getNumBytes(use.buffer))->second;
    samples.push_back({use.first->getLoc(), bytes});
    if (bytes > most)
      std::tie(most, peakTime) = std::pair(bytes, time);
  }

  for (const auto &[time, use] : uses)
    if (time <= peakTime && peakTime < use.end)
      addToPeak(use.buffer, use.first->getLoc());
  for (auto [index, entry] : llvm::zip(llvm::seq(kNumLargest), atPeak))
    largest.push_back(entry.second);
}
