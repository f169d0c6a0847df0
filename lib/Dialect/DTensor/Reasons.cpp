//===- Reasons.cpp - Why a collective is there ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/Reasons.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"

using namespace mlir;
using namespace mlir::dtensor;

ReasonScope::ReasonScope(OpBuilder &builder, ReasonAttr reason)
    : ForwardingListener(builder.getListener()), builder(builder),
      outer(builder.getListener()), reason(reason) {
  builder.setListener(this);
}

ReasonScope::ReasonScope(OpBuilder &builder, const Twine &why, LayoutAttr from,
                         LayoutAttr to)
    : ReasonScope(builder, builder.getAttr<ReasonAttr>(why.str(), from, to)) {}

void ReasonScope::notifyOperationInserted(Operation *op,
                                          OpBuilder::InsertPoint previous) {
  if (reason && isa<CollectiveOpInterface, SendBlockOp>(op))
    op->setDiscardableAttr(DTensorDialect::kReasonsAttr,
                           builder.getArrayAttr(SmallVector<Attribute>(
                               op->getNumOperands(), reason)));
  ForwardingListener::notifyOperationInserted(op, previous);
}

ReasonAttr dtensor::getReason(Operation *op, unsigned index) {
  auto reasons = op->getAttrOfType<ArrayAttr>(DTensorDialect::kReasonsAttr);
  return reasons ? cast<ReasonAttr>(reasons[index]) : nullptr;
}

ReasonAttr dtensor::getShownReason(Operation *op, unsigned index) {
  if (ReasonAttr reason = getReason(op, index))
    return reason;
  return ReasonAttr::get(op->getContext(), "the per-device program has it", {},
                         {});
}

Location dtensor::getOperandLoc(Operation *op, unsigned index) {
  auto fused = dyn_cast<FusedLoc>(op->getLoc());
  return fused && fused.getLocations().size() == op->getNumOperands()
             ? fused.getLocations()[index]
             : op->getLoc();
}

std::string dtensor::describe(LayoutAttr layout) {
  std::string text;
  llvm::raw_string_ostream os(text);
  printDimList(os, layout.getDims());
  if (!layout.getPartialAxes().empty())
    printAxisList(os << " partial "
                     << stringifyReduction(layout.getReduction()),
                  layout.getPartialAxes());
  return text;
}
