//===- Buffers.cpp - Building and inspecting buffer code ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Buffers.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Indices.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::dtensor;

static MemRefType getContiguousType(Value like) {
  auto type = cast<ShapedType>(like.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

Value dtensor::createBufferLike(OpBuilder &builder, Location loc, Value like) {
  return memref::AllocOp::create(builder, loc, getContiguousType(like));
}

Value dtensor::createToBuffer(OpBuilder &builder, Location loc, Value tensor) {
  return bufferization::ToBufferOp::create(
      builder, loc, getContiguousType(tensor), tensor, /*read_only=*/true);
}

Value dtensor::createToTensor(OpBuilder &builder, Location loc, Value buffer) {
  return bufferization::ToTensorOp::create(
      builder, loc, memref::getTensorTypeFromMemRefType(buffer.getType()),
      buffer, /*restrict=*/true, /*writable=*/true);
}

void dtensor::createMappedCopy(
    OpBuilder &builder, Location loc, Value source, AffineMap sourceMap,
    Value target, AffineMap targetMap,
    function_ref<Value(OpBuilder &, Value)> convert) {
  SmallVector<utils::IteratorType> iterators(sourceMap.getNumDims(),
                                             utils::IteratorType::parallel);
  linalg::GenericOp::create(
      builder, loc, source, target, {sourceMap, targetMap}, iterators,
      [&](OpBuilder &nested, Location, ValueRange elements) {
        linalg::YieldOp::create(nested, loc,
                                convert ? convert(nested, elements.front())
                                        : elements.front());
      });
}

void dtensor::replaceByMappedCopy(RewriterBase &rewriter, memref::CopyOp copy) {
  rewriter.setInsertionPoint(copy);
  AffineMap identity = rewriter.getMultiDimIdentityMap(
      getBufferType(copy.getSource()).getRank());
  createMappedCopy(rewriter, copy.getLoc(), copy.getSource(), identity,
                   copy.getTarget(), identity);
  rewriter.eraseOp(copy);
}

int64_t dtensor::getNumBytes(Value buffer) {
  return getBufferType(buffer).getNumElements() *
         getElementBytes(buffer.getType());
}

Value dtensor::createConstantBuffer(OpBuilder &builder, Location loc,
                                    SymbolTable &symbols,
                                    DenseElementsAttr value) {
  auto type =
      MemRefType::get(value.getType().getShape(), value.getElementType());
  OpBuilder detached(builder.getContext());
  auto global = memref::GlobalOp::create(
      detached, loc, "table", builder.getStringAttr("private"), type, value,
      /*constant=*/true, /*alignment=*/IntegerAttr());
  return memref::GetGlobalOp::create(builder, loc, type,
                                     symbols.insert(global).getValue());
}

Value dtensor::getRootBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>()) {
    // A `memref.view` is a buffer of its own that lives in the arena.
    if (isa<memref::ViewOp>(view))
      break;
    buffer = view.getViewSource();
  }
  return buffer;
}

SmallVector<OpOperand *> dtensor::getAliasUses(Value buffer) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(buffer.getUses()));
  for (size_t i = 0; i < uses.size(); ++i)
    for (Value result : uses[i]->getOwner()->getResults())
      if (isa<BaseMemRefType>(result.getType()))
        llvm::append_range(uses, llvm::make_pointer_range(result.getUses()));
  return uses;
}

Value dtensor::createDataPointer(OpBuilder &builder, Location loc,
                                 Value buffer) {
  Value address =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, loc, buffer);
  if (!getBufferType(buffer).getLayout().isIdentity()) {
    Value offset =
        memref::ExtractStridedMetadataOp::create(builder, loc, buffer)
            .getOffset();
    address = arith::AddIOp::create(
        builder, loc, address,
        createAffine(builder, loc, offset, getElementBytes(buffer.getType())));
  }
  address =
      arith::IndexCastOp::create(builder, loc, builder.getI64Type(), address);
  return LLVM::IntToPtrOp::create(
      builder, loc, LLVM::LLVMPointerType::get(builder.getContext()), address);
}

Operation *dtensor::createRuntimeCall(OpBuilder &builder, Location loc,
                                      SymbolTable &symbols, StringRef name,
                                      ValueRange arguments, TypeRange results) {
  if (!symbols.lookup(name)) {
    auto declaration = func::FuncOp::create(
        loc, name, builder.getFunctionType(arguments.getTypes(), results));
    declaration.setPrivate();
    symbols.insert(declaration);
  }
  return func::CallOp::create(builder, loc, name, results, arguments);
}
