//===- ThinProducts.h - Products with few rows ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_THINPRODUCTS_H
#define DTENSOR_LIB_RUNTIME_THINPRODUCTS_H

#include "Matrix.h"

namespace dtensor_runtime {

/// Adds `a * b` to `c`, or overwrites `c` with it, if `a` has few rows and the
/// CPU has AVX2. Returns whether it did.
template <typename T>
bool multiplyThin(Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                  bool accumulates);

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_THINPRODUCTS_H
