//===- NCCL.h - One op for each NCCL call ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_NCCL_NCCL_H
#define DTENSOR_DIALECT_NCCL_NCCL_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dtensor/Dialect/NCCL/NCCLDialect.h.inc"
#include "dtensor/Dialect/NCCL/NCCLEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dtensor/Dialect/NCCL/NCCLTypes.h.inc"

namespace mlir::nccl {
/// Whether the elements of a buffer of static shape lie side by side, in order.
bool isContiguous(MemRefType type);
} // namespace mlir::nccl

#define GET_OP_CLASSES
#include "dtensor/Dialect/NCCL/NCCLOps.h.inc"

#endif // DTENSOR_DIALECT_NCCL_NCCL_H
