//===- Inputs.h - The arguments of a run ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TOOLS_DTENSOR_RUN_INPUTS_H
#define DTENSOR_TOOLS_DTENSOR_RUN_INPUTS_H

#include "dtensor/Runtime/Executable.h"

namespace dtensor_runtime {

/// Reads the arguments of `image` from a `.npz` or `.npy` file. Arrays whose
/// names all end in distinct positions, like `arr_0` or `arg1`, go to those
/// positions; otherwise they go in the order of the file. Throws if one is
/// missing, or has the wrong shape or type.
std::vector<HostArray> loadInputs(const Image &image, const std::string &path);

std::vector<HostArray> drawInputs(const Image &image, uint64_t seed);

} // namespace dtensor_runtime

#endif // DTENSOR_TOOLS_DTENSOR_RUN_INPUTS_H
