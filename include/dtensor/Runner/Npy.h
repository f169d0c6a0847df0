//===- Npy.h - NumPy's file formats ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNNER_NPY_H
#define DTENSOR_RUNNER_NPY_H

#include "dtensor/Runtime/HostArray.h"

#include <string_view>

namespace dtensor_runtime {

/// Gives the next `size` bytes of a file, or throws.
using ByteReader = std::function<void(void *data, size_t size)>;

/// Reads the header of a `.npy` file of `size` bytes, in either byte order and
/// either element order. NumPy stores `bfloat16` as two raw bytes. Throws on
/// anything else. An array in Fortran order is held whole while it is read.
ArrayStream openNpy(const ByteReader &read, size_t size);
HostArray parseNpy(std::string_view bytes);
std::string formatNpy(const HostArray &array);

/// Opens a `.npy` file, or the arrays of a `.npz` file with their names.
std::vector<std::pair<std::string, ArrayStream>>
openArrays(const std::string &path);

/// Writes a `.npz` file of `arr_0`, `arr_1` and so on, whole or not at all.
void saveArrays(const std::string &path, const std::vector<HostArray> &arrays);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNNER_NPY_H
