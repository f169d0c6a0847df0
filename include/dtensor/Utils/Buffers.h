//===- Buffers.h - Building and inspecting buffer code --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_BUFFERS_H
#define DTENSOR_UTILS_BUFFERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::dtensor {

inline MemRefType getBufferType(Value value) {
  return cast<MemRefType>(value.getType());
}

/// A new contiguous buffer with the shape and element type of `like`, which is
/// a buffer or a tensor of static shape.
Value createBufferLike(OpBuilder &builder, Location loc, Value like);

/// A contiguous, read-only buffer with the contents of `tensor`.
Value createToBuffer(OpBuilder &builder, Location loc, Value tensor);

/// The tensor that takes over `buffer`, which nothing else may use afterwards.
Value createToTensor(OpBuilder &builder, Location loc, Value buffer);

/// The bytes of a buffer of static shape.
int64_t getNumBytes(Value buffer);

/// Copies between two buffers that the same loops walk through two maps. Each
/// element passes through `convert`, if that is given.
void createMappedCopy(
    OpBuilder &builder, Location loc, Value source, AffineMap sourceMap,
    Value target, AffineMap targetMap,
    function_ref<Value(OpBuilder &, Value)> convert = nullptr);
void replaceByMappedCopy(RewriterBase &rewriter, memref::CopyOp copy);

/// A read-only buffer with the contents `value`, added to `symbols`.
Value createConstantBuffer(OpBuilder &builder, Location loc,
                           SymbolTable &symbols, DenseElementsAttr value);

/// The buffer that `buffer` is a view of, through any number of views.
Value getRootBuffer(Value buffer);

/// The uses of `buffer` and of all its views.
SmallVector<OpOperand *> getAliasUses(Value buffer);

/// An `!llvm.ptr` to the first element of `buffer`.
Value createDataPointer(OpBuilder &builder, Location loc, Value buffer);

/// Calls the runtime's function `name`, declaring it in `symbols` if need be.
Operation *createRuntimeCall(OpBuilder &builder, Location loc,
                             SymbolTable &symbols, StringRef name,
                             ValueRange arguments, TypeRange results = {});

/// The function that splits the communicators, which the runtime calls once.
inline constexpr StringLiteral kInitFunction = "dtensor.init";

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_BUFFERS_H
