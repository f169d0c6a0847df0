//===- Gemm.h - Contractions as matrix products ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_GEMM_H
#define DTENSOR_LIB_CODEGEN_GEMM_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <array>

namespace mlir::dtensor {

/// A contraction `C += A * B` on buffers, seen as loops around one call of
/// BLAS.
struct Gemm {
  enum Operand { A, B, C };

  /// Loops of the op that all three buffers let BLAS walk as one.
  struct Loop {
    int64_t size = 1;
    /// In elements; zero for a buffer that does not have the loop.
    std::array<int64_t, 3> strides = {};
  };

  /// Whether `op` contracts f32 or f64 buffers of static shape, and is large
  /// enough to be worth a call.
  static bool isCandidate(linalg::GenericOp op);

  /// Fails if the strides of a candidate do not suit BLAS.
  static std::optional<Gemm> match(linalg::GenericOp op);

  /// The fill with zeros that `op` starts from, if nothing with an effect
  /// stands between them. BLAS then overwrites `C`, and the fill is not needed.
  static linalg::FillOp findZeroFill(linalg::GenericOp op);

  /// The order of loops in which a packed copy of `operand` always suits BLAS.
  static AffineMap getPackedMap(linalg::GenericOp op, Operand operand);

  Loop m, n, k;
  /// The loops left to run around the call.
  SmallVector<Loop> outer;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_GEMM_H
