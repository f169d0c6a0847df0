//===- IndexingOps.cpp - Data-dependent indexing --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Checks that `list` has `count` distinct entries below `bound`, and marks
/// them in `seen`. Any number of entries may be -1 if `allowNone`.
static LogicalResult verifyDimList(Operation *op, StringRef name,
                                   ArrayRef<int64_t> list, int64_t count,
                                   llvm::SmallBitVector &seen, bool allowNone) {
  if (static_cast<int64_t>(list.size()) != count)
    return op->emitOpError()
           << name << " needs " << count << " entries, but has " << list.size();
  for (int64_t dim : list) {
    if (dim == -1 && allowNone)
      continue;
    if (dim < 0 || dim >= static_cast<int64_t>(seen.size()) || seen.test(dim))
      return op->emitOpError() << "entry " << dim << " of " << name
                               << " is out of range or repeated";
    seen.set(dim);
  }
  return success();
}

/// `slices` is the result of a gather, or the updates of a scatter.
template <typename OpT>
static LogicalResult verifyIndexing(OpT op, RankedTensorType slices) {
  RankedTensorType table = op.getTable().getType();
  RankedTensorType indices = op.getIndices().getType();
  if (indices.getRank() == 0)
    return op.emitOpError("indices need a last dim that holds the starts");

  llvm::SmallBitVector walksTable(slices.getRank()),
      walksIndices(slices.getRank()), indexed(table.getRank());
  if (failed(verifyDimList(op, "table_dims", op.getTableDims(), table.getRank(),
                           walksTable, /*allowNone=*/true)) ||
      failed(verifyDimList(op, "index_dims", op.getIndexDims(),
                           indices.getRank() - 1, walksIndices,
                           /*allowNone=*/false)) ||
      failed(verifyDimList(op, "indexed_dims", op.getIndexedDims(),
                           indices.getShape().back(), indexed,
                           /*allowNone=*/false)))
    return failure();
  if (!(walksTable | walksIndices).all())
    return op.emitOpError() << "every dim of " << slices
                            << " must walk the table or the indices";

  for (auto [dim, walker] : llvm::enumerate(op.getIndexDims()))
    if (indices.getDimSize(dim) != slices.getDimSize(walker))
      return op.emitOpError() << "dim " << dim << " of the indices and dim "
                              << walker << " of " << slices << " differ";
  for (auto [dim, walker] : llvm::enumerate(op.getTableDims())) {
    int64_t size = walker < 0 ? 1 : slices.getDimSize(walker);
    if (size > table.getDimSize(dim) && slices.getNumElements() != 0)
      return op.emitOpError() << "a slice of " << size << " does not fit dim "
                              << dim << " of " << table;
    if (walker >= 0 && walksIndices.test(walker) &&
        (indexed.test(dim) || size != table.getDimSize(dim)))
      return op.emitOpError() << "batch dim " << dim << " of the table must be "
                              << "walked whole, and not be indexed";
  }
  return success();
}

static LogicalResult verifyBody(Operation *op, TypeRange arguments,
                                Type result) {
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (body.getArgumentTypes() != arguments || !yield ||
      yield.getValue().getType() != result)
    return op->emitOpError()
           << "region must take (" << arguments << ") and yield " << result;
  return success();
}

LogicalResult GatherOp::verify() { return verifyIndexing(*this, getType()); }

LogicalResult ScatterOp::verify() {
  if (failed(verifyIndexing(*this, getUpdates().getType())))
    return failure();
  Type element = getType().getElementType();
  return verifyBody(*this, {element, element}, element);
}

LogicalResult ScanOp::verify() {
  if (getDimension() >= getRank(getType()))
    return emitOpError() << "dim " << getDimensionAttr().getInt()
                         << " is out of range";
  Type element = getType().getElementType();
  return verifyBody(*this, {element, element}, element);
}

LogicalResult SortOp::verify() {
  if (getDimension() >= getRank(getInputs().front().getType()))
    return emitOpError() << "dim " << getDimensionAttr().getInt()
                         << " is out of range";
  if (getNumResults() != getNumOperands() ||
      getRank(getType(0)) != getRank(getOperand(0).getType()))
    return emitOpError("needs a result of the same rank for each operand");
  for (auto [input, result] :
       llvm::zip_equal(getOperandTypes(), getResultTypes())) {
    SmallVector<int64_t> shape(cast<ShapedType>(input).getShape());
    shape[getDimension()] = std::min(shape[getDimension()], getLimit());
    if (result != cast<ShapedType>(input).clone(shape))
      return emitOpError() << result << " is not the start of " << input
                           << " along dim " << getDimension();
  }
  SmallVector<Type> arguments;
  for (Type type : getOperandTypes())
    arguments.append(2, getElementTypeOrSelf(type));
  return verifyBody(*this, arguments, IntegerType::get(getContext(), 1));
}
