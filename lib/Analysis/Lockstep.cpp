//===- Lockstep.cpp - Control flow that meshes share ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A proof by bisimulation: a pair of values is taken to be equal while the
// pairs that it is computed from are checked, which is an induction over the
// trips of a loop.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Lockstep.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Loops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/OperationSupport.h"

using namespace mlir;
using namespace mlir::dtensor;

static Operation *getOwner(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

namespace {
class Prover {
public:
  explicit Prover(const Channels &channels) : channels(channels) {}

  bool proveSamePath(Operation *lhs, Operation *rhs);

private:
  Value getOrigin(Value value) const;
  bool assume(ValueRange lhs, ValueRange rhs);
  bool assumeSamePath(Operation *lhs, Operation *rhs);
  bool unfold(Value lhs, Value rhs);

  const Channels &channels;
  /// The pairs assumed equal, in the order in which they are checked.
  SetVector<std::pair<Value, Value>> pairs;
};
} // namespace

/// Looks through the ops that only move a value.
Value Prover::getOrigin(Value value) const {
  // Receives that wait for each other have no origin.
  for (size_t hops = 0; hops <= channels.size();) {
    Operation *op = value.getDefiningOp();
    if (isa_and_present<LayoutOp, RelayoutOp>(op)) {
      value = op->getOperand(0);
    } else if (auto recv = dyn_cast_if_present<RecvOp>(op)) {
      value = channels.lookup(recv.getKeyAttr()).send.getPayload();
      ++hops;
    } else {
      break;
    }
  }
  return value;
}

bool Prover::assume(ValueRange lhs, ValueRange rhs) {
  for (auto [left, right] : llvm::zip(lhs, rhs))
    pairs.insert({getOrigin(left), getOrigin(right)});
  return lhs.size() == rhs.size();
}

bool Prover::assumeSamePath(Operation *lhs, Operation *rhs) {
  return lhs->getName() == rhs->getName() &&
         lhs->getPropertiesAsAttribute() == rhs->getPropertiesAsAttribute() &&
         assume(getFlowSources(lhs), getFlowSources(rhs));
}

/// Assumes what makes two different values equal, if anything does.
bool Prover::unfold(Value lhs, Value rhs) {
  Operation *left = getOwner(lhs), *right = getOwner(rhs);
  auto result = dyn_cast<OpResult>(lhs), other = dyn_cast<OpResult>(rhs);
  if (lhs.getType() != rhs.getType() || !result != !other)
    return false;
  if (isLoopOrBranch(left))
    return assumeSamePath(left, right) &&
           (result || lhs.getParentRegion()->getRegionNumber() ==
                          rhs.getParentRegion()->getRegionNumber()) &&
           assume(getFlowSources(left, lhs), getFlowSources(right, rhs));
  if (!result || result.getResultNumber() != other.getResultNumber() ||
      !isMemoryEffectFree(left) || isPerDeviceOp(left))
    return false;

  IRMapping inner;
  auto check = [&](Value a, Value b) {
    return success(inner.contains(a) ? inner.lookup(a) == b : assume(a, b));
  };
  auto mark = [&](Value a, Value b) { inner.map(a, b); };
  return OperationEquivalence::isEquivalentTo(
      left, right, check, mark, OperationEquivalence::IgnoreLocations);
}

bool Prover::proveSamePath(Operation *lhs, Operation *rhs) {
  if (!assumeSamePath(lhs, rhs))
    return false;
  for (size_t next = 0; next < pairs.size(); ++next)
    if (auto [left, right] = pairs[next]; left != right && !unfold(left, right))
      return false;
  return true;
}

Lockstep dtensor::checkLockstep(Operation *lhs, Operation *rhs,
                                const Channels &channels) {
  auto left = dyn_cast<scf::ForOp>(lhs), right = dyn_cast<scf::ForOp>(rhs);
  if (left && right) {
    std::optional<APInt> trips = left.getStaticTripCount();
    std::optional<APInt> otherTrips = right.getStaticTripCount();
    if (trips && otherTrips)
      return APInt::isSameValue(*trips, *otherTrips) ? Lockstep::Proved
                                                     : Lockstep::Refuted;
  }
  return Prover(channels).proveSamePath(lhs, rhs) ? Lockstep::Proved
                                                  : Lockstep::Unknown;
}
