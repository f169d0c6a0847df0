//===- CodeOptions.cpp - What to generate code for ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Driver/CodeOptions.h"
#include "dtensor/Runtime/Error.h"

using namespace dtensor_runtime;

void mlir::dtensor::CodeOptions::setTarget(const std::string &name,
                                           const std::string &transport) {
  if (name.empty())
    target = transport == "nccl" ? Target::Cuda : Target::Cpu;
  else if (name == "cpu")
    target = Target::Cpu;
  else if (name == "cuda")
    target = Target::Cuda;
  else if (name == "cuda-emulated")
    target = Target::EmulatedCuda;
  else
    throw Error("there is no target '" + name +
                "'; there are cpu, cuda and cuda-emulated");
}
