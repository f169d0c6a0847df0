//===- Dialects.cpp - The dialects that the pipelines use -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/LMHLO/LMHLO.h"
#include "dtensor/Dialect/LMHLO/MHLO.h"
#include "dtensor/Dialect/NCCL/NCCL.h"
#include "dtensor/Expanders/Expanders.h"
#include "dtensor/Pipelines/Pipelines.h"

#include "mlir/InitAllDialects.h"

void mlir::dtensor::registerDialects(DialectRegistry &registry) {
  // Dialects load on first use, so those that a program lacks cost nothing.
  registerAllDialects(registry);
  registerOwnDialects(registry);
}

void mlir::dtensor::registerOwnDialects(DialectRegistry &registry) {
  registry.insert<DTensorDialect, lmhlo::LMHLODialect, lmhlo::MHLODialect,
                  nccl::NCCLDialect>();
  registerExpanders(registry);
}
