//===- Reasons.h - Why a collective is there ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_REASONS_H
#define DTENSOR_DIALECT_DTENSOR_REASONS_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

#include "mlir/IR/PatternMatch.h"

namespace mlir::dtensor {

/// For as long as it lives, gives a reason to each collective that `builder`
/// makes. Of nested scopes, the outermost has the last word.
class ReasonScope : RewriterBase::ForwardingListener {
public:
  ReasonScope(OpBuilder &builder, ReasonAttr reason);
  ReasonScope(OpBuilder &builder, const Twine &why, LayoutAttr from = {},
              LayoutAttr to = {});
  ReasonScope(const ReasonScope &) = delete;
  ~ReasonScope() override { builder.setListener(outer); }

private:
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override;

  OpBuilder &builder;
  OpBuilder::Listener *outer;
  ReasonAttr reason;
};

/// Why the collective `op` has its operand `index`; null if it does not say.
ReasonAttr getReason(Operation *op, unsigned index);
inline ReasonAttr getReason(OpResult result) {
  return getReason(result.getOwner(), result.getResultNumber());
}

/// The same, with a stock answer in place of null.
ReasonAttr getShownReason(Operation *op, unsigned index);

/// Where operand `index` of a collective comes from. The location of a batch
/// fuses those of its members, in order.
Location getOperandLoc(Operation *op, unsigned index);

/// Like `[(x, y), _]`, and then ` partial sum[z]` if the value is.
std::string describe(LayoutAttr layout);

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_REASONS_H
