//===- SinkWaits.cpp - Overlap communication with compute -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/NCCL/NCCL.h"
#include "dtensor/Utils/Buffers.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SINKWAITS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// The first op after `wait` that may touch one of its buffers, or else the
/// last op of its block.
static Operation *findDeadline(nccl::WaitOp wait) {
  Block *block = wait->getBlock();
  Operation *deadline = &block->back();
  for (Value buffer : wait.getBuffers()) {
    // Only for these are all the aliases known.
    Value root = getRootBuffer(buffer);
    if (!isa_and_present<memref::AllocOp, memref::GetGlobalOp>(
            root.getDefiningOp()) &&
        !(isa<BlockArgument>(root) &&
          isa<func::FuncOp>(root.getParentBlock()->getParentOp())))
      return wait;
    for (OpOperand *use : getAliasUses(root)) {
      Operation *user = block->findAncestorOpInBlock(*use->getOwner());
      if (user && !isa<nccl::WaitOp, ViewLikeOpInterface>(user) &&
          wait->isBeforeInBlock(user) && user->isBeforeInBlock(deadline))
        deadline = user;
    }
  }
  return deadline;
}

namespace {
struct SinkWaitsPass : dtensor::impl::SinkWaitsBase<SinkWaitsPass> {
  void runOnOperation() override {
    // Moving an op has its block renumbered, so all the moves come last.
    SmallVector<std::pair<Operation *, Operation *>> moves;
    getOperation().walk([&](nccl::WaitOp wait) {
      moves.emplace_back(wait, findDeadline(wait));
    });
    for (auto [wait, deadline] : moves)
      if (wait != deadline)
        wait->moveBefore(deadline);
  }
};
} // namespace
