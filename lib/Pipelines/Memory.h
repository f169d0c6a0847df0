//===- Memory.h - Passes that need the real memory of a plan --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Only lowering knows what fuses, and so what is ever stored. These passes
// lower a copy of the module as far as its arena.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_PIPELINES_MEMORY_H
#define DTENSOR_LIB_PIPELINES_MEMORY_H

#include "dtensor/Pipelines/Pipelines.h"

namespace mlir::dtensor {

/// How a plan gives up bytes sent for memory.
struct Thrift {
  /// The options of `--dtensor-solve-layouts` and `--dtensor-gather-again`.
  double memoryPrice = 0, regatheredShare = 0;
  /// A batch of collectives keeps all its values live at once.
  bool batches = true;
};

/// `buildPartitionPipeline`, with no limit or budget.
void buildPlanPipeline(OpPassManager &pm, const PartitionOptions &options,
                       Thrift thrift);

/// Partitions with the least thrift that fits `options.memoryLimit`.
std::unique_ptr<Pass> createFitMemory(const PartitionOptions &options);

/// `--dtensor-report`.
std::unique_ptr<Pass> createReport();

/// Adds the dialects that `profileMemory` needs.
void addProfilingDialects(DialectRegistry &registry);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_PIPELINES_MEMORY_H
