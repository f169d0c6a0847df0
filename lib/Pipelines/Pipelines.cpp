//===- Pipelines.cpp - The passes in their order --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Pipelines/Pipelines.h"

#include "NestingPasses.h"
#include "dtensor/Analysis/Machine.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Conversion/Passes.h"
#include "dtensor/Transforms/Passes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::dtensor;

SmallVector<std::string> PartitionOptions::getMachineSettings() const {
  return joinMachineOptions(machine, deviceFlops, bandwidth, latency);
}

/// What every pipeline starts with, as any may be the first to see a program.
static void addInlining(OpPassManager &pm) {
  pm.addPass(createInlineCalls());
  pm.addPass(createCheckLimits());
}

static void addCollectiveOptimizations(OpPassManager &pm,
                                       const PartitionOptions &options) {
  bool reorders = options.reorderFloatSums, remarks = options.remarks;
  auto addCleanup = [&] {
    if (options.cleanup)
      pm.addPass(createCollectiveCleanup({reorders, remarks}));
  };
  auto addSumOptimization = [&] {
    pm.addPass(createAllReduceSumOptimization(
        {options.sumReordering, options.lazyLoopReduce, reorders, remarks}));
  };

  // An all-reduce passes more ops than a reduce-scatter, so sums merge before
  // fusion; and again after it, with the reduce-scatters that it makes.
  addCleanup();
  addSumOptimization();
  if (options.reduceScatterFusion) {
    pm.addPass(createAllReduceScatterOptimization({reorders, remarks}));
    addSumOptimization();
  }
  addCleanup();
  pm.addPass(createSimplify());
  if (options.mixedPrecisionReduce) {
    MixedPrecisionReduceOptions mixed;
    mixed.remarks = remarks;
    pm.addPass(createMixedPrecisionReduce(mixed));
  }
}

static void addMeshSplitting(OpPassManager &pm) {
  // Nothing merges constants from here until each mesh has its own function.
  addInlining(pm);
  pm.addPass(createAvoidUnsoundFolds());
  pm.addPass(createUndoMergeConstAcrossMesh());
  pm.addPass(createMeshPropagation());
  pm.addPass(createCopiesToTransfers());
  pm.addPass(createSplitMeshes());
  // No later pass changes the order of transfers.
  pm.addPass(createVerifyTransfers());
}

void dtensor::buildExpansionPipeline(OpPassManager &pm) {
  addMeshSplitting(pm);
  pm.addPass(createLayoutPropagation());
  pm.addPass(createSpmdExpansion());
}

/// The passes that are the same for every plan.
static void addGlobalPreparation(OpPassManager &pm,
                                 const PartitionOptions &options) {
  pm.addPass(createImportShard());
  if (!options.mesh.empty() || !options.leaveOpen.empty())
    pm.addPass(createReannotate(
        {llvm::to_vector(options.mesh), llvm::to_vector(options.leaveOpen)}));
  pm.addPass(createSplitGlobals());
  addMeshSplitting(pm);
  pm.addNestedPass<func::FuncOp>(
      createWidenSums({options.mixedPrecisionReduce}));
}

static void addLayouts(OpPassManager &pm, const PartitionOptions &options,
                       const PlanSettings &settings) {
  if (!settings.solves)
    return pm.addPass(createLayoutPropagation({options.evenSignature}));
  SolveLayoutsOptions solver;
  solver.reorderFloatSums = options.reorderFloatSums;
  solver.memoryPrice = settings.memoryPrice;
  solver.growthPrice = settings.growthPrice.value_or(solver.growthPrice);
  solver.machine = options.getMachineSettings();
  solver.evenSignature = options.evenSignature;
  pm.addPass(createSolveLayouts(solver));
}

/// Batching goes last, since it ties collectives to each other.
static void addBatching(OpPassManager &functions,
                        const PartitionOptions &options) {
  if (options.combine)
    functions.addPass(createAllReduceCombineOptimization(
        {options.combineBytes, options.remarks}));
}

static void addPlan(OpPassManager &pm, const PartitionOptions &options,
                    const PlanSettings &settings) {
  if (!settings.chunks.empty())
    pm.addNestedPass<func::FuncOp>(createChunk(
        {llvm::to_vector(settings.chunks), options.reorderFloatSums}));
  addLayouts(pm, options, settings);
  pm.addPass(createSpmdExpansion());
  pm.addPass(createSimplify());
  OpPassManager &functions = pm.nest<func::FuncOp>();
  addCollectiveOptimizations(functions, options);
  if (settings.batches)
    addBatching(functions, options);
  if (settings.regatheredShare > 0)
    functions.addPass(createGatherAgain({settings.regatheredShare}));
}

