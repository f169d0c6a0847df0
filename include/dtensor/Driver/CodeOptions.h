//===- CodeOptions.h - What to generate code for --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DRIVER_CODEOPTIONS_H
#define DTENSOR_DRIVER_CODEOPTIONS_H

#include "dtensor/Runtime/Image.h"

namespace mlir::dtensor {

struct CodeOptions {
  /// Sets the target from `cpu`, `cuda` or `cuda-emulated`. An empty name means
  /// the one that `transport` needs. Throws on any other.
  void setTarget(const std::string &name, const std::string &transport = "");
  bool isGpu() const { return target != dtensor_runtime::Target::Cpu; }

  dtensor_runtime::Target target = dtensor_runtime::Target::Cpu;
  /// The oldest GPU that the PTX runs on.
  std::string gpuArch = "sm_80";
  /// LLVM's name for a CPU; empty for that of this machine.
  std::string cpu;
  /// Whether each rank will be a thread. Too many are then refused before any
  /// code is made.
  bool isForThreads = false;
  /// Whether to make upstream's plain loops for the CPU, with no optimization.
  bool isPlain = false;
};

} // namespace mlir::dtensor

#endif // DTENSOR_DRIVER_CODEOPTIONS_H
