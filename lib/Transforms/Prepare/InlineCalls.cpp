//===- InlineCalls.cpp - Inlining calls -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Support/Limits.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Transforms/Prepare.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SCCIterator.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_INLINECALLS
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static void inlineCall(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  bool keepLayouts = !isPerDevice(callee);
  // A callee that is all on the mesh it names stays there.
  MeshAttr mesh = getOwnMesh(callee);
  if (mesh && getNamedMeshes(callee).size() > 1)
    mesh = {};
  auto pin = [&](Value value, LayoutAttr layout) -> Value {
    if (!layout && mesh)
      layout = LayoutAttr::getOpen(mesh, value.getType());
    if (!layout || !keepLayouts || !isa<RankedTensorType>(value.getType()))
      return value;
    return LayoutOp::create(builder, call.getLoc(), value, layout);
  };

  IRMapping mapping;
  for (auto [index, operand] : llvm::enumerate(call.getOperands()))
    mapping.map(callee.getArgument(index),
                pin(operand, getArgLayout(callee, index)));
  for (Operation &op : callee.front().without_terminator()) {
    Operation *copy = builder.clone(op, mapping);
    // A scalar has no layout to pin, so its readers name the mesh.
    auto isScalarArgument = [](Value value) {
      return isa<BlockArgument>(value) &&
             !isa<RankedTensorType>(value.getType());
    };
    if (mesh && keepLayouts && llvm::any_of(op.getOperands(), isScalarArgument))
      copy->setAttr(DTensorDialect::kMeshAttr, mesh);
  }
  for (auto [index, returned] :
       llvm::enumerate(callee.front().getTerminator()->getOperands()))
    call.getResult(index).replaceAllUsesWith(
        pin(mapping.lookup(returned), getResultLayout(callee, index)));
  call.erase();
}

FailureOr<bool> dtensor::inlineCalls(ModuleOp module) {
  // A lone function can call only itself.
  if (llvm::hasSingleElement(*module.getBody()) &&
      isa<func::FuncOp>(module.getBody()->front()))
    return false;
  SymbolTableCollection symbols;
  const CallGraph graph(module);

  // The size of each function that can be inlined, once its own calls are.
  DenseMap<func::FuncOp, int64_t> sizes;
  SetVector<func::FuncOp> inlined;
  SmallVector<std::pair<func::CallOp, func::FuncOp>> calls;
  int64_t total = 0;
  for (auto scc = llvm::scc_begin(&graph); !scc.isAtEnd(); ++scc) {
    for (const CallGraphNode *node : *scc) {
      if (node->isExternal())
        continue;
      auto function =
          dyn_cast<func::FuncOp>(node->getCallableRegion()->getParentOp());
      if (!function)
        continue;
      int64_t size = 0;
      function.walk([&](Operation *op) {
        ++size;
        auto call = dyn_cast<func::CallOp>(op);
        if (!call)
          return;
        auto callee = sizes.find(symbols.lookupNearestSymbolFrom<func::FuncOp>(
            call, call.getCalleeAttr()));
        if (callee == sizes.end())
          return;
        size += callee->second;
        calls.emplace_back(call, callee->first);
      });
      if ((total += size) > limits::kInlinedOps)
        return function.emitError("program has more than ")
               << limits::kInlinedOps << " ops once its calls are inlined";
      if (!scc.hasCycle() && function.getBody().hasOneBlock())
        sizes[function] = size;
    }
  }

  for (auto [call, callee] : calls) {
    inlineCall(call, callee);
    inlined.insert(callee);
  }
  if (inlined.empty())
    return false;
  SymbolUserMap users(symbols, module);
  for (func::FuncOp function : inlined)
    if (function.isPrivate() && users.useEmpty(function))
      function.erase();
  return true;
}

namespace {
struct InlineCallsPass : dtensor::impl::InlineCallsBase<InlineCallsPass> {
  void runOnOperation() override {
    FailureOr<bool> changed = inlineCalls(getOperation());
    if (failed(changed))
      signalPassFailure();
    else if (!*changed)
      markAllAnalysesPreserved();
  }
};
} // namespace
