//===- Fuse.cpp - Deciding which ops to fuse ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"
#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Tensors.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_FUSE
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;
using linalg::GenericOp;

/// Makes a contraction write its result in the order that its one user would
/// transpose it to.
static void foldOutputTranspose(RewriterBase &rewriter, GenericOp transpose) {
  auto producer =
      dyn_cast_if_present<GenericOp>(getTransposedContraction(transpose));
  if (!producer)
    return;

  Value input = producer.getResult(0);
  AffineMap toResult = inversePermutation(getCopyMap(transpose));
  auto permutation = llvm::map_to_vector(
      llvm::seq(toResult.getNumResults()), [&](unsigned dim) {
        return static_cast<int64_t>(toResult.getDimPosition(dim));
      });

  rewriter.setInsertionPoint(producer);
  OpOperand *init = producer.getDpsInitOperand(0);
  init->set(
      createTranspose(rewriter, producer.getLoc(), init->get(), permutation));
  SmallVector<AffineMap> maps = producer.getIndexingMapsArray();
  maps.back() = toResult.compose(maps.back());
  producer.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  input.setType(init->get().getType());
  rewriter.replaceOp(transpose, input);
}

namespace {
struct FusePass : dtensor::impl::FuseBase<FusePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(&getContext());
    function.walk([&](BarrierOp op) { rewriter.replaceOp(op, op.getInput()); });
    function.walk([&](GenericOp op) { foldOutputTranspose(rewriter, op); });
    eraseDeadOps(function);

    Fusion fusion(function, llvm::IsaPred<GenericOp>);
    // Users go first, while the ops that they inline still stand.
    for (Operation *root : fusion.getRoots())
      buildFusedKernel(rewriter, cast<GenericOp>(root),
                       [&](OpOperand &use) { return fusion.isInlined(use); });
    eraseDeadOps(function);
  }
};
} // namespace
