//===- NCCL.cpp - One op for each NCCL call -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/NCCL/NCCL.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::nccl;

#include "dtensor/Dialect/NCCL/NCCLDialect.cpp.inc"
#include "dtensor/Dialect/NCCL/NCCLEnums.cpp.inc"

static LogicalResult verifyComm(Operation *op, FlatSymbolRefAttr comm,
                                SymbolTableCollection &symbols) {
  if (symbols.lookupNearestSymbolFrom<CommOp>(op, comm))
    return success();
  return op->emitOpError() << comm << " is not an nccl.comm";
}

#define GET_OP_CLASSES
#include "dtensor/Dialect/NCCL/NCCLOps.cpp.inc"

void NCCLDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dtensor/Dialect/NCCL/NCCLOps.cpp.inc"
      >();
}

LogicalResult CommOp::verify() {
  if (getGroups().getType().getRank() != 2)
    return emitOpError("groups must have rank 2");
  return success();
}
