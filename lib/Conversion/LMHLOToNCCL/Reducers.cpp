//===- Reducers.cpp - Reduction regions and NCCL --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducers.h"

#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::dtensor;
using nccl::DataType;

static std::optional<DataType> getDataType(Type type, bool isUnsigned) {
  if (type.isInteger(1))
    return DataType::Uint8;
  if (type.isInteger(8))
    return isUnsigned ? DataType::Uint8 : DataType::Int8;
  if (type.isInteger(32))
    return isUnsigned ? DataType::Uint32 : DataType::Int32;
  if (type.isInteger(64) || type.isIndex())
    return isUnsigned ? DataType::Uint64 : DataType::Int64;
  if (type.isF16())
    return DataType::Float16;
  if (type.isBF16())
    return DataType::Bfloat16;
  if (type.isF32())
    return DataType::Float32;
  if (type.isF64())
    return DataType::Float64;
  return std::nullopt;
}

static nccl::ReduceOp getReduceOp(Reduction reduction) {
  switch (reduction) {
  case Reduction::Sum:
  case Reduction::Mean:
    return nccl::ReduceOp::Sum;
  case Reduction::Prod:
    return nccl::ReduceOp::Prod;
  case Reduction::Min:
  case Reduction::UMin:
  case Reduction::All:
    return nccl::ReduceOp::Min;
  case Reduction::Max:
  case Reduction::UMax:
  case Reduction::Any:
    return nccl::ReduceOp::Max;
  }
  llvm_unreachable("unknown reduction");
}

std::optional<NativeReduction>
dtensor::matchNativeReduction(Region &computation) {
  Block &body = computation.front();
  Operation *op = body.getTerminator()->getOperand(0).getDefiningOp();
  std::optional<Reduction> reduction = op ? matchCombine(op) : std::nullopt;
  if (!reduction ||
      !std::is_permutation(body.args_begin(), body.args_end(),
                           op->operand_begin(), op->operand_end()))
    return std::nullopt;

  // Only a sum of complex numbers acts on their parts separately.
  Type type = op->getResult(0).getType();
  auto complex = dyn_cast<ComplexType>(type);
  if (complex && reduction != Reduction::Sum)
    return std::nullopt;
  bool isUnsigned =
      reduction == Reduction::UMin || reduction == Reduction::UMax;
  std::optional<DataType> dataType =
      getDataType(complex ? complex.getElementType() : type, isUnsigned);
  if (!dataType)
    return std::nullopt;
  return NativeReduction{getReduceOp(*reduction), *dataType, complex ? 2 : 1};
}

void dtensor::createLocalReduction(OpBuilder &builder, Location loc,
                                   Region &computation, Value stack,
                                   Value output) {
  ArrayRef<int64_t> shape = getBufferType(stack).getShape();
  AffineMap stackMap = builder.getMultiDimIdentityMap(shape.size());
  auto getMembers = [&](int64_t first, int64_t count) -> Value {
    SmallVector<int64_t> offsets(shape.size(), 0), sizes(shape),
        strides(shape.size(), 1);
    offsets.front() = first;
    sizes.front() = count;
    return memref::SubViewOp::create(builder, loc, stack, offsets, sizes,
                                     strides);
  };
  createMappedCopy(builder, loc, getMembers(0, 1), stackMap, output,
                   stackMap.dropResult(0));
  if (shape.front() == 1)
    return;

  SmallVector<utils::IteratorType> iterators(shape.size(),
                                             utils::IteratorType::parallel);
  iterators.front() = utils::IteratorType::reduction;
  auto combine = [&](OpBuilder &nested, Location, ValueRange elements) {
    Block &body = computation.front();
    IRMapping mapping;
    mapping.map(body.getArguments(), ValueRange{elements[1], elements[0]});
    for (Operation &op : body.without_terminator())
      nested.clone(op, mapping);
    linalg::YieldOp::create(
        nested, loc,
        mapping.lookupOrDefault(body.getTerminator()->getOperand(0)));
  };
  linalg::GenericOp::create(builder, loc, getMembers(1, shape.front() - 1),
                            output, {stackMap, stackMap.dropResult(0)},
                            iterators, combine);
}
