//===- Pipelines.h - The passes in their order ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PIPELINES_PIPELINES_H
#define DTENSOR_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::dtensor {

struct PartitionOptions : PassPipelineOptions<PartitionOptions> {
  Option<bool> sumReordering{
      *this, "sum-reordering",
      llvm::cl::desc("Merge the reductions that are only combined"),
      llvm::cl::init(true)};
  Option<bool> lazyLoopReduce{
      *this, "lazy-loop-reduce",
      llvm::cl::desc(
          "Move the reductions that are only accumulated out of loops"),
      llvm::cl::init(true)};
  Option<bool> reduceScatterFusion{
      *this, "reduce-scatter-fusion",
      llvm::cl::desc("Fuse an all-reduce with the slice of its result"),
      llvm::cl::init(true)};
  Option<bool> cleanup{
      *this, "cleanup",
      llvm::cl::desc("Join, cancel and shrink neighbouring collectives"),
      llvm::cl::init(true)};
  Option<bool> combine{*this, "combine",
                       llvm::cl::desc("Batch independent collectives"),
                       llvm::cl::init(true)};
  Option<int64_t> combineBytes{*this, "combine-bytes",
                               llvm::cl::desc("The most bytes in one batch"),
                               llvm::cl::init(32 << 20)};
  Option<bool> mixedPrecisionReduce{
      *this, "mixed-precision-reduce",
      llvm::cl::desc("Sum narrow floats in f32 over large groups"),
      llvm::cl::init(false)};
  Option<bool> reorderFloatSums{
      *this, "reorder-float-sums",
      llvm::cl::desc(
          "Allow the rewrites that change how float sums and products round"),
      llvm::cl::init(true)};
  Option<bool> remarks{
      *this, "remarks",
      llvm::cl::desc(
          "Explain each rewrite of a collective, and each near miss"),
      llvm::cl::init(false)};
};

struct LoweringOptions : PassPipelineOptions<LoweringOptions> {
  Option<bool> gpu{*this, "gpu", llvm::cl::desc("Make kernels for a GPU"),
                   llvm::cl::init(false)};
};

/// A global program to a per-device program, with no optimization.
void buildExpansionPipeline(OpPassManager &pm);

/// `--dtensor-partition`: a global program to an optimized per-device program.
void buildPartitionPipeline(OpPassManager &pm, const PartitionOptions &options);

/// `--dtensor-to-lmhlo`: a per-device program to buffers and lmhlo collectives.
void buildToLMHLOPipeline(OpPassManager &pm, const LoweringOptions &options);

/// The first half of `--dtensor-to-llvm`, after which all memory is planned.
void buildPlanMemoryPipeline(OpPassManager &pm, const LoweringOptions &options);

/// The second half of `--dtensor-to-llvm`.
void buildEmitLLVMPipeline(OpPassManager &pm, const LoweringOptions &options);

/// Adds the dialects of this project, and its expanders for upstream's ops.
void registerOwnDialects(DialectRegistry &registry);

/// Adds those and all of upstream's dialects.
void registerDialects(DialectRegistry &registry);

/// Makes the passes and the pipelines known by their flags.
void registerPassesAndPipelines();

} // namespace mlir::dtensor

#endif // DTENSOR_PIPELINES_PIPELINES_H
