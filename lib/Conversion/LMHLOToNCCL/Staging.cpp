//===- Staging.cpp - Buffers as NCCL needs them ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Staging.h"

#include "dtensor/Utils/Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::dtensor;

static bool hasContiguousBlocks(Value buffer, Blocks blocks) {
  MemRefType type = getBufferType(buffer);
  return type.getLayout().isIdentity() &&
         (blocks.count == 1 ||
          llvm::product_of(type.getShape().take_front(blocks.dim)) <= 1);
}

/// Maps an index of `stack` to the index of the same element in its buffer.
static AffineMap getBufferMap(Value stack, Blocks blocks) {
  MemRefType type = getBufferType(stack);
  MLIRContext *context = type.getContext();
  AffineMap identity =
      AffineMap::getMultiDimIdentityMap(type.getRank(), context);
  SmallVector<AffineExpr> results(identity.getResults().drop_front());
  if (blocks.count > 1)
    results[blocks.dim] =
        results[blocks.dim] +
        identity.getResult(0) * type.getDimSize(blocks.dim + 1);
  return AffineMap::get(type.getRank(), 0, results, context);
}

static AffineMap getStackMap(Value stack) {
  return AffineMap::getMultiDimIdentityMap(getBufferType(stack).getRank(),
                                           stack.getContext());
}

Value Staging::createStack(MemRefType block, int64_t count) {
  SmallVector<int64_t> shape{count};
  llvm::append_range(shape, block.getShape());
  return memref::AllocOp::create(
      builder, loc, MemRefType::get(shape, block.getElementType()));
}

Value Staging::createStackFor(Value buffer, Blocks blocks) {
  MemRefType type = getBufferType(buffer);
  SmallVector<int64_t> shape(type.getShape());
  if (blocks.count > 1)
    shape[blocks.dim] /= blocks.count;
  return createStack(MemRefType::get(shape, type.getElementType()),
                     blocks.count);
}

Value Staging::stageInput(Value buffer, Blocks blocks) {
  if (hasContiguousBlocks(buffer, blocks))
    return buffer;
  Value stack = createStackFor(buffer, blocks);
  createMappedCopy(builder, loc, buffer, getBufferMap(stack, blocks), stack,
                   getStackMap(stack));
  return stack;
}

Value Staging::stageOutput(Value buffer, Blocks blocks) {
  if (hasContiguousBlocks(buffer, blocks))
    return buffer;
  pending.push_back({createStackFor(buffer, blocks), buffer, blocks});
  return pending.back().stack;
}

void Staging::finish() {
  for (auto [stack, buffer, blocks] : std::exchange(pending, {}))
    createMappedCopy(builder, loc, stack, getStackMap(stack), buffer,
                     getBufferMap(stack, blocks));
}
