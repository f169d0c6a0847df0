//===- WidenFloats.cpp - A program that computes in f64 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_WIDENFLOATS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static Type widen(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(widen(tensor.getElementType()));
  if (auto complex = dyn_cast<ComplexType>(type))
    return ComplexType::get(widen(complex.getElementType()));
  return isNarrowFloat(type) || type.isF32()
             ? Float64Type::get(type.getContext())
             : type;
}

/// Whether `op` means something else, or nothing, on other types.
static bool keepsItsTypes(Operation *op) {
  return op->hasTrait<OpTrait::ConstantLike>() ||
         isa<arith::BitcastOp, complex::BitcastOp, tensor::BitcastOp,
             func::CallOp, func::ReturnOp>(op);
}

static Value convert(OpBuilder &builder, Value value, Type type) {
  Type element = getElementTypeOrSelf(type);
  return isa<TensorType>(type)
             ? createFloatCast(builder, value.getLoc(), value, element)
             : convertScalarToDtype(builder, value.getLoc(), value, element,
                                    /*isUnsignedCast=*/false);
}

/// Leaves `value` as it is, and gives its users a wide copy.
static void widenForUsers(OpBuilder &builder, Value value) {
  if (widen(value.getType()) == value.getType())
    return;
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  builder.setInsertionPointAfterValue(value);
  Value wide = convert(builder, value, widen(value.getType()));
  for (OpOperand *use : uses)
    use->set(wide);
}

namespace {
struct WidenFloatsPass : dtensor::impl::WidenFloatsBase<WidenFloatsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    SmallVector<Value> narrowValues(function.getArguments());
    SmallVector<std::pair<OpOperand *, Type>> narrowUses;
    SmallVector<Value> wideValues;
    SmallVector<Operation *> casts;
    function.getBody().walk([&](Operation *op) {
      bool keeps = keepsItsTypes(op);
      llvm::append_range(keeps ? narrowValues : wideValues, op->getResults());
      for (Region &region : op->getRegions())
        for (Block &block : region)
          llvm::append_range(wideValues, block.getArguments());
      for (OpOperand &use : op->getOpOperands())
        if (keeps)
          narrowUses.emplace_back(&use, use.get().getType());
      if (isa<arith::ExtFOp, arith::TruncFOp>(op))
        casts.push_back(op);
    });

    IRRewriter rewriter(&getContext());
    for (Value value : wideValues)
      value.setType(widen(value.getType()));
    for (Value value : narrowValues)
      widenForUsers(rewriter, value);
    for (Operation *cast : casts)
      if (cast->getOperand(0).getType() == cast->getResult(0).getType())
        rewriter.replaceOp(cast, cast->getOperands());
    for (auto [use, type] : narrowUses) {
      rewriter.setInsertionPoint(use->getOwner());
      if (use->get().getType() != type)
        use->set(convert(rewriter, use->get(), type));
    }
  }
};
} // namespace
