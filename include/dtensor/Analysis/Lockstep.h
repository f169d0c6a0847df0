//===- Lockstep.h - Control flow that meshes share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_LOCKSTEP_H
#define DTENSOR_ANALYSIS_LOCKSTEP_H

#include "dtensor/Dialect/DTensor/Channels.h"

namespace mlir::dtensor {

enum class Lockstep { Proved, Refuted, Unknown };

/// Whether two loops or two branches of one kind, on different meshes, always
/// take the same path. They do if their bounds or conditions are computed alike
/// from constants and from values that one mesh sends to the other.
Lockstep checkLockstep(Operation *lhs, Operation *rhs,
                       const Channels &channels);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_LOCKSTEP_H
