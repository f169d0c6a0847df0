//===- MeshPropagation.cpp - Give every op a mesh -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "MeshFunctions.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_MESHPROPAGATION
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static LogicalResult annotate(func::FuncOp function,
                              const MeshAssignment &assignment) {
  for (Operation *op : assignment.getOps()) {
    if (op->hasTrait<OpTrait::IsTerminator>() || getOwnMesh(op))
      continue;
    SmallVector<Attribute> meshes;
    for (unsigned index : assignment.getMeshes(op).set_bits())
      meshes.push_back(assignment.getMeshes()[index]);
    if (meshes.size() == 1)
      op->setAttr(DTensorDialect::kMeshAttr, meshes.front());
    else
      op->setAttr(DTensorDialect::kMeshesAttr,
                  ArrayAttr::get(function.getContext(), meshes));
  }
  return success();
}

namespace {
struct MeshPropagationPass
    : dtensor::impl::MeshPropagationBase<MeshPropagationPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (NamedMeshes meshes = getNamedMeshes(function); meshes.size() == 1)
        function->setAttr(DTensorDialect::kMeshAttr, meshes.front().first);
    FailureOr<bool> changed = forEachSpanningFunction(
        getOperation(), MeshAssignment::DeadOps::Keep, annotate);
    if (failed(changed))
      signalPassFailure();
    else if (!*changed)
      markAllAnalysesPreserved();
  }
};
} // namespace
