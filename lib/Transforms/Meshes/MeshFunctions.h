//===- MeshFunctions.h - What the mesh passes share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_MESHES_MESHFUNCTIONS_H
#define DTENSOR_LIB_TRANSFORMS_MESHES_MESHFUNCTIONS_H

#include "dtensor/Analysis/MeshAssignment.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::dtensor {

/// Calls `action` on each global function of `module` that names several
/// meshes. The action may erase the function. Returns whether there was one.
FailureOr<bool> forEachSpanningFunction(
    ModuleOp module, MeshAssignment::DeadOps deadOps,
    function_ref<LogicalResult(func::FuncOp, const MeshAssignment &)> action);

/// Makes up keys that no transfer of a module has.
class KeyMaker {
public:
  explicit KeyMaker(ModuleOp module);
  StringAttr make(func::FuncOp function);

private:
  DenseSet<StringAttr> taken;
  int64_t count = 0;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_MESHES_MESHFUNCTIONS_H
