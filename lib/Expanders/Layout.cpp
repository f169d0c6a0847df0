//===- Layout.cpp - Expanders for layout and relayout ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Expanders/RuleExpander.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The layout that `op` gives its result.
template <typename OpT>
static Layout getResultLayout(OpT op, ExpansionContext &context) {
  Layout operand =
      context.getLayout(op.getInput()).value_or(Layout(getRank(op.getType())));
  return op.getLayout().complete(operand);
}

namespace {
struct LayoutExpander : SpmdExpander::ExternalModel<LayoutExpander, LayoutOp> {
  void constrainLayouts(Operation *op, PropagationContext &context) const {
    auto layoutOp = cast<LayoutOp>(op);
    context.pin(layoutOp, layoutOp.getLayout());
    context.tie(layoutOp, layoutOp.getInput());
  }

  LogicalResult expand(Operation *op, ExpansionContext &context) const {
    auto layoutOp = cast<LayoutOp>(op);
    context.setAlias(layoutOp, layoutOp.getInput(),
                     getResultLayout(layoutOp, context));
    return success();
  }
};

/// Each side offers its axes to the other. The result takes them only on its
/// `match` and open dims, as the rest are closed.
struct RelayoutExpander
    : SpmdExpander::ExternalModel<RelayoutExpander, RelayoutOp> {
  static void offer(Value from, Value to, PropagationContext &context) {
    if (const Sharding *sharding = context.getSharding(from))
      context.propose(to, *sharding);
  }

  void constrainLayouts(Operation *op, PropagationContext &context) const {
    context.pin(op->getResult(0), cast<RelayoutOp>(op).getLayout());
  }

  void computeLayoutsForward(Operation *op, PropagationContext &context) const {
    offer(op->getOperand(0), op->getResult(0), context);
  }

  void computeLayoutsBackward(Operation *op,
                              PropagationContext &context) const {
    offer(op->getResult(0), op->getOperand(0), context);
  }

  LogicalResult expand(Operation *op, ExpansionContext &context) const {
    auto relayout = cast<RelayoutOp>(op);
    Layout layout = getResultLayout(relayout, context);
    context.setLocal(relayout, context.getLocal(relayout.getInput(), layout),
                     layout);
    return success();
  }
};

struct BarrierExpander : RuleExpander<BarrierExpander, BarrierOp> {
  static OpRule createRule(BarrierOp op) { return OpRule::getElementwise(op); }
};
} // namespace

void dtensor::registerLayoutExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, DTensorDialect *) {
    BarrierOp::attachInterface<BarrierExpander>(*context);
    LayoutOp::attachInterface<LayoutExpander>(*context);
    RelayoutOp::attachInterface<RelayoutExpander>(*context);
  });
}
