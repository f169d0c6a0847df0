//===- Signature.h - A program's boundary, for the runtime ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DRIVER_SIGNATURE_H
#define DTENSOR_LIB_DRIVER_SIGNATURE_H

#include "dtensor/Runtime/Executable.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// Fills in the arguments, results, devices and stages of `image`, but for
/// their code, from the per-device `functions` of one program.
///
/// In a function on a mesh, a value with no layout is taken to differ on every
/// device, and so has one more leading dim, of the number of devices.
LogicalResult describeSignature(ArrayRef<func::FuncOp> functions,
                                dtensor_runtime::Image &image);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DRIVER_SIGNATURE_H
