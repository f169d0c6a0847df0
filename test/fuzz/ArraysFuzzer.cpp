//===- ArraysFuzzer.cpp - Fuzzes the readers of .npy and .npz -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Npy.h"
#include "dtensor/Runtime/Error.h"

#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

using namespace dtensor_runtime;

/// A real program knows its arguments' sizes before it reads any.
static constexpr size_t kMaxBytes = 1 << 20;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const int file = memfd_create("arrays", 0);
  if (ftruncate(file, 0) != 0 ||
      pwrite(file, data, size, 0) != static_cast<ssize_t>(size))
    std::abort();

  std::vector<HostArray> arrays;
  try {
    for (const auto &[name, stream] :
         openArrays("/proc/self/fd/" + std::to_string(file)))
      if (getNumBytes(stream.type, stream.shape) <= kMaxBytes)
        arrays.emplace_back(stream);
  } catch (const Error &) {
    return 0;
  }
  // What could be read can be written, and reads back the same.
  for (const HostArray &array : arrays)
    if (std::string bytes = formatNpy(array);
        formatNpy(parseNpy(bytes)) != bytes)
      std::abort();
  return 0;
}
