//===- Limits.h - The largest programs that are taken ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_SUPPORT_LIMITS_H
#define DTENSOR_SUPPORT_LIMITS_H

#include <cstdint>

namespace mlir::dtensor::limits {

inline constexpr int64_t kRank = 64;
/// Leaves room to pad a tensor, and to add up some, in 64 bits.
inline constexpr int kLog2Bytes = 60;
inline constexpr int64_t kBytes = int64_t{1} << kLog2Bytes;
/// Bufferization takes time exponential in the depth of loops.
inline constexpr unsigned kLoopDepth = 16;
/// Of brackets in text. MLIR's parser takes stack for each.
inline constexpr unsigned kNesting = 256;
/// Of a relayout that permutes blocks or moves their boundaries, which is
/// worked out for each device.
inline constexpr int64_t kListedDevices = 1 << 20;
/// Nested calls can double a program at each level.
inline constexpr int64_t kInlinedOps = 20'000'000;

} // namespace mlir::dtensor::limits

#endif // DTENSOR_SUPPORT_LIMITS_H
