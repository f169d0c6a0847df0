//===- Reducers.cpp - Reduction regions and NCCL --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducers.h"

#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::dtensor;
using nccl::DataType;

static DataType getDataType(Type type, bool isUnsigned) {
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
  assert(type.isF64() && "NCCL has each wire type");
  return DataType::Float64;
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

/// The reduction of one op on both arguments. It may work on wider floats, as
/// NCCL too rounds each step's result only once.
static std::optional<Reduction> matchReducer(Block &body) {
  Value yielded = body.getTerminator()->getOperand(0);
  if (auto narrowed = yielded.getDefiningOp<arith::TruncFOp>())
    yielded = narrowed.getIn();
  Operation *op = yielded.getDefiningOp();
  if (!op)
    return std::nullopt;
  auto operands = llvm::map_to_vector(op->getOperands(), [](Value operand) {
    auto widened = operand.getDefiningOp<arith::ExtFOp>();
    return widened ? widened.getIn() : operand;
  });
  if (!std::is_permutation(body.args_begin(), body.args_end(), operands.begin(),
                           operands.end()))
    return std::nullopt;
  return matchCombine(op);
}

std::optional<NativeReduction>
dtensor::matchNativeReduction(Region &computation) {
  std::optional<Reduction> reduction = matchReducer(computation.front());
  Type type = computation.getArgument(0).getType();
  if (!reduction || !isDefinedOn(*reduction, type))
    return std::nullopt;
  Type wireType = getWireType(*reduction, type);
  if (!wireType)
    return std::nullopt;

  auto complex = dyn_cast<ComplexType>(wireType);
  return NativeReduction{
      getReduceOp(*reduction),
      getDataType(complex ? complex.getElementType() : wireType,
                  isUnsigned(*reduction)),
      complex ? 2 : 1, getCodec(*reduction, type)};
}

void dtensor::createLocalReduction(OpBuilder &builder, Location loc,
                                   Region &computation, Value stack,
                                   Value output, Value count) {
  ArrayRef<int64_t> shape = getBufferType(stack).getShape();
  if (llvm::is_contained(shape, 0))
    return;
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
    // The result so far comes second here, and first in the region.
    for (Value argument : body.getArguments()) {
      Value element = elements[argument == body.getArgument(0) ? 1 : 0];
      mapping.map(argument,
                  createSignCast(nested, loc, element, argument.getType()));
    }
    for (Operation &op : body.without_terminator())
      nested.clone(op, mapping);
    Value next = mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
    if (count) {
      Value member = createAffine(
          nested, loc, linalg::IndexOp::create(nested, loc, 0), 1, 1);
      Value exists = arith::CmpIOp::create(
          nested, loc, arith::CmpIPredicate::slt, member, count);
      next = arith::SelectOp::create(nested, loc, exists, next,
                                     mapping.lookup(body.getArgument(0)));
    }
    linalg::YieldOp::create(
        nested, loc, createSignCast(nested, loc, next, elements[0].getType()));
  };
  linalg::GenericOp::create(builder, loc, getMembers(1, shape.front() - 1),
                            output, {stackMap, stackMap.dropResult(0)},
                            iterators, combine);
}
