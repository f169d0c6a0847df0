//===- Expanders.h - Expanders for known ops ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_EXPANDERS_EXPANDERS_H
#define DTENSOR_EXPANDERS_EXPANDERS_H

namespace mlir {
class DialectRegistry;

namespace dtensor {

/// Attaches `SpmdExpander` to the ops of the dtensor dialect and of the
/// upstream dialects that global programs are written in.
void registerExpanders(DialectRegistry &registry);

} // namespace dtensor
} // namespace mlir

#endif // DTENSOR_EXPANDERS_EXPANDERS_H
