//===- Bufferize.cpp - Tensors to buffers ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "AliasSets.h"
#include "RegionBuffers.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorAttrs.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_BUFFERIZE
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static bool hasNoElements(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && shaped.getNumElements() == 0;
}

/// The buffer that holds a tensor or a scalar at a function's boundary.
static MemRefType getBoundaryType(Type type) {
  // With more dims it would have no static strides, which a bare pointer needs.
  if (hasNoElements(type))
    return MemRefType::get(0, getElementTypeOrSelf(type));
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return MemRefType::get(tensor.getShape(), tensor.getElementType());
  return MemRefType::get({}, type);
}

static LogicalResult verifyCompilable(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("needs a body of one block to be compiled");
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    Type element = tensor ? tensor.getElementType() : type;
    if ((tensor && !tensor.hasStaticShape()) ||
        !isa<IntegerType, IndexType, FloatType, ComplexType>(element))
      return function.emitError("cannot be compiled with ")
             << type << "; it needs scalars and tensors of static shape";
  }
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    if (isa<func::CallOp>(op))
      return op->emitOpError("cannot be compiled, as it could not be inlined");
    if (op != function && bufferization::hasTensorSemantics(op) &&
        !isa<bufferization::BufferizableOpInterface, func::ReturnOp>(op))
      return op->emitOpError("cannot be compiled; lower it to linalg, tensor, "
                             "arith, math or scf first");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Gives each use of an empty or a splat tensor a tensor of its own, made just
/// before it. Shared ones would conflict, and live long.
static void unshareInitialValues(func::FuncOp function) {
  OpBuilder builder(function.getContext());
  function.walk([&](Operation *op) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    for (OpOperand &use : op->getOpOperands()) {
      auto type = dyn_cast<RankedTensorType>(use.get().getType());
      if (!type || !type.hasStaticShape())
        continue;
      builder.setInsertionPoint(op);
      bool isOverwritten =
          structured && structured.isDpsInit(&use) &&
          !structured.payloadUsesValueFromOperand(&use) &&
          structured.getMatchingIndexingMap(&use).isPermutation();
      if (isOverwritten || use.get().getDefiningOp<tensor::EmptyOp>()) {
        use.set(
            tensor::EmptyOp::create(builder, op->getLoc(), type, ValueRange()));
      } else if (Attribute splat = matchSplat(use.get())) {
        Value scalar =
            createScalar(builder, op->getLoc(), splat, type.getElementType());
        use.set(createFilled(
            builder, op->getLoc(),
            getAsIndexOpFoldResult(op->getContext(), type.getShape()), scalar));
      }
    }
  });
  eraseDeadOps(function);
}

/// Upstream takes an init that the body does not read to be overwritten, and so
/// drops its contents. Those must show where the op does not write, as in the
/// odd elements under `(i) -> (2 * i)`. Gives each such op a copy of its own.
static void keepUnwrittenElements(func::FuncOp function) {
  function.walk([](linalg::LinalgOp op) {
    OpBuilder builder(op);
    for (OpOperand &init : op.getDpsInitsMutable()) {
      auto type = dyn_cast<RankedTensorType>(init.get().getType());
      if (type && !op.payloadUsesValueFromOperand(&init) &&
          !op.getMatchingIndexingMap(&init).isPermutation() &&
          !init.get().getDefiningOp<tensor::EmptyOp>())
        init.set(bufferization::AllocTensorOp::create(
            builder, op.getLoc(), type, ValueRange(), /*copy=*/init.get()));
    }
  });
}

/// Makes the arguments of `function` read-only buffers, and has it return
/// buffers.
static void bufferizeBoundary(func::FuncOp function) {
  Block &body = function.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  for (BlockArgument argument : body.getArguments()) {
    Type type = argument.getType();
    argument.setType(getBoundaryType(type));
    Location loc = argument.getLoc();
    Operation *read = nullptr;
    if (hasNoElements(type))
      read = tensor::EmptyOp::create(builder, loc, type, ValueRange());
    else if (isa<TensorType>(type))
      read = bufferization::ToTensorOp::create(builder, loc, type, argument,
                                               /*restrict=*/true,
                                               /*writable=*/false);
    else
      read = memref::LoadOp::create(builder, loc, argument);
    argument.replaceAllUsesExcept(read->getResult(0), read);
  }

  Operation *terminator = body.getTerminator();
  builder.setInsertionPoint(terminator);
  for (OpOperand &returned : terminator->getOpOperands()) {
    Value value = returned.get();
    if (!isa<TensorType>(value.getType()))
      value = tensor::FromElementsOp::create(
          builder, value.getLoc(), RankedTensorType::get({}, value.getType()),
          value);
    // Any layout will do, as the value is copied out.
    Type type = bufferization::getMemRefTypeWithFullyDynamicLayout(
        getTensorType(value));
    returned.set(bufferization::ToBufferOp::create(builder, value.getLoc(),
                                                   type, value,
                                                   /*read_only=*/true));
  }
}

/// Copies what `function` returns to arguments.
static void moveResultsToArguments(func::FuncOp function) {
  Block &body = function.front();
  SmallVector<Value> targets;
  for (auto [type, donor] :
       llvm::zip_equal(function.getResultTypes(), getDonors(function)))
    targets.push_back(
        donor ? body.getArgument(*donor)
              : body.addArgument(getBoundaryType(type), function.getLoc()));

  Operation *terminator = body.getTerminator();
  OpBuilder builder(terminator);
  createParallelCopy(builder, terminator->getLoc(), terminator->getOperands(),
                     targets);
  terminator->setOperands({});
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setType(builder.getFunctionType(body.getArgumentTypes(), {}));
}

namespace {
struct BufferizePass : dtensor::impl::BufferizeBase<BufferizePass> {
  void runOnOperation() override {
    bufferization::OneShotBufferizationOptions options;
    options.allowReturnAllocsFromLoops = true;
    bufferization::BufferizationState state;

    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (failed(verifyCompilable(function)))
        return signalPassFailure();
      unshareInitialValues(function);
      keepUnwrittenElements(function);
      bufferizeBoundary(function);
      limitAliasSets(function);
      if (failed(
              bufferization::runOneShotBufferize(function, options, state)) ||
          failed(pinRegionBuffers(function)))
        return signalPassFailure();
      moveResultsToArguments(function);
    }
  }
};
} // namespace
