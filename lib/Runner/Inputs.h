//===- Inputs.h - The arguments of a run ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNNER_INPUTS_H
#define DTENSOR_LIB_RUNNER_INPUTS_H

#include "dtensor/Runtime/Executable.h"

namespace dtensor_runtime {

/// Reads the arguments of `executable` from a `.npz` or `.npy` file. Arrays
/// whose names all end in distinct positions, like `arr_0` or `arg1`, go to
/// those positions; otherwise they go in the order of the file. Throws if one
/// is missing, or has the wrong shape or type.
std::vector<ShardedArray> loadInputs(const Executable &executable,
                                     const std::string &path);

/// The values depend on the seed, and not on the layouts.
std::vector<ShardedArray> drawInputs(const Executable &executable,
                                     uint64_t seed);

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNNER_INPUTS_H
