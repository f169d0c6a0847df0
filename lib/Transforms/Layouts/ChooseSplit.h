//===- ChooseSplit.h - The split of one op, taken alone -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_LAYOUTS_CHOOSESPLIT_H
#define DTENSOR_LIB_TRANSFORMS_LAYOUTS_CHOOSESPLIT_H

#include "dtensor/Dialect/DTensor/SpmdExpander.h"

namespace mlir::dtensor {

/// The cheapest of the splits that the layouts round `op` suggest. The solver
/// starts from this choice, and expansion makes it for an op that has no split.
///
/// For `a[x, _] @ b[_, x]` with a result `[x, _]`, the result and `a` wish to
/// split the rows, and `b` the columns. The first costs a gather of `b`, and
/// the second a gather of `a` and an all-to-all of the result.
FactorSplit chooseSplit(Operation *op, const OpRule &rule,
                        LayoutContext &context);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_LAYOUTS_CHOOSESPLIT_H
