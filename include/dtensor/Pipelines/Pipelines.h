//===- Pipelines.h - The passes in their order ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PIPELINES_PIPELINES_H
#define DTENSOR_PIPELINES_PIPELINES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::dtensor {

struct PartitionOptions : PassPipelineOptions<PartitionOptions> {
  /// All that the options say of the machine, for `Machine::parse`.
  SmallVector<std::string> getMachineSettings() const;

  Option<bool> solve{
      *this, "solve",
      llvm::cl::desc("Choose layouts by cost, and not by propagation alone"),
      llvm::cl::init(true)};
  Option<bool> evenSignature{
      *this, "even-signature",
      llvm::cl::desc(
          "Split open arguments and results only evenly, and by whole axes"),
      llvm::cl::init(false)};
  ListOption<std::string> machine{
      *this, "machine",
      llvm::cl::desc("Minimize time on a preset such as h100, or on settings")};
  Option<double> deviceFlops{
      *this, "device-flops",
      llvm::cl::desc(
          "Minimize time, for a device that does this many flops a second")};
  ListOption<std::string> bandwidth{
      *this, "bandwidth",
      llvm::cl::desc("Bytes a second, like 1e9 for all axes or x:1e9 for one")};
  ListOption<std::string> latency{
      *this, "latency",
      llvm::cl::desc("The seconds to start a collective, likewise")};
  Option<int64_t> memoryLimit{
      *this, "memory-limit",
      llvm::cl::desc("The most bytes that a device may hold (default: any)"),
      llvm::cl::init(-1)};
  Option<double> memoryMargin{
      *this, "memory-margin",
      llvm::cl::desc("The share to add to a predicted peak, under a limit")};
  Option<bool> keepSmallest{
      *this, "keep-smallest",
      llvm::cl::desc(
          "If no plan fits the limit, keep the one that holds least")};
  ListOption<int64_t> chunks{
      *this, "chunks",
      llvm::cl::desc("Work in this many chunks (default: as a limit needs)")};
  Option<double> memoryPrice{
      *this, "memory-price",
      llvm::cl::desc("With chunks: what holding a byte costs, in bytes sent")};
  ListOption<std::string> mesh{
      *this, "mesh",
      llvm::cl::desc("Axes like x:2, in place of the program's own mesh")};
  ListOption<std::string> leaveOpen{
      *this, "leave-open",
      llvm::cl::desc("Annotations to drop, as for --dtensor-reannotate")};
  Option<bool> confirmMemory{
      *this, "confirm-memory",
      llvm::cl::desc(
          "Under a memory limit, confirm that the plan's arena fits too"),
      llvm::cl::init(true)};
  Option<int64_t> maxBytes{
      *this, "max-bytes",
      llvm::cl::desc("Fail if a device sends more in a call (default: never)"),
      llvm::cl::init(-1)};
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

/// The first steps of `--dtensor-partition`, up to the first choice of layouts.
void buildLayoutPipeline(OpPassManager &pm, const PartitionOptions &options);

/// `--dtensor-partition`: a global program to an optimized per-device program.
void buildPartitionPipeline(OpPassManager &pm, const PartitionOptions &options);

/// `--dtensor-to-stablehlo`: a per-device program to StableHLO.
void buildToStableHLOPipeline(OpPassManager &pm);

/// `--dtensor-to-lmhlo`: a per-device program to buffers and lmhlo collectives.
void buildToLMHLOPipeline(OpPassManager &pm, const LoweringOptions &options);

/// The first half of `--dtensor-to-llvm`, after which all memory is planned.
void buildPlanMemoryPipeline(OpPassManager &pm, const LoweringOptions &options);

/// The second half of `--dtensor-to-llvm`.
void buildEmitLLVMPipeline(OpPassManager &pm, const LoweringOptions &options);

/// As `--dtensor-to-lmhlo` and the two halves above, for a reference. Nothing
/// is simplified or fused, and upstream turns each op into loops of its own.
void buildPlainPlanMemoryPipeline(OpPassManager &pm);
void buildPlainEmitLLVMPipeline(OpPassManager &pm);

/// `--dtensor-collectives-to-runtime`: what is left of this project's ops in a
/// program that upstream has bufferized, to calls of the runtime. The function
/// `initName` splits the communicators.
void buildCollectivesToRuntimePipeline(OpPassManager &pm, StringRef initName);

/// Adds the `dtensor` dialect and its expanders for upstream's ops, which is
/// all that `--dtensor-partition` and `--dtensor-to-stablehlo` need.
void registerPartitioner(DialectRegistry &registry);

/// Adds those, and what lowers to our runtime. Our `lmhlo` and `mhlo` give way
/// to any dialects of those names that the registry or the context also has.
void registerOwnDialects(DialectRegistry &registry);

/// Adds those and all of upstream's dialects.
void registerDialects(DialectRegistry &registry);

/// Makes the passes and the pipelines known by their flags.
void registerPassesAndPipelines();

} // namespace mlir::dtensor

#endif // DTENSOR_PIPELINES_PIPELINES_H
