//===- ProfileMemory.cpp - The memory of a per-device program -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/Functions.h"

#include "mlir/Pass/PassManager.h"

#include <map>

using namespace mlir;
using namespace mlir::dtensor;

static void buildProfiling(OpPassManager &pm) {
  LoweringOptions options;
  buildToLMHLOPipeline(pm, options);
  buildPlanMemoryPipeline(pm, options);
}

void dtensor::addProfilingDialects(DialectRegistry &registry) {
  OpPassManager pm(ModuleOp::getOperationName());
  buildProfiling(pm);
  pm.getDependentDialects(registry);
}

OwningOpRef<ModuleOp> dtensor::extractStages(ArrayRef<func::FuncOp> functions) {
  auto module = functions.front()->getParentOfType<ModuleOp>();
  OwningOpRef<ModuleOp> extracted = ModuleOp::create(module.getLoc());
  SymbolTable symbols(*extracted);
  for (Operation &op : module.getOps())
    if (isa<SymbolOpInterface>(op) && !isa<func::FuncOp>(op))
      symbols.insert(op.clone());
  for (auto [index, function] : llvm::enumerate(functions)) {
    func::FuncOp stage = func::FuncOp(function).clone();
    stage.setName("stage." + std::to_string(index));
    stage.setPublic();
    symbols.insert(stage);
  }
  return extracted;
}

LogicalResult dtensor::verifyNoCalls(ArrayRef<func::FuncOp> functions) {
  auto refuse = [](func::CallOp call) -> WalkResult {
    return call.emitOpError(
        "cannot be run: its callee is recursive or has no body");
  };
  return success(llvm::none_of(functions, [&](func::FuncOp function) {
    return function.walk(refuse).wasInterrupted();
  }));
}

FailureOr<ProgramMemory>
dtensor::profileMemory(ArrayRef<func::FuncOp> functions) {
  if (failed(verifyNoCalls(functions)))
    return failure();
  OwningOpRef<ModuleOp> lowered = extractStages(functions);
  PassManager pm(lowered->getContext());
  pm.enableVerifier(false);
  buildProfiling(pm);
  if (failed(pm.run(*lowered)))
    return failure();

  // A device that is in several meshes holds what each of them needs.
  ProgramMemory memory;
  std::map<std::pair<StringRef, int64_t>, int64_t> devices;
  for (auto [function, stage] :
       llvm::zip_equal(functions, lowered->getOps<func::FuncOp>())) {
    int64_t bytes = memory.stages.emplace_back(stage).peakBytes;
    memory.peakBytes = std::max(memory.peakBytes, bytes);
    if (MeshAttr mesh = getOwnMesh(function); mesh && functions.size() > 1)
      for (int64_t position : llvm::seq(mesh.getNumDevices()))
        memory.peakBytes = std::max(
            memory.peakBytes,
            devices[{mesh.getKind(), mesh.getDeviceId(position)}] += bytes);
  }
  return memory;
}

llvm::json::Value dtensor::toJSON(const ProgramMemory &memory) {
  using llvm::json::Array;
  using llvm::json::Object;
  Array stages;
  for (const MemoryProfile &profile : memory.stages) {
    Array timeline, largest;
    for (const MemoryProfile::Sample &sample : profile.samples)
      timeline.push_back(Object{{"location", describeLocation(sample.loc)},
                                {"bytes", sample.bytes}});
    for (const MemoryProfile::Buffer &buffer : profile.largest)
      largest.push_back(
          Object{{"location", describeLocation(buffer.loc)},
                 {"type", llvm::formatv("{0}", buffer.type).str()},
                 {"bytes", buffer.bytes},
                 {"boundary", buffer.isBoundary}});
    stages.push_back(Object{{"peak_memory", profile.peakBytes},
                            {"boundary_bytes", profile.boundaryBytes},
                            {"timeline", std::move(timeline)},
                            {"largest", std::move(largest)}});
  }
  return Object{{"peak_memory", memory.peakBytes},
                {"meshes", std::move(stages)}};
}
