//===- Error.h - The runtime's one exception ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_ERROR_H
#define DTENSOR_RUNTIME_ERROR_H

#include <stdexcept>

namespace dtensor_runtime {

/// A failure with a message for the user. It may unwind through generated code,
/// which owns nothing that needs cleaning up.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An error whose text is already the compiler's diagnostics, with locations.
struct Diagnostics : Error {
  using Error::Error;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_ERROR_H
