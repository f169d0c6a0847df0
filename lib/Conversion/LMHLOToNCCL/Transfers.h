//===- Transfers.h - Point-to-point ops to NCCL calls ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_LMHLOTONCCL_TRANSFERS_H
#define DTENSOR_LIB_CONVERSION_LMHLOTONCCL_TRANSFERS_H

#include "dtensor/Dialect/LMHLO/LMHLO.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::dtensor {

/// The entry of `table` for the rank that runs this; -1 past its end.
Value createRankLookup(OpBuilder &builder, Location loc, SymbolTable &symbols,
                       SmallVector<int64_t> table);

/// Each builds the calls for `op`, and may move the insertion point.
void createTransfer(OpBuilder &builder, SymbolTable &symbols,
                    lmhlo::CollectivePermuteOp op);
void createTransfer(OpBuilder &builder, SymbolTable &symbols, lmhlo::SendOp op);
void createTransfer(OpBuilder &builder, SymbolTable &symbols, lmhlo::RecvOp op);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CONVERSION_LMHLOTONCCL_TRANSFERS_H
