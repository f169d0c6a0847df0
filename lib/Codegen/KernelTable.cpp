//===- KernelTable.cpp - One function for each distinct op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "KernelTable.h"
#include "dtensor/Utils/Buffers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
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
  // A buffer that is chosen at run time may be any of the others.
  bool mayAlias = llvm::any_of(arguments, [](Value argument) {
    return isa<BaseMemRefType>(argument.getType()) &&
           argument.getDefiningOp<arith::SelectOp>();
  });
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    auto type = dyn_cast<BaseMemRefType>(argument.getType());
    if (!type)
      continue;
    if (!type.hasStaticShape() || type.getNumElements() == 0 ||
        !cast<MemRefType>(type).getLayout().isIdentity()) {
      kernel = nullptr;
      return;
    }
    if (!mayAlias)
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

func::FuncOp KernelTable::add(Operation *op,
                              SmallVectorImpl<Value> &arguments) {
  KernelCloner cloner(op);
  if (!cloner.kernel)
    return {};
  arguments.append(cloner.arguments);
  auto &similar = byHash[hashKernel(*cloner.kernel)];
  auto *equal = llvm::find_if(similar, [&](func::FuncOp other) {
    return other.getArgAttrsAttr() == cloner.kernel->getArgAttrsAttr() &&
           OperationEquivalence::isRegionEquivalentTo(
               &other.getBody(), &cloner.kernel->getBody(),
               OperationEquivalence::IgnoreLocations);
  });
  if (equal != similar.end())
    return *equal;
  func::FuncOp kernel = similar.emplace_back(cloner.kernel.release());
  kernels.push_back(kernel);
  kernel.setName((prefix + Twine(kernels.size())).str());
  symbols.insert(kernel);
  return kernel;
}
