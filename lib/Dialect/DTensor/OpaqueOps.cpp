//===- OpaqueOps.cpp - Ops that are kernels of their own ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::dtensor;

//===----------------------------------------------------------------------===//
// OpaqueOp
//===----------------------------------------------------------------------===//

TupleType OpaqueOp::getResultTuple() {
  ArrayRef<Type> results = getOpType().getResults();
  return results.size() == 1 ? dyn_cast<TupleType>(results.front()) : nullptr;
}

ArrayRef<Type> OpaqueOp::getOriginalResults() {
  TupleType tuple = getResultTuple();
  return tuple ? tuple.getTypes() : getOpType().getResults();
}

void OpaqueOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getEffect())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

/// Whether `originals` are the elements of `tensors`, but for tokens and signs.
static bool haveElements(TypeRange tensors, ArrayRef<Type> originals) {
  auto agree = [](Type tensor, Type original) {
    Type element = getElementTypeOrSelf(tensor);
    return original.isUnsignedInteger()
               ? element.isInteger(original.getIntOrFloatBitWidth())
               : element == original;
  };
  return llvm::equal(
      tensors,
      llvm::make_filter_range(originals, std::not_fn(llvm::IsaPred<NoneType>)),
      agree);
}

static LogicalResult verifyRule(OpaqueOp op, ArrayRef<Type> types) {
  ArrayRef<int64_t> sizes = op.getFactors().value_or(ArrayRef<int64_t>());
  auto isFactor = [&](uint64_t factor) { return factor < sizes.size(); };
  for (auto list :
       {op.getSummed(), op.getWhole(), op.getBatch(), op.getTriangular()})
    if (list && !llvm::all_of(*list, isFactor))
      return op.emitOpError("lists a factor that it does not have");
  if (op.getFactors().has_value() != op.getDims().has_value())
    return op.emitOpError("needs both 'factors' and 'dims', or neither");
  if (!op.getDims())
    return success();
  if (op.getDevice())
    return op.emitOpError("cannot have a rule, as one device runs it");
  if (llvm::any_of(sizes, [](int64_t size) { return size < 0; }))
    return op.emitOpError("has a factor of negative size");
  if (op.getDims()->size() != types.size())
    return op.emitOpError("needs 'dims' for each operand and result");

  for (auto [type, dims] :
       llvm::zip_equal(types, op.getDims()->getAsRange<ArrayAttr>())) {
    llvm::SmallBitVector seen(sizes.size());
    auto fits = [&](int64_t size, Attribute dim) {
      ArrayRef<int64_t> factors = cast<DenseI64ArrayAttr>(dim);
      uint64_t product = 1;
      for (int64_t factor : factors) {
        if (!isFactor(factor) || seen[factor])
          return false;
        seen.set(factor);
        product = llvm::SaturatingMultiply<uint64_t>(product, sizes[factor]);
      }
      return factors.empty() || product == static_cast<uint64_t>(size);
    };
    if (!llvm::equal(cast<ShapedType>(type).getShape(), dims, fits))
      return op.emitOpError("has factors that do not make up the dims of ")
             << type << ": " << dims;
  }
  return success();
}

static std::optional<ArrayRef<int64_t>> getList(Operation *op, StringRef name) {
  auto list = op->getAttrOfType<DenseI64ArrayAttr>(name);
  return list ? std::optional(list.asArrayRef()) : std::nullopt;
}

std::optional<ArrayRef<int64_t>> OpaqueOp::getBatch() {
  return getList(*this, DTensorDialect::kBatchAttr);
}

std::optional<ArrayRef<int64_t>> OpaqueOp::getTriangular() {
  return getList(*this, DTensorDialect::kTriangularAttr);
}

std::optional<double> OpaqueOp::getAttentionFlops() {
  auto flops =
      (*this)->getAttrOfType<FloatAttr>(DTensorDialect::kAttentionFlopsAttr);
  return flops ? std::optional(flops.getValueAsDouble()) : std::nullopt;
}

void OpaqueOp::setAttentionFlops(double flops) {
  (*this)->setDiscardableAttr(DTensorDialect::kAttentionFlopsAttr,
                              Builder(*this).getF64FloatAttr(flops));
}

LogicalResult OpaqueOp::verify() {
  if (!getOpName().contains('.'))
    return emitOpError("needs an 'op_name' that starts with its dialect");
  ArrayRef<Type> inputs = getOpType().getInputs();
  if (!haveElements(getOperandTypes(), inputs) ||
      !haveElements(getResultTypes(), getOriginalResults()))
    return emitOpError("has other element types than its 'op_type', ")
           << getOpType();
  if (!getEffect() &&
      llvm::any_of(llvm::concat<const Type>(inputs, getOriginalResults()),
                   llvm::IsaPred<NoneType>))
    return emitOpError("has a token, so it needs 'effect'");

  SmallVector<Type> types(getOperandTypes());
  llvm::append_range(types, getResultTypes());
  if (getLayouts() && getLayouts()->size() != types.size())
    return emitOpError("needs 'layouts' for each operand and result");
  return verifyRule(*this, types);
}

//===----------------------------------------------------------------------===//
// RaggedDotOp
//===----------------------------------------------------------------------===//

LogicalResult RaggedDotOp::verify() {
  RankedTensorType lhs = getLhs().getType(), sizes = getSizes().getType();
  RankedTensorType rows = getType(), groups = getRhs().getType();
  if (contractsRows())
    std::swap(rows, groups);
  if (lhs.getRank() != 2 || sizes.getRank() != 1 || rows.getRank() != 2 ||
      rows.getDimSize(0) != lhs.getDimSize(0) ||
      groups.getShape() != ArrayRef<int64_t>{sizes.getDimSize(0),
                                             lhs.getDimSize(1),
                                             rows.getDimSize(1)})
    return emitOpError("needs the shapes ([m, k], [g, k, n], [g]) -> [m, n] or "
                       "([m, k], [m, n], [g]) -> [g, k, n]");
  if (lhs.getNumElements() == 0 || groups.getNumElements() == 0)
    return emitOpError("cannot have an empty dim");

  Type from = lhs.getElementType(), to = getType().getElementType();
  if (from != to &&
      (from.isInteger() != to.isInteger() ||
       from.getIntOrFloatBitWidth() >= to.getIntOrFloatBitWidth()))
    return emitOpError("cannot widen ") << from << " to " << to;
  return success();
}
