//===- OutlineKernels.cpp - Structured ops as functions of loops ----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "LoopOrder.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_OUTLINEKERNELS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// A strided copy is a kernel like any other; the rest become `memcpy`.
static void lowerStridedCopy(RewriterBase &rewriter, memref::CopyOp copy) {
  MemRefType source = getBufferType(copy.getSource());
  if (source.hasStaticShape() && source.getLayout().isIdentity() &&
      source == copy.getTarget().getType())
    return;
  rewriter.setInsertionPoint(copy);
  AffineMap identity = rewriter.getMultiDimIdentityMap(source.getRank());
  createMappedCopy(rewriter, copy.getLoc(), copy.getSource(), identity,
                   copy.getTarget(), identity);
  rewriter.eraseOp(copy);
}

namespace {
/// Copies an op into a function whose buffer arguments are whole buffers. The
/// views and constants that the op uses are made again inside.
class KernelCloner {
public:
  explicit KernelCloner(Operation *op);

  /// Null if the op uses a buffer that a bare pointer cannot describe.
  OwningOpRef<func::FuncOp> kernel;
  SmallVector<Value> arguments;

private:
  void import(Value value);

  OpBuilder builder;
  IRMapping mapping;
};
} // namespace

void KernelCloner::import(Value value) {
  if (mapping.contains(value))
    return;
  Operation *producer = value.getDefiningOp();
  bool isView =
      isa<MemRefType>(value.getType()) && getRootBuffer(value) != value;
  if (isView || (producer && (producer->hasTrait<OpTrait::ConstantLike>() ||
                              isa<memref::GetGlobalOp>(producer)))) {
    for (Value operand : producer->getOperands())
      import(operand);
    builder.clone(*producer, mapping);
    return;
  }
  arguments.push_back(value);
  mapping.map(value,
              kernel->front().addArgument(value.getType(), value.getLoc()));
}

KernelCloner::KernelCloner(Operation *op) : builder(op->getContext()) {
  kernel = func::FuncOp::create(op->getLoc(), "kernel",
                                builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(kernel->addEntryBlock());
  for (Value operand : op->getOperands())
    import(operand);
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { import(use->get()); });
  builder.clone(*op, mapping);
  func::ReturnOp::create(builder, op->getLoc());

  kernel->setType(
      builder.getFunctionType(kernel->front().getArgumentTypes(), {}));
  kernel->setPrivate();
  kernel->setNoInline(true);
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    auto type = dyn_cast<BaseMemRefType>(argument.getType());
    if (!type)
      continue;
    if (!type.hasStaticShape() || type.getNumElements() == 0 ||
        !cast<MemRefType>(type).getLayout().isIdentity() ||
        argument.getDefiningOp<arith::SelectOp>()) {
      kernel = nullptr;
      return;
    }
    kernel->setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                       builder.getUnitAttr());
  }
}

/// A hash that equivalent kernels share.
static size_t hashKernel(func::FuncOp kernel) {
  llvm::hash_code code = hash_value(kernel.getFunctionType());
  kernel.getBody().walk([&](Operation *op) {
    code = llvm::hash_combine(code, op->getName(), op->hashProperties());
  });
  return code;
}

namespace {
struct OutlineKernelsPass
    : dtensor::impl::OutlineKernelsBase<OutlineKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    IRRewriter rewriter(&getContext());
    module.walk([&](memref::CopyOp copy) { lowerStridedCopy(rewriter, copy); });

    SmallVector<linalg::LinalgOp> ops;
    module.walk([&](linalg::LinalgOp op) { ops.push_back(op); });
    SymbolTable symbols(module);
    unsigned numKernels = 0;
    std::unordered_map<size_t, SmallVector<func::FuncOp, 1>> kernels;
    for (linalg::LinalgOp op : ops) {
      if (llvm::is_contained(op.getStaticLoopRanges(), 0)) {
        rewriter.eraseOp(op);
        continue;
      }
      // An op on scalars is less work than a call.
      if (op.getNumLoops() == 0)
        continue;
      KernelCloner cloner(op);
      if (!cloner.kernel)
        continue;
      auto &similar = kernels[hashKernel(*cloner.kernel)];
      auto *equal = llvm::find_if(similar, [&](func::FuncOp other) {
        return OperationEquivalence::isRegionEquivalentTo(
            &other.getBody(), &cloner.kernel->getBody(),
            OperationEquivalence::IgnoreLocations);
      });
      if (equal == similar.end()) {
        equal = &similar.emplace_back(cloner.kernel.release());
        equal->setName("kernel." + std::to_string(++numKernels));
        symbols.insert(*equal);
      }
      rewriter.setInsertionPoint(op);
      rewriter.replaceOpWithNewOp<func::CallOp>(op, *equal, cloner.arguments);
    }

    WalkResult result = module.walk([&](linalg::LinalgOp op) -> WalkResult {
      Location loc = op.getLoc();
      if (!op.hasPureBufferSemantics() ||
          failed(lowerToOrderedLoops(rewriter, generalize(rewriter, op))))
        return emitError(loc, "cannot lower this op to loops");
      return success();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
