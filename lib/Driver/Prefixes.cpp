//===- Prefixes.cpp - Programs that stop short ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Driver/Compiler.h"

#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using dtensor_runtime::Image;
using dtensor_runtime::Target;

/// Whether `value` is computed, and a function could return it.
static bool isWorthComparing(OpResult value) {
  Operation *op = value.getOwner();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (op->hasTrait<OpTrait::ConstantLike>() || isa<tensor::EmptyOp>(op))
    return false;
  return type ? type.hasStaticShape() : value.getType().isIntOrFloat();
}

/// Ends `function` after `last`, returning what later ops would have used.
static void truncate(func::FuncOp function, Operation *last) {
  Block &body = function.front();
  SmallVector<Value> live;
  for (Operation &op : llvm::make_range(body.begin(), ++last->getIterator()))
    for (OpResult result : op.getResults())
      if (isWorthComparing(result) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return last->isBeforeInBlock(body.findAncestorOpInBlock(*user));
          }))
        live.push_back(result);
  while (&body.back() != last)
    body.back().erase();

  auto builder = OpBuilder::atBlockEnd(&body);
  func::ReturnOp::create(builder, last->getLoc(), live);
  function.removeResAttrsAttr();
  function.setFunctionType(builder.getFunctionType(
      function.getArgumentTypes(), ValueRange(live).getTypes()));
}

static func::FuncOp getFunction(ModuleOp module) {
  return *module.getOps<func::FuncOp>().begin();
}

namespace {
class ProgramPrefixes final : public dtensor_runtime::Prefixes {
public:
  ProgramPrefixes(Program &program, OwningOpRef<ModuleOp> module,
                  CodeOptions options)
      : program(program), module(std::move(module)),
        options(std::move(options)) {}

  size_t getNumOps() override {
    return getFunction(*module).front().getOperations().size();
  }

  std::pair<Image, Image> compileThrough(size_t op) override {
    return unwrap(program.compileVariant(*cutAfter(op), options));
  }

  std::optional<Image> compileWideThrough(size_t op) override {
    return unwrap(program.compileWideVariant(*cutAfter(op)));
  }

  std::string describe(size_t index) override {
    Operation *op = getOp(*module, index);
    std::string name = isa<LayoutOp, RelayoutOp, func::ReturnOp>(op)
                           ? "a change of layout"
                           : "'" + op->getName().getStringRef().str() + "'";
    return name + " at " + describeLocation(op->getLoc());
  }

private:
  OwningOpRef<ModuleOp> cutAfter(size_t op) {
    OwningOpRef<ModuleOp> prefix = module->clone();
    if (op + 1 != getNumOps())
      truncate(getFunction(*prefix), getOp(*prefix, op));
    return prefix;
  }

  static Operation *getOp(ModuleOp module, size_t index) {
    return &*std::next(getFunction(module).front().begin(),
                       static_cast<ptrdiff_t>(index));
  }

  Program &program;
  OwningOpRef<ModuleOp> module;
  CodeOptions options;
};
} // namespace

std::unique_ptr<dtensor_runtime::Prefixes>
Compiler::getPrefixes(const std::string &entry) {
  OwningOpRef<ModuleOp> module = unwrap(program.isolate(entry));
  if (!module)
    return nullptr;
  // The search runs in one process, and so with no GPU.
  CodeOptions onHost = options;
  if (onHost.target == Target::Cuda)
    onHost.target = Target::EmulatedCuda;
  return std::make_unique<ProgramPrefixes>(program, std::move(module), onHost);
}
