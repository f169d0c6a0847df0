//===- Footprint.h - Memory that only compiling needs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DRIVER_FOOTPRINT_H
#define DTENSOR_DRIVER_FOOTPRINT_H

namespace mlir::dtensor {

/// Returns to the system the heap that the compiler has freed, and the pages of
/// LLVM's and MLIR's code. Those would count against each process of a job for
/// as long as it runs; another compile maps them again.
void shrinkFootprint();

} // namespace mlir::dtensor

#endif // DTENSOR_DRIVER_FOOTPRINT_H
