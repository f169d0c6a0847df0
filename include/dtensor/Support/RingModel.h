//===- RingModel.h - What a collective sends ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_SUPPORT_RINGMODEL_H
#define DTENSOR_SUPPORT_RINGMODEL_H

#include <cstdint>

/// The amount that one device sends in a collective over a ring of `n` devices,
/// in the unit of `size`.
namespace mlir::dtensor::ring {

/// Each device passes on all but its own share of `size`: the operand of a
/// reduce-scatter or an all-to-all, or the result of an all-gather.
inline double exchange(double size, int64_t n) {
  return size * static_cast<double>(n - 1) / static_cast<double>(n);
}

/// A reduce-scatter, then an all-gather.
inline double allReduce(double size, int64_t n) {
  return 2 * exchange(size, n);
}

} // namespace mlir::dtensor::ring

#endif // DTENSOR_SUPPORT_RINGMODEL_H
