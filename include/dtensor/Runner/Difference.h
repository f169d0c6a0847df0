//===- Difference.h - How far arrays are apart ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNNER_DIFFERENCE_H
#define DTENSOR_RUNNER_DIFFERENCE_H

#include "dtensor/Runtime/HostArray.h"

namespace dtensor_runtime {

/// A float may be off by the larger of these.
struct Tolerance {
  /// Times the magnitude of the expected array.
  double relative = 0;
  double absolute = 0;
};

/// The relative error that reordering sums in `type` typically stays within.
double getDefaultTolerance(ElementType type);

/// Describes the first element at which `got` differs from `want`; empty if
/// none does. Integers must be equal, and floats NaN or infinite alike. `where`
/// gets the position of the element.
std::string findDifference(const HostArray &got, const HostArray &want,
                           Tolerance tolerance = {}, Shape *where = nullptr);

/// The largest finite magnitude of a float in `array`, or 0.
double getMagnitude(const HostArray &array);

/// The largest finite difference between the floats of two like arrays, or 0.
double getDistance(const HostArray &lhs, const HostArray &rhs);

/// Changes the last bit of about half the floats that are finite and not zero.
void nudge(HostArray &array, std::mt19937_64 &engine);

/// Changes each float by up to 1%, so that all roundings fall anew.
void perturb(HostArray &array, std::mt19937_64 &engine);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNNER_DIFFERENCE_H
