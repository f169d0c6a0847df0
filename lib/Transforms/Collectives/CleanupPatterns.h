//===- CleanupPatterns.h - Rewrites of one collective ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_CLEANUPPATTERNS_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_CLEANUPPATTERNS_H

#include "Remarks.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Batches.h"

#include "mlir/IR/PatternMatch.h"

namespace mlir::dtensor {

/// A rewrite of one result of a collective, which may be a batch.
class ResultPattern : public OpInterfaceRewritePattern<CollectiveOpInterface> {
public:
  ResultPattern(MLIRContext *context, Remarks remark)
      : OpInterfaceRewritePattern(context), remark(remark) {}

  LogicalResult matchAndRewrite(CollectiveOpInterface op,
                                PatternRewriter &rewriter) const final {
    bool changed = false;
    for (OpResult result : op->getResults()) {
      ReasonScope reason(rewriter, getReason(result));
      changed |= !result.use_empty() && succeeded(rewrite(result, rewriter));
    }
    if (changed)
      dropUnusedResults(rewriter, op);
    return success(changed);
  }

protected:
  /// Leaves `result` without users, or fails and changes nothing.
  virtual LogicalResult rewrite(OpResult result,
                                PatternRewriter &rewriter) const = 0;

  Remarks remark;
};

/// The patterns that make a collective move a smaller tensor.
void populateShrinkPatterns(RewritePatternSet &patterns, Remarks remark);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_CLEANUPPATTERNS_H
