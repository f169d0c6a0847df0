//===- TransferPlanner.cpp - Copies between meshes ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/TransferPlanner.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <map>

using namespace mlir::dtensor;
using llvm::SmallVector;

namespace {
/// The part of a source block that a receiver needs.
struct Overlap {
  /// The coordinate of the block along the axes that split the source.
  int64_t block = 0;
  Shape shape, senderOffset, receiverOffset;
};

/// Puts each piece in a round of its shape in which both ends are still free.
class Schedule {
public:
  void add(const Shape &shape, TransferPlan::Piece piece);
  SmallVector<TransferPlan::Round, 1> take() { return std::move(rounds); }

private:
  /// The rounds of one shape, and those of them that each device is in.
  struct Slots {
    SmallVector<size_t> rounds;
    llvm::DenseMap<int64_t, llvm::BitVector> senders, receivers;
  };
  SmallVector<TransferPlan::Round, 1> rounds;
  std::map<Shape, Slots> slots;
};
} // namespace

void Schedule::add(const Shape &shape, TransferPlan::Piece piece) {
  Slots &own = slots[shape];
  llvm::BitVector &sending = own.senders[piece.sender];
  llvm::BitVector &receiving = own.receivers[piece.receiver];
  sending.resize(own.rounds.size() + 1);
  receiving.resize(own.rounds.size() + 1);
  llvm::BitVector busy = sending;
  size_t slot = (busy |= receiving).find_first_unset();
  if (slot == own.rounds.size()) {
    own.rounds.push_back(rounds.size());
    rounds.push_back({shape, {}});
  }
  sending.set(slot);
  receiving.set(slot);
  rounds[own.rounds[slot]].pieces.push_back(std::move(piece));
}

static SmallVector<Overlap, 1> getOverlaps(const TransferProblem &problem,
                                           int64_t receiver) {
  SmallVector<Overlap, 1> overlaps(1);
  for (auto [size, from, to] :
       llvm::zip_equal(problem.shape, problem.from.dims, problem.to.dims)) {
    int64_t held = getBlockSize(size, getNumShards(from));
    int64_t wanted = getBlockSize(size, getNumShards(to));
    int64_t begin = wanted * getCoordinate(to, receiver);
    int64_t end = std::min(size, begin + wanted);
    SmallVector<Overlap, 1> extended;
    for (int64_t at = begin; at < end; at += held - at % held) {
      for (Overlap overlap : overlaps) {
        overlap.block = overlap.block * getNumShards(from) + at / held;
        overlap.shape.push_back(std::min(end - at, held - at % held));
        overlap.senderOffset.push_back(at % held);
        overlap.receiverOffset.push_back(at - begin);
        extended.push_back(std::move(overlap));
      }
    }
    overlaps = std::move(extended);
  }
  return overlaps;
}

static bool holdsItself(const TransferProblem &problem, int64_t receiver,
                        const Overlap &overlap) {
  int64_t twin = problem.twins[receiver];
  return twin >= 0 &&
         getCoordinate(problem.from.getSplitAxes(), twin) == overlap.block;
}

/// The axes along which the devices of a mesh hold copies.
static AxisList getCopyAxes(const AxisList &all, const Sharding &sharding) {
  return subtractAxes(all, sharding.getSplitAxes()).value_or(AxisList());
}

/// Whether every receiver can be served without a sender repeating itself.
static bool isDirect(const TransferProblem &problem) {
  if (problem.from.getLocalShape(problem.shape) ==
          problem.to.getLocalShape(problem.shape) &&
      getNumShards(getCopyAxes(problem.targetAxes, problem.to)) <=
          getNumShards(getCopyAxes(problem.sourceAxes, problem.from)))
    return true;
  return llvm::all_of(
      llvm::seq<int64_t>(problem.twins.size()), [&](int64_t receiver) {
        return llvm::all_of(getOverlaps(problem, receiver),
                            [&](const Overlap &overlap) {
                              return holdsItself(problem, receiver, overlap);
                            });
      });
}

TransferPlan mlir::dtensor::planTransfer(const TransferProblem &problem) {
  TransferPlan plan;
  if (!isDirect(problem))
    plan.broadcastAxes = getCopyAxes(problem.targetAxes, problem.to);

  // Local copies go first, so that they count when the others pick a sender.
  Schedule schedule;
  SmallVector<int64_t> load(getNumShards(problem.sourceAxes));
  auto assign = [&](int64_t sender, int64_t receiver, const Overlap &overlap) {
    load[sender] += llvm::product_of(overlap.shape);
    schedule.add(overlap.shape, {sender, receiver, overlap.senderOffset,
                                 overlap.receiverOffset});
  };
  SmallVector<std::pair<int64_t, Overlap>, 0> remote;
  for (int64_t receiver : llvm::seq<int64_t>(problem.twins.size())) {
    if (getCoordinate(plan.broadcastAxes, receiver) != 0)
      continue;
    for (Overlap &overlap : getOverlaps(problem, receiver)) {
      if (holdsItself(problem, receiver, overlap))
        assign(problem.twins[receiver], receiver, overlap);
      else
        remote.emplace_back(receiver, std::move(overlap));
    }
  }

  AxisList split = problem.from.getSplitAxes();
  SmallVector<SmallVector<int64_t, 1>> holders(getNumShards(split));
  for (int64_t position : llvm::seq<int64_t>(load.size()))
    holders[getCoordinate(split, position)].push_back(position);
  auto hasSentLess = [&](int64_t lhs, int64_t rhs) {
    return load[lhs] < load[rhs];
  };
  for (const auto &[receiver, overlap] : remote)
    assign(*llvm::min_element(holders[overlap.block], hasSentLess), receiver,
           overlap);
  plan.rounds = schedule.take();
  return plan;
}
