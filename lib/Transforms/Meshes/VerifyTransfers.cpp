//===- VerifyTransfers.cpp - Proves freedom from deadlock -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// The devices of a mesh run one program along one path, so they meet in every
// collective. What is left is the order between meshes. A transfer is one event
// for its two meshes, and so are the loops or branches round its two ends. If
// the orders in which the meshes reach their events contain no cycle, then the
// earliest event that is not over can always go on.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Lockstep.h"
#include "dtensor/Analysis/Uniformity.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Loops.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_VERIFYTRANSFERS
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
class OrderChecker {
public:
  explicit OrderChecker(const Channels &channels) : channels(channels) {}

  LogicalResult check(ModuleOp module);

private:
  /// A mesh cannot start `later` until `earlier` is over.
  struct Wait {
    Operation *earlier, *later;
  };

  LogicalResult join(const Channel &channel);
  LogicalResult joinParents(Operation *send, Operation *recv);
  void addWaits(Block &block);
  LogicalResult reportCycle(Operation *stuck);
  Operation *getEvent(Operation *op) { return events.getLeaderValue(op); }

  const Channels &channels;
  llvm::EquivalenceClasses<Operation *> events;
  /// By event, what it waits for, and the events that wait for it.
  llvm::MapVector<Operation *, SmallVector<Wait, 2>> waits;
  DenseMap<Operation *, SmallVector<Operation *, 2>> waiters;
  DenseSet<Operation *> finished;
};
} // namespace

LogicalResult OrderChecker::joinParents(Operation *send, Operation *recv) {
  if (events.isEquivalent(send, recv))
    return success();
  events.unionSets(send, recv);
  Lockstep verdict = checkLockstep(send, recv, channels);
  if (verdict == Lockstep::Proved)
    return success();
  InFlightDiagnostic diagnostic =
      verdict == Lockstep::Refuted
          ? recv->emitOpError("makes a different number of trips from the loop "
                              "that sends to it")
          : recv->emitWarning("cannot prove that this takes the same path as "
                              "the op that sends to it; if it does not, the "
                              "two meshes deadlock");
  diagnostic.attachNote(send->getLoc()) << "the sending side is here";
  return failure(verdict == Lockstep::Refuted);
}

/// Whether `op` was expanded from a global function that this pass checked.
static bool wasProved(Operation *op) {
  return isPerDeviceOp(op) && op->getParentOfType<func::FuncOp>()->hasAttr(
                                  DTensorDialect::kCheckedAttr);
}

LogicalResult OrderChecker::join(const Channel &channel) {
  Operation *send = channel.send, *recv = channel.recv;
  // Each mesh may since have simplified its loops and branches in its own way.
  if (wasProved(send) && wasProved(recv) &&
      !(isa<func::FuncOp>(send->getParentOp()) &&
        isa<func::FuncOp>(recv->getParentOp())))
    return success();
  events.unionSets(send, recv);
  while (true) {
    Region *from = send->getParentRegion(), *to = recv->getParentRegion();
    send = from->getParentOp();
    recv = to->getParentOp();
    for (auto [end, region] :
         {std::pair(channel.send, from), {channel.recv, to}})
      if (Operation *parent = region->getParentOp();
          !region->hasOneBlock() ||
          !(isLoopOrBranch(parent) || isa<func::FuncOp>(parent)))
        return end->emitOpError("must be reached through scf's loops and "
                                "branches alone, but is in this ")
               << parent->getName();
    if (send->getName() != recv->getName() ||
        from->getRegionNumber() != to->getRegionNumber()) {
      InFlightDiagnostic error = channel.recv->emitOpError(
          "is not in the same kinds of loops and branches as its send, so the "
          "two may not run equally often");
      error.attachNote(channel.send->getLoc()) << "the send is here";
      return error;
    }
    if (isa<func::FuncOp>(send))
      return success();
    if (failed(joinParents(send, recv)))
      return failure();
  }
}

