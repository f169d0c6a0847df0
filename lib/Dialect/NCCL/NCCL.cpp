//===- NCCL.cpp - One op for each NCCL call -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/NCCL/NCCL.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/Versions.h"

#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;
using namespace mlir::nccl;

#include "dtensor/Dialect/NCCL/NCCLDialect.cpp.inc"
#include "dtensor/Dialect/NCCL/NCCLEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dtensor/Dialect/NCCL/NCCLTypes.cpp.inc"

bool nccl::isContiguous(MemRefType type) {
  return type.getLayout().isIdentity() ||
         memref::isStaticShapeAndContiguousRowMajor(type);
}

/// Checks that `buffer` holds `blocks` times `count` values of `type`.
static LogicalResult verifyRoom(Operation *op, Value buffer, uint64_t count,
                                DataType type, uint64_t blocks = 1) {
  // In the order of `ncclDataType_t`.
  static constexpr uint64_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
  auto memref = cast<MemRefType>(buffer.getType());
  uint64_t needed = llvm::SaturatingMultiply(
      count, blocks * sizes[llvm::to_underlying(type)]);
  if (static_cast<double>(needed) <= dtensor::getTensorBytes(memref))
    return success();
  return op->emitOpError() << "needs " << needed << " bytes, which " << memref
                           << " does not have";
}

template <typename OpT>
static LogicalResult verifyCollective(OpT op, SymbolTableCollection &symbols) {
  auto comm = symbols.lookupNearestSymbolFrom<CommOp>(op, op.getCommAttr());
  if (!comm)
    return op.emitOpError() << op.getCommAttr() << " is not an nccl.comm";
  ShapedType table = comm.getGroups().getType();
  uint64_t members = table.getNumElements() == 0 ? 1 : table.getShape().back();
  bool sendsBlocks = llvm::is_one_of<OpT, ReduceScatterOp, AllToAllOp>::value;
  bool receivesBlocks = llvm::is_one_of<OpT, AllGatherOp, AllToAllOp>::value;
  return failure(
      failed(verifyRoom(op, op.getSend(), op.getCount(), op.getDatatype(),
                        sendsBlocks ? members : 1)) ||
      failed(verifyRoom(op, op.getRecv(), op.getCount(), op.getDatatype(),
                        receivesBlocks ? members : 1)));
}

#define GET_OP_CLASSES
#include "dtensor/Dialect/NCCL/NCCLOps.cpp.inc"

void NCCLDialect::initialize() {
  addInterfaces<dtensor::VersionedBytecode<1>>();
  addTypes<EventType>();
  addOperations<
#define GET_OP_LIST
#include "dtensor/Dialect/NCCL/NCCLOps.cpp.inc"
      >();
}

LogicalResult CommOp::verify() {
  if (getGroups().getType().getRank() != 2)
    return emitOpError("groups must have rank 2");
  std::set<int64_t> seen;
  for (int64_t rank : getGroups().getValues<int64_t>())
    if (rank != -1 && (rank < 0 || !seen.insert(rank).second))
      return emitOpError() << "rank " << rank << " is negative or repeated";
  return success();
}