PlanSearch dtensor::getSearch(const PartitionOptions &given) {
  auto options = std::make_shared<PartitionOptions>();
  options->copyOptionValuesFrom(given);
  PlanSearch search{[options](OpPassManager &pm, const PlanSettings &settings) {
                      addPlan(pm, *options, settings);
                    },
                    nullptr, given.solve, std::nullopt,
                    given.getMachineSettings()};
  search.buildRecomputation = [options](OpPassManager &pm, double price,
                                        bool batches) {
    OpPassManager &functions = pm.nest<func::FuncOp>();
    if (price > 0)
      functions.addPass(
          createRecompute({options->getMachineSettings(), price}));
    if (batches)
      addBatching(functions, *options);
  };
  search.memoryMargin = given.memoryMargin;
  search.keepsSmallest = given.keepSmallest;
  search.chunks.assign(given.chunks.begin(), given.chunks.end());
  search.memoryPrice = given.memoryPrice;
  search.reordersFloatSums = given.reorderFloatSums;
  if (given.memoryLimit >= 0)
    search.memoryLimit = given.memoryLimit;
  return search;
}

void dtensor::buildLayoutPipeline(OpPassManager &pm,
                                  const PartitionOptions &options) {
  addGlobalPreparation(pm, options);
  addLayouts(pm, options, {options.solve});
}

void dtensor::buildPartitionPipeline(OpPassManager &pm,
                                     const PartitionOptions &options) {
  pm.addPass(createPartitionNestedModules(options));
  pm.addPass(createAdoptFunctions());
  addGlobalPreparation(pm, options);
  // With one plan to choose from, there is no need for a copy.
  if (options.memoryLimit >= 0 || options.solve || !options.chunks.empty() ||
      options.memoryPrice != 0)
    pm.addPass(createChoosePlan(options));
  else
    addPlan(pm, options, {options.solve});
  if (options.maxBytes >= 0)
    pm.addPass(createCheckBudget({options.maxBytes}));
  pm.addPass(createRecordPlan());
  pm.addPass(createRestoreFunctions());
  pm.addPass(createCheckPartitioned());
}

void dtensor::buildToStableHLOPipeline(OpPassManager &pm) {
  addInlining(pm);
  pm.addPass(createDTensorToStableHLO());
}

static void addPreparation(OpPassManager &pm) {
  addInlining(pm);
  pm.addPass(createAvoidUnsoundFolds());
  pm.addPass(createLowerToCore());
  pm.addPass(createScalarizeReducers());
  pm.addNestedPass<func::FuncOp>(createLowerRaggedDots());
}

void dtensor::buildToLMHLOPipeline(OpPassManager &pm,
                                   const LoweringOptions &options) {
  addPreparation(pm);

  // Packing for collectives is built first, so that fusion sees it.
  OpPassManager &tensors = pm.nest<func::FuncOp>();
  tensors.addPass(createFlattenCollectives());
  tensors.addPass(createLowerToGenerics());
  tensors.addPass(createCSEPass());
  tensors.addPass(createFuse());
  // On a GPU, the launches of the small parts would cost more than the copies.
  if (!options.gpu)
    tensors.addPass(createSplitKernels());

  // These two put buffer ops among the tensors. Nothing may reorder the program
  // between them and bufferization.
  tensors.addPass(createLowerIndexing({options.gpu}));
  pm.addPass(createDTensorToLMHLO());
  pm.addPass(createBufferize());

  // An update in place is a copy between equal views, until CSE makes them one.
  OpPassManager &buffers = pm.nest<func::FuncOp>();
  buffers.addPass(createCSEPass());
  buffers.addPass(createSimplify());
  buffers.addPass(createForwardCopies());
}

void dtensor::buildPlanMemoryPipeline(OpPassManager &pm,
                                      const LoweringOptions &options) {
  // Whatever allocates goes before the arena is planned, and whatever hides a
  // use behind a raw pointer goes after.
  pm.addPass(createLMHLOToNCCL());
  if (!options.gpu)
    pm.addNestedPass<func::FuncOp>(createUnfoldWindows());
  pm.addNestedPass<func::FuncOp>(createPackContractions());
  // Only a GPU communicates while it computes.
  if (options.gpu) {
    pm.addNestedPass<func::FuncOp>(createSinkWaits());
    pm.addNestedPass<func::FuncOp>(createMapToThreads());
  }
  pm.addNestedPass<func::FuncOp>(createPlanArena());
}

