//===- OutlineGpuKernels.cpp - Split host code from GPU code --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// The functions called here are declared in dtensor/Runtime/ABI.h.
//
//===----------------------------------------------------------------------===//

#include "../KernelTable.h"
#include "Threads.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_OUTLINEGPUKERNELS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

template <typename... OpTs>
static bool contains(Operation *root) {
  auto stop = [](Operation *op) {
    return isa<OpTs...>(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(stop).wasInterrupted();
}

/// Gives each store, or loop of stores, that the host would run to one thread.
static void moveStoresToThreads(func::FuncOp function) {
  function.getBody().walk<WalkOrder::PreOrder>([](Operation *op) {
    if (isa<scf::ParallelOp>(op))
      return WalkResult::skip();
    if (op->getNumResults() != 0 || !contains<memref::StoreOp>(op) ||
        contains<scf::ParallelOp, func::CallOp>(op))
      return WalkResult::advance();
    OpBuilder builder(op);
    enterThreads(builder, op->getLoc(), {});
    op->moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
    return WalkResult::skip();
  });
}

static bool isHostLoad(Operation *op) {
  return isa<memref::LoadOp>(op) && !op->getParentOfType<scf::ParallelOp>();
}

/// The host reads a constant where it lies; everything else gets a copy.
static void upload(memref::GetGlobalOp global, SymbolTable &symbols) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(global->getUses()));
  llvm::erase_if(uses,
                 [](OpOperand *use) { return isHostLoad(use->getOwner()); });
  if (uses.empty())
    return;
  ImplicitLocOpBuilder b(global.getLoc(), global);
  if (auto threads = global->getParentOfType<scf::ParallelOp>())
    global->moveBefore(threads);
  b.setInsertionPointAfter(global);
  Value size = arith::ConstantIndexOp::create(b, getNumBytes(global));
  Operation *call =
      createRuntimeCall(b, b.getLoc(), symbols, "dtensorUpload",
                        {createDataPointer(b, b.getLoc(), global), size},
                        MemRefType::get(1, b.getI8Type()));
  Value copy = memref::ViewOp::create(b, global.getType(), call->getResult(0),
                                      arith::ConstantIndexOp::create(b, 0),
                                      ValueRange());
  for (OpOperand *use : uses)
    use->set(copy);
}

/// Makes the host fetch the element of `load` from the device.
static void download(memref::LoadOp load, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  Value element = load.getMemRef();
  if (size_t rank = load.getIndices().size()) {
    SmallVector<OpFoldResult> ones(rank, b.getIndexAttr(1));
    element = memref::SubViewOp::create(
        b, element, getAsOpFoldResult(load.getIndices()), ones, ones);
  }
  auto atEntry =
      OpBuilder::atBlockBegin(&load->getParentOfType<func::FuncOp>().front());
  Value slot = memref::AllocaOp::create(atEntry, b.getLoc(),
                                        MemRefType::get({}, load.getType()));
  createRuntimeCall(b, b.getLoc(), symbols, "dtensorDownload",
                    {createDataPointer(b, b.getLoc(), slot),
                     createDataPointer(b, b.getLoc(), element),
                     arith::ConstantIndexOp::create(b, getNumBytes(slot))});
  load->setOperands(slot);
}

/// Turns a function round a loop into that of one trip, whose number is the new
/// first argument.
static LogicalResult makeThread(func::FuncOp kernel) {
  scf::ParallelOp loop = *kernel.getOps<scf::ParallelOp>().begin();
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  if (failed(kernel.insertArgument(0, b.getIndexType(), nullptr, b.getLoc())))
    return failure();
  kernel.setNoInline(false);
  Value thread = kernel.getArgument(0);
  Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, thread,
                                       loop.getUpperBound().front());
  IRRewriter rewriter(b);
  rewriter.eraseOp(loop.getBody()->getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(),
                             scf::IfOp::create(b, exists).thenYield(), thread);
  rewriter.eraseOp(loop);
  return success();
}

static LogicalResult outline(scf::ParallelOp loop, KernelTable &kernels) {
  if (loop.getNumLoops() != 1 || loop.getNumResults() != 0 ||
      !isZeroInteger(loop.getLowerBound().front()) ||
      !isOneInteger(loop.getStep().front()) ||
      !getConstantIntValue(loop.getUpperBound().front()) ||
      contains<func::CallOp>(loop))
    return loop.emitOpError("cannot run on a GPU");
  Value numThreads = loop.getUpperBound().front();
  if (*getConstantIntValue(numThreads) > 0) {
    SmallVector<Value> arguments{numThreads};
    func::FuncOp kernel = kernels.add(loop, arguments);
    if (!kernel)
      return emitError(loop.getLoc(),
                       "this needs buffers of static shape to run on a GPU");
    OpBuilder builder(loop);
    func::CallOp::create(builder, loop.getLoc(), kernel, arguments);
  }
  loop.erase();
  return success();
}

static LogicalResult split(func::FuncOp function, SymbolTable &symbols,
                           KernelTable &kernels) {
  moveStoresToThreads(function);
  function.walk([&](memref::GetGlobalOp global) { upload(global, symbols); });
  SmallVector<scf::ParallelOp> loops;
  WalkResult result =
      function.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (isa<memref::AllocOp, memref::CopyOp, linalg::LinalgOp>(op))
          return op->emitOpError(
              "cannot run on a GPU: sizes must be static, and "
              "--dtensor-map-to-threads must have run");
        if (auto loop = dyn_cast<scf::ParallelOp>(op)) {
          loops.push_back(loop);
          return WalkResult::skip();
        }
        if (auto load = dyn_cast<memref::LoadOp>(op);
            load && !load.getMemRef().getDefiningOp<memref::GetGlobalOp>())
          download(load, symbols);
        return WalkResult::advance();
      });
  return success(!result.wasInterrupted() &&
                 llvm::all_of(loops, [&](scf::ParallelOp loop) {
                   return succeeded(outline(loop, kernels));
                 }));
}

namespace {
struct OutlineGpuKernelsPass
    : dtensor::impl::OutlineGpuKernelsBase<OutlineGpuKernelsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    KernelTable kernels(symbols, kGpuKernelPrefix);
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      // The tables that split the communicators are for the host.
      if (function.getName() != kInitFunction &&
          failed(split(function, symbols, kernels)))
        return signalPassFailure();
    for (func::FuncOp kernel : kernels.getKernels())
      if (failed(makeThread(kernel)))
        return signalPassFailure();
  }
};
} // namespace
