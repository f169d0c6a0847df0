//===- MeshFunctions.cpp - What the mesh passes share ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "MeshFunctions.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"

using namespace mlir;
using namespace mlir::dtensor;

FailureOr<bool> dtensor::forEachSpanningFunction(
    ModuleOp module, MeshAssignment::DeadOps deadOps,
    function_ref<LogicalResult(func::FuncOp, const MeshAssignment &)> action) {
  bool found = false;
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    NamedMeshes meshes = getNamedMeshes(function);
    if (meshes.size() < 2 || function.isExternal() || isPerDevice(function))
      continue;
    if (failed(verifyNotEmpty(meshes)) || failed(verifyOneBlock(function)))
      return failure();
    FailureOr<MeshAssignment> assignment =
        MeshAssignment::compute(function, deadOps);
    if (failed(assignment) || failed(action(function, *assignment)))
      return failure();
    found = true;
  }
  return found;
}

KeyMaker::KeyMaker(ModuleOp module) {
  module.walk([&](TransferOpInterface op) { taken.insert(op.getKeyAttr()); });
}

StringAttr KeyMaker::make(func::FuncOp function) {
  while (true) {
    auto key = StringAttr::get(function.getContext(),
                               function.getName() + "." + Twine(count++));
    if (taken.insert(key).second)
      return key;
  }
}