static void addScalarLowering(OpPassManager &pm,
                              const ExpandMathOptions &math) {
  pm.addPass(createLowerAsserts());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createConvertComplexToStandardPass());
  pm.addPass(createAvoidUnsoundFolds());
  pm.addPass(createConvertMathToFuncs());
  pm.addPass(createExpandMath(math));
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createFinalizeLLVM());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

void dtensor::buildEmitLLVMPipeline(OpPassManager &pm,
                                    const LoweringOptions &options) {
  pm.addPass(createContractionsToBlas({options.gpu}));
  pm.addPass(createNCCLToRuntime());
  // A loop that launches kernels calls the runtime anyway.
  if (!options.gpu)
    pm.addPass(createPollLoops());
  pm.addPass(options.gpu ? createOutlineGpuKernels() : createOutlineKernels());
  addScalarLowering(pm,
                    {/*approximates=*/true, /*emulatesBFloat16=*/!options.gpu});
}

void dtensor::buildPlainPlanMemoryPipeline(OpPassManager &pm) {
  addPreparation(pm);
  OpPassManager &tensors = pm.nest<func::FuncOp>();
  tensors.addPass(createFlattenCollectives());
  tensors.addPass(createConvertElementwiseToLinalgPass());
  tensors.addPass(createLowerPlainly());
  pm.addPass(createDTensorToLMHLO());
  pm.addPass(createBufferize());
  pm.addPass(createLMHLOToNCCL());
  pm.addNestedPass<func::FuncOp>(createPlanArena());
}

void dtensor::buildPlainEmitLLVMPipeline(OpPassManager &pm) {
  pm.addPass(createNCCLToRuntime());
  pm.addPass(createPollLoops());
  pm.addNestedPass<func::FuncOp>(createCopiesToLinalg());
  pm.addPass(createConvertLinalgToLoopsPass());
  addScalarLowering(pm, {/*approximates=*/false});
}

void dtensor::buildCollectivesToRuntimePipeline(OpPassManager &pm,
                                                StringRef initName) {
  // Coordinates have no tensors, so they are still there. One may become a
  // lookup in a constant tensor.
  pm.addPass(createDTensorToLMHLO());
  pm.addPass(createLMHLOToNCCL());
  bufferization::OneShotBufferizePassOptions lookups;
  lookups.copyBeforeWrite = true;
  lookups.dialectFilter = {"arith", "tensor"};
  pm.addPass(bufferization::createOneShotBufferizePass(lookups));
  pm.addPass(createNCCLToRuntime({initName.str()}));
}

namespace {
struct RuntimeOptions : PassPipelineOptions<RuntimeOptions> {
  Option<std::string> initName{
      *this, "init-name",
      llvm::cl::desc("The name of the function that splits the communicators"),
      llvm::cl::init("dtensor_init")};
};
} // namespace

void dtensor::registerPassesAndPipelines() {
  registerNestingPasses();
  registerDTensorTransformsPasses();
  registerDTensorConversionPasses();
  registerDTensorCodegenPasses();

  PassPipelineRegistration<PartitionOptions>(
      "dtensor-partition",
      "Turn a global program into an optimized per-device program",
      buildPartitionPipeline);
  PassPipelineRegistration<>(
      "dtensor-to-stablehlo",
      "Restate a per-device program as StableHLO, for XLA to run",
      buildToStableHLOPipeline);
  PassPipelineRegistration<RuntimeOptions>(
      "dtensor-collectives-to-runtime",
      "Lower the collectives of a bufferized program to calls of the runtime",
      [](OpPassManager &pm, const RuntimeOptions &options) {
        buildCollectivesToRuntimePipeline(pm, options.initName);
      });
  PassPipelineRegistration<LoweringOptions>(
      "dtensor-to-lmhlo",
      "Lower a per-device program to buffers and lmhlo collectives",
      buildToLMHLOPipeline);
  PassPipelineRegistration<LoweringOptions>(
      "dtensor-to-llvm",
      "Lower buffers with lmhlo or nccl ops to the LLVM dialect",
      [](OpPassManager &pm, const LoweringOptions &options) {
        buildPlanMemoryPipeline(pm, options);
        buildEmitLLVMPipeline(pm, options);
      });
}
