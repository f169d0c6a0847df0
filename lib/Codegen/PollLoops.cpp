//===- PollLoops.cpp - Lets the runtime stop a long loop ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_POLLLOOPS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
struct PollLoopsPass : dtensor::impl::PollLoopsBase<PollLoopsPass> {
  void runOnOperation() override {
    SetVector<Block *> bodies;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto loop = dyn_cast<scf::WhileOp>(op))
        bodies.insert(loop.getBeforeBody());
      if (!isa<linalg::LinalgOp>(op))
        return WalkResult::advance();
      if (auto loop = op->getParentOfType<scf::ForOp>())
        bodies.insert(loop.getBody());
      return WalkResult::skip();
    });

    SymbolTable symbols(getOperation());
    for (Block *body : bodies) {
      auto builder = OpBuilder::atBlockBegin(body);
      createRuntimeCall(builder, body->getParentOp()->getLoc(), symbols,
                        "dtensorPoll", {});
    }
  }
};
} // namespace
