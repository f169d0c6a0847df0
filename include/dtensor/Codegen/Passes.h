//===- Passes.h - Passes that generate CPU code ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_CODEGEN_PASSES_H
#define DTENSOR_CODEGEN_PASSES_H

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::dtensor {

/// What `--dtensor-finalize-llvm` appends to a function's name to name its
/// entry point.
inline constexpr StringLiteral kEntrySuffix = ".entry";

/// What the names of the functions that run on the GPU start with.
inline constexpr StringLiteral kGpuKernelPrefix = "gpu_kernel.";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dtensor/Codegen/Passes.h.inc"

} // namespace mlir::dtensor

#endif // DTENSOR_CODEGEN_PASSES_H
