//===- UndoMergeConst.cpp - One constant a mesh ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "MeshFunctions.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Loops.h"

#include <map>

namespace mlir::dtensor {
#define GEN_PASS_DEF_UNDOMERGECONSTACROSSMESH
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
class Unmerger {
public:
  explicit Unmerger(const MeshAssignment &assignment)
      : assignment(assignment) {}

  void run();

private:
  std::optional<unsigned> getOnlyReader(OpOperand &use) const;
  void unmerge(Operation *op);

  const MeshAssignment &assignment;
  /// The mesh of each copy, and of the ops in its regions.
  DenseMap<Operation *, unsigned> copies;
};
} // namespace

std::optional<unsigned> Unmerger::getOnlyReader(OpOperand &use) const {
  if (auto copy = copies.find(use.getOwner()); copy != copies.end())
    return copy->second;
  MeshAssignment::MeshSet readers = assignment.getMeshes(use);
  if (readers.count() != 1)
    return std::nullopt;
  return readers.find_first();
}

/// The original stays only for users that themselves run on several meshes,
/// such as a loop that it bounds.
void Unmerger::unmerge(Operation *op) {
  std::map<unsigned, SmallVector<OpOperand *>> usesByMesh;
  for (OpOperand &use : op->getUses())
    if (std::optional<unsigned> mesh = getOnlyReader(use))
      usesByMesh[*mesh].push_back(&use);

  OpBuilder builder(op);
  for (const auto &entry : usesByMesh) {
    Operation *copy = builder.clone(*op);
    copy->walk([&](Operation *nested) { copies[nested] = entry.first; });
    for (OpOperand *use : entry.second)
      use->set(copy->getResult(cast<OpResult>(use->get()).getResultNumber()));
  }
  if (op->use_empty())
    op->erase();
}

/// Users come first, so that a constant is copied for each copy of a fill.
void Unmerger::run() {
  DenseSet<Operation *> derived;
  auto isDerived = [&](Value value) {
    return derived.contains(value.getDefiningOp());
  };
  SmallVector<Operation *> shared;
  for (Operation *op : assignment.getOps()) {
    if (op->getNumResults() == 0 || isLoopOrBranch(op) ||
        !llvm::all_of(op->getOperands(), isDerived))
      continue;
    derived.insert(op);
    if (assignment.getMeshes(op).count() > 1)
      shared.push_back(op);
  }
  for (Operation *op : llvm::reverse(shared))
    unmerge(op);
}

namespace {
struct UndoMergeConstPass
    : dtensor::impl::UndoMergeConstAcrossMeshBase<UndoMergeConstPass> {
  void runOnOperation() override {
    auto unmerge = [](func::FuncOp, const MeshAssignment &assignment) {
      Unmerger(assignment).run();
      return success();
    };
    FailureOr<bool> changed = forEachSpanningFunction(
        getOperation(), MeshAssignment::DeadOps::Keep, unmerge);
    if (failed(changed))
      signalPassFailure();
    else if (!*changed)
      markAllAnalysesPreserved();
  }
};
} // namespace
