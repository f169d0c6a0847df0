//===- DTensorOps.h - Ops of the dtensor dialect --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_DTENSOROPS_H
#define DTENSOR_DIALECT_DTENSOR_DTENSOROPS_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"
#include "dtensor/Dialect/DTensor/DeviceGroups.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::dtensor {

/// A sender and its receiver.
using Transfer = std::pair<int64_t, int64_t>;

/// Convert between the attributes of ops and plain data.
AxisList resolveAxes(MeshAttr mesh, ArrayAttr axes);
ArrayAttr getAxesAttr(MeshAttr mesh, ArrayRef<Axis> axes);
ArrayAttr getSplitAttr(MeshAttr mesh, const Sharding &split);

/// The same for a table of pairs, in which one row may stand for a run of them.
SmallVector<Transfer> resolveTransfers(ArrayAttr pairs);
ArrayAttr getTransfersAttr(MLIRContext *context, ArrayRef<Transfer> transfers);

/// The bytes that one element of `type` takes in memory and on the wire.
int64_t getElementBytes(Type type);

/// The bytes of a tensor. A dynamic dim counts as 1.
double getTensorBytes(Type type);

/// Checks that a value of `type` can be sent to another mesh.
LogicalResult verifyTransferable(function_ref<InFlightDiagnostic()> emitError,
                                 Type type);

} // namespace mlir::dtensor

#include "dtensor/Dialect/DTensor/CollectiveOpInterface.h.inc"
#include "dtensor/Dialect/DTensor/TransferOpInterface.h.inc"

#define GET_OP_CLASSES
#include "dtensor/Dialect/DTensor/DTensorOps.h.inc"

#endif // DTENSOR_DIALECT_DTENSOR_DTENSOROPS_H