void OrderChecker::addWaits(Block &block) {
  Operation *previous = nullptr;
  for (Operation &op : block) {
    if (!events.contains(&op))
      continue;
    SmallVector<Wait, 2> &own = waits[getEvent(&op)];
    if (previous) {
      own.push_back({previous, &op});
      waiters[getEvent(previous)].push_back(getEvent(&op));
    }
    previous = &op;
  }
}

LogicalResult OrderChecker::reportCycle(Operation *stuck) {
  // Every event that is stuck waits for another, so a walk comes round.
  llvm::MapVector<Operation *, Wait> path;
  while (!path.contains(stuck)) {
    Wait wait = *llvm::find_if(waits[stuck], [&](Wait candidate) {
      return !finished.contains(getEvent(candidate.earlier));
    });
    path[stuck] = wait;
    stuck = getEvent(wait.earlier);
  }
  auto cycle = llvm::make_range(path.find(stuck), path.end());
  InFlightDiagnostic error = path[stuck].earlier->emitOpError(
      "deadlocks: it waits for a mesh that in turn waits for this one");
  for (const auto &[event, wait] : llvm::drop_begin(cycle))
    error.attachNote(wait.earlier->getLoc())
        << "that mesh is held up here, before it reaches its partner";
  if (llvm::hasSingleElement(cycle))
    error.attachNote(path[stuck].later->getLoc())
        << "that mesh needs this later op to run alongside it";
  return error;
}

LogicalResult OrderChecker::check(ModuleOp module) {
  for (const auto &[key, channel] : channels)
    if (failed(join(channel)))
      return failure();
  module.walk([&](Block *block) { addWaits(*block); });

  DenseMap<Operation *, size_t> numOpen;
  SmallVector<Operation *> ready;
  for (const auto &[event, own] : waits)
    if ((numOpen[event] = own.size()) == 0)
      ready.push_back(event);
  while (!ready.empty()) {
    Operation *event = ready.pop_back_val();
    finished.insert(event);
    for (Operation *waiter : waiters.lookup(event))
      if (--numOpen[waiter] == 0)
        ready.push_back(waiter);
  }
  for (Operation *event : waits.keys())
    if (!finished.contains(event))
      return reportCycle(event);
  return success();
}

/// Warns of communication in a hand-written per-device function that only some
/// of the devices which it needs may reach.
static void checkUniformControl(func::FuncOp function) {
  Uniformity uniformity(function);
  function.walk([&](Operation *op) {
    auto collective = dyn_cast<CollectiveOpInterface>(op);
    if ((!collective && !isa<SendBlockOp, RecvBlockOp>(op)) || wasProved(op))
      return;
    MeshAttr mesh = getOwnMesh(op);
    DeviceGroups groups = collective ? collective.getDeviceGroups()
                                     : DeviceGroups(mesh, mesh.getAllAxes());
    for (Operation *parent = op->getParentOp(); isLoopOrBranch(parent);
         parent = parent->getParentOp()) {
      if (llvm::all_of(getFlowSources(parent), [&](Value control) {
            return uniformity.isUniform(control, groups);
          }))
        continue;
      op->emitWarning("cannot prove that all the devices of a group reach this "
                      "equally often; if they do not, they deadlock")
              .attachNote(parent->getLoc())
          << "the path through this may differ between them";
      return;
    }
  });
}

namespace {
struct VerifyTransfersPass
    : dtensor::impl::VerifyTransfersBase<VerifyTransfersPass> {
  void runOnOperation() override {

    FailureOr<Channels> channels = findChannels(getOperation());
    if (failed(channels) || failed(findRoutes(*channels)) ||
        failed(OrderChecker(*channels).check(getOperation())))
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      checkUniformControl(function);
    for (const auto &[key, channel] : *channels)
      for (Operation *end : {channel.send, channel.recv})
        if (!isPerDeviceOp(end) && !isa<func::FuncOp>(end->getParentOp()))
          end->getParentOfType<func::FuncOp>()->setAttr(
              DTensorDialect::kCheckedAttr, UnitAttr::get(&getContext()));
    markAllAnalysesPreserved();
  }
};
} // namespace
