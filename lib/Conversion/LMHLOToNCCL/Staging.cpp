//===- Staging.cpp - Buffers as NCCL needs them ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Staging.h"

#include "dtensor/Dialect/LMHLO/LMHLO.h"
#include "dtensor/Dialect/NCCL/NCCL.h"
#include "dtensor/Utils/Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::dtensor;

Value dtensor::createSignCast(OpBuilder &builder, Location loc, Value scalar,
                              Type type) {
  if (scalar.getType() == type)
    return scalar;
  return UnrealizedConversionCastOp::create(builder, loc, type, scalar)
      .getResult(0);
}

Staging::Staging(OpBuilder &builder, Location loc, ValueRange outputs)
    : builder(builder), loc(loc) {
  for (Value output : outputs)
    ++outputRoots[getRootBuffer(output)];
}

bool Staging::canUse(Value buffer, Blocks blocks) const {
  MemRefType type = getBufferType(buffer);
  return !codec.wireType && nccl::isContiguous(type) &&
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
  Type type = codec.wireType ? codec.wireType : block.getElementType();
  Value stack =
      memref::AllocOp::create(builder, loc, MemRefType::get(shape, type));
  inFlight.insert(stack);
  return stack;
}

Value Staging::createStackFor(Value buffer, Blocks blocks) {
  MemRefType type = getBufferType(buffer);
  SmallVector<int64_t> shape(type.getShape());
  if (blocks.count > 1)
    shape[blocks.dim] /= blocks.count;
  return createStack(MemRefType::get(shape, type.getElementType()),
                     blocks.count);
}

Value Staging::stageInput(Value buffer, Blocks blocks, Value inPlace) {
  int64_t numOverlaps = outputRoots.lookup(getRootBuffer(buffer));
  if (canUse(buffer, blocks) && numOverlaps == (buffer == inPlace ? 1 : 0)) {
    inFlight.insert(buffer);
    return buffer;
  }
  auto encode = [&](OpBuilder &nested, Value scalar) {
    if (!codec.wireType)
      return scalar;
    ImplicitLocOpBuilder b(loc, nested);
    return codec.encode(
        b,
        createSignCast(b, loc, scalar, lmhlo::getScalarType(scalar.getType())));
  };
  Value stack = createStackFor(buffer, blocks);
  createMappedCopy(builder, loc, buffer, getBufferMap(stack, blocks), stack,
                   getStackMap(stack), encode);
  return stack;
}

Value Staging::stageOutput(Value buffer, Blocks blocks) {
  if (canUse(buffer, blocks)) {
    inFlight.insert(buffer);
    return buffer;
  }
  pending.push_back({createStackFor(buffer, blocks), buffer, blocks});
  return pending.back().stack;
}

void Staging::finish() {
  if (!inFlight.empty())
    nccl::WaitOp::create(builder, loc, nccl::RecordOp::create(builder, loc),
                         inFlight.takeVector());
  for (const Pending &entry : std::exchange(pending, {})) {
    auto decode = [&](OpBuilder &nested, Value scalar) {
      if (!codec.wireType)
        return scalar;
      ImplicitLocOpBuilder b(loc, nested);
      return createSignCast(b, loc, codec.decode(b, scalar),
                            getElementTypeOrSelf(entry.buffer));
    };
    createMappedCopy(builder, loc, entry.stack, getStackMap(entry.stack),
                     entry.buffer, getBufferMap(entry.stack, entry.blocks),
                     decode);
  }
}
