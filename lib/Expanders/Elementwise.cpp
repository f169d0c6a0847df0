//===- Elementwise.cpp - Expanders for arith and math on tensors ----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Expanders/RuleExpander.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
template <typename OpT>
struct ElementwiseExpander : RuleExpander<ElementwiseExpander<OpT>, OpT> {
  static OpRule createRule(OpT op) {
    OpRule rule = OpRule::getElementwise(op);
    addElementwiseSets(rule, op);
    return rule;
  }
};

/// A splat is made again in each shape. Any other constant is whole on every
/// device, which then slices it.
struct ConstantExpander : RuleExpander<ConstantExpander, arith::ConstantOp> {
  static OpRule createRule(arith::ConstantOp op) {
    return isa<SplatElementsAttr>(op.getValue()) ? OpRule::getElementwise(op)
                                                 : OpRule(op);
  }

  static SmallVector<Value> createLocal(arith::ConstantOp op, LocalOp &local) {
    TypedAttr value = op.getValue();
    if (auto splat = dyn_cast<SplatElementsAttr>(value))
      value = splat.resizeSplat(cast<ShapedType>(local.resultTypes.front()));
    return {arith::ConstantOp::create(local.context.getBuilder(), op.getLoc(),
                                      value)};
  }
};
} // namespace

template <typename OpT>
static void attachIfElementwise(MLIRContext *context) {
  if constexpr (OpT::template hasTrait<OpTrait::Elementwise>())
    attachExpanders<ElementwiseExpander, OpT>(context);
}

template <typename... OpTs>
static void attachToElementwise(MLIRContext *context) {
  (attachIfElementwise<OpTs>(context), ...);
}

void dtensor::registerElementwiseExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, arith::ArithDialect *) {
    arith::ConstantOp::attachInterface<ConstantExpander>(*context);
    attachToElementwise<
#define GET_OP_LIST
#include "mlir/Dialect/Arith/IR/ArithOps.cpp.inc"
        >(context);
  });
  registry.addExtension(+[](MLIRContext *context, math::MathDialect *) {
    attachToElementwise<
#define GET_OP_LIST
#include "mlir/Dialect/Math/IR/MathOps.cpp.inc"
        >(context);
  });
}
