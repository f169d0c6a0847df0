//===- Structured.h - Structured ops that XLA has kernels for -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_STRUCTURED_H
#define DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_STRUCTURED_H

#include "Vectorizer.h"

namespace mlir::dtensor::hlo {

/// A dim that is read at `start + position * stride + offset * dilation`, where
/// the loop `position` walks the result and the loop `offset` is reduced.
struct SlidingDim {
  unsigned position;
  std::optional<unsigned> offset;
  int64_t start, stride, dilation;
  /// The trips of the two loops.
  int64_t numPositions, windowSize;

  /// Adjusts `padding` of dim `dim`, which gives `extent` elements, so that the
  /// windows start at the first of them and no further one fits.
  void fit(Padding &padding, size_t dim, int64_t extent) const;
};

/// Reads `index`, a subscript of an input of `op`, as such a dim.
std::optional<SlidingDim> matchSlidingDim(linalg::LinalgOp op,
                                          AffineExpr index);

/// The same for all the dims of `input`, if together they use each loop once.
std::optional<SmallVector<SlidingDim>> matchWindow(linalg::LinalgOp op,
                                                   OpOperand *input);

/// A `reduce_window` with an empty region.
Operation *createReduceWindow(HloBuilder &b, ArrayRef<SlidingDim> dims,
                              ValueRange inputs, ValueRange inits);

/// The result of `op` as a `dot_general` or a `convolution`; null if it is
/// neither.
Value convertProduct(Converter &converter, linalg::LinalgOp op);

/// The result of `op` as a `select_and_scatter`; null if it does not end one.
Value convertSelectAndScatter(Converter &converter, linalg::LinalgOp op);

} // namespace mlir::dtensor::hlo

#endif // DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_STRUCTURED_H
