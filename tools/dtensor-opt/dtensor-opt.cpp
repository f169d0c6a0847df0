//===- dtensor-opt.cpp - mlir-opt with dtensor built in -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Pipelines/Pipelines.h"

#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::dtensor::registerPassesAndPipelines();

  mlir::DialectRegistry registry;
  mlir::dtensor::registerDialects(registry);
  mlir::registerAllExtensions(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Partitions tensor programs over a mesh\n", registry));
}
