//===- Remarks.h - Explaining rewrites on request -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REMARKS_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REMARKS_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::dtensor {

/// Emits remarks if they were asked for. What is streamed into one that was not
/// is dropped.
class Remarks {
public:
  explicit Remarks(bool areEnabled) : areEnabled(areEnabled) {}

  InFlightDiagnostic operator()(Location loc) const {
    InFlightDiagnostic remark = emitRemark(loc);
    if (!areEnabled)
      remark.abandon();
    return remark;
  }

private:
  bool areEnabled;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REMARKS_H
