//===- SplitMeshes.cpp - One function a mesh ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "MeshFunctions.h"
#include "dtensor/Dialect/DTensor/Channels.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Loops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SPLITMESHES
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

/// Makes `functions` one program, whose arguments and results are theirs in
/// order, unless they already say otherwise.
static void link(ArrayRef<func::FuncOp> functions) {
  StringAttr given, name = func::FuncOp(functions.front()).getNameAttr();
  for (func::FuncOp function : functions) {
    if (!given)
      given = function->getAttrOfType<StringAttr>(DTensorDialect::kProgramAttr);
    if (function.getName() == "main")
      name = function.getNameAttr();
  }

  Builder builder(name.getContext());
  int64_t numArguments = 0, numResults = 0;
  auto number = [&](MutableArrayRef<NamedAttrList> all, int64_t &count) {
    for (NamedAttrList &attrs : all) {
      if (!attrs.get(DTensorDialect::kIndexAttr))
        attrs.set(DTensorDialect::kIndexAttr, builder.getI64IntegerAttr(count));
      ++count;
    }
  };
  for (func::FuncOp function : functions) {
    function->setAttr(DTensorDialect::kProgramAttr, given ? given : name);
    BoundaryAttrs attrs(function);
    number(attrs.arguments, numArguments);
    number(attrs.results, numResults);
    attrs.applyTo(function);
  }
}

/// Links the functions that send to each other.
static void linkPrograms(ModuleOp module, const Channels &channels) {
  llvm::EquivalenceClasses<Operation *> programs;
  for (const auto &[key, channel] : channels)
    programs.unionSets(channel.send->getParentOfType<func::FuncOp>(),
                       channel.recv->getParentOfType<func::FuncOp>());
  llvm::MapVector<Operation *, SmallVector<func::FuncOp>> members;
  for (auto function : module.getOps<func::FuncOp>())
    if (programs.contains(function))
      members[programs.getLeaderValue(function)].push_back(function);
  for (const auto &[leader, functions] : members)
    link(functions);
}

//===----------------------------------------------------------------------===//
// Splitting
//===----------------------------------------------------------------------===//

namespace {
/// Builds the function of each mesh in turn. All keep the order of the one that
/// they come from, so the transfers added here cannot deadlock.
class Splitter {
public:
  Splitter(func::FuncOp function, const MeshAssignment &assignment,
           KeyMaker &keyMaker)
      : function(function), assignment(assignment), keyMaker(keyMaker),
        builder(function.getContext()) {}

  /// Checks that whatever has receivers can be sent to them.
  LogicalResult verify();
  /// Returns a function that is in no module.
  func::FuncOp createPart(unsigned index);

private:
  void cloneBlock(Block &block, Region &into);
  void cloneControl(Operation *op);
  void share(Value value);

  func::FuncOp function;
  const MeshAssignment &assignment;
  KeyMaker &keyMaker;
  /// For each value and receiver.
  DenseMap<std::pair<Value, unsigned>, StringAttr> keys;

  OpBuilder builder;
  unsigned mesh = 0;
  IRMapping mapping;
};
} // namespace

LogicalResult Splitter::verify() {
  SmallVector<Value> shared(function.getArguments());
  for (Operation *op : assignment.getOps())
    llvm::append_range(shared, op->getOperands());
  return success(llvm::all_of(shared, [&](Value value) {
    auto emit = [&] { return emitError(value.getLoc()); };
    return assignment.getReceivers(value).none() ||
           succeeded(verifyTransferable(emit, value.getType()));
  }));
}

/// Builds this mesh's end of the transfers of `value` to its receivers.
void Splitter::share(Value value) {
  ArrayRef<MeshAttr> meshes = assignment.getMeshes();
  MeshAssignment::MeshSet receivers = assignment.getReceivers(value);
  for (unsigned receiver : receivers.set_bits()) {
    StringAttr &key = keys[{value, receiver}];
    if (!key)
      key = keyMaker.make(function);
    Type type = value.getType();
    if (assignment.getSender(value) == mesh)
      SendOp::create(builder, value.getLoc(), mapping.lookup(value), key,
                     meshes[receiver], LayoutAttr());
    else if (receiver == mesh)
      mapping.map(value,
                  RecvOp::create(builder, value.getLoc(), type, key,
                                 LayoutAttr::getOpen(meshes[mesh], type)));
  }
}

/// Clones a loop, a branch or a terminator with the values of this mesh alone.
void Splitter::cloneControl(Operation *op) {
  SmallVector<Value> operands;
  for (OpOperand &use : op->getOpOperands())
    if (assignment.getMeshes(use).test(mesh))
      operands.push_back(mapping.lookup(use.get()));
  SmallVector<Value> results;
  for (Value result : op->getResults())
    if (assignment.getMeshes(result).test(mesh))
      results.push_back(result);
  Operation *copy = builder.insert(Operation::create(
      op->getLoc(), op->getName(), ValueRange(results).getTypes(), operands,
      op->getDiscardableAttrDictionary(), op->getPropertiesStorage(),
      /*successors=*/{}, op->getNumRegions()));
  mapping.map(results, copy->getResults());
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), copy->getRegions()))
    for (Block &block : from)
      cloneBlock(block, to);
}

void Splitter::cloneBlock(Block &block, Region &into) {
  OpBuilder::InsertionGuard guard(builder);
  Block *copy = builder.createBlock(&into);
  auto loop = dyn_cast<scf::ForOp>(block.getParentOp());
  for (Value argument : block.getArguments())
    if (assignment.getMeshes(argument).test(mesh) ||
        (loop && argument == loop.getInductionVar()))
      mapping.map(argument,
                  copy->addArgument(argument.getType(), argument.getLoc()));
  for (Value argument : block.getArguments())
    share(argument);

  for (Operation &op : block.without_terminator()) {
    if (assignment.getMeshes(&op).test(mesh)) {
      if (isLoopOrBranch(&op))
        cloneControl(&op);
      else if (isa<CopyLikeOp>(op))
        mapping.map(op.getResult(0), mapping.lookup(op.getOperand(0)));
      else
        builder.clone(op, mapping);
    }
    for (Value result : op.getResults())
      share(result);
  }
  cloneControl(block.getTerminator());
}

func::FuncOp Splitter::createPart(unsigned index) {
  mesh = index;
  mapping.clear();
  MeshAttr attr = assignment.getMeshes()[mesh];
  auto part = cast<func::FuncOp>(function->cloneWithoutRegions());
  part.setName((function.getName() + "." + Twine(mesh)).str());
  cloneBlock(function.front(), part.getBody());
  part.walk([](Operation *op) {
    op->removeAttr(DTensorDialect::kMeshesAttr);
    op->removeAttr(DTensorDialect::kMeshAttr);
  });
  part->setAttr(DTensorDialect::kMeshAttr, attr);

  BoundaryAttrs all(function), own = all;
  own.arguments.clear();
  own.results.clear();
  for (BlockArgument argument : function.getArguments())
    if (assignment.getHome(argument) == mesh)
      own.arguments.push_back(all.arguments[argument.getArgNumber()]);
  for (auto [result, attrs] : llvm::enumerate(all.results))
    if (assignment.getResultMesh(result) == mesh)
      own.results.push_back(attrs);
  part.setFunctionType(
      builder.getFunctionType(part.front().getArgumentTypes(),
                              part.front().getTerminator()->getOperandTypes()));
  own.applyTo(part);
  return part;
}

/// In a function on one mesh, a copy only changes the layout.
static void lowerLocalCopy(Operation *op) {
  Value value = op->getOperand(0);
  auto copy = dyn_cast<CopyToMeshOp>(op);
  if (copy && isa<RankedTensorType>(value.getType())) {
    OpBuilder builder(op);
    value = RelayoutOp::create(builder, op->getLoc(), value, copy.getLayout());
  }
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

namespace {
struct SplitMeshesPass : dtensor::impl::SplitMeshesBase<SplitMeshesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Channels> channels = findChannels(module);
    if (failed(channels))
      return signalPassFailure();
    linkPrograms(module, *channels);

    SymbolTable symbols(module);
    KeyMaker keys(module);
    auto split = [&](func::FuncOp function,
                     const MeshAssignment &assignment) -> LogicalResult {
      if (!SymbolTable::symbolKnownUseEmpty(function, module))
        return function.emitError(
            "spans several meshes, so calls of it must be inlined");
      Splitter splitter(function, assignment, keys);
      if (failed(splitter.verify()))
        return failure();
      link(function);
      for (unsigned mesh : llvm::seq(assignment.getMeshes().size()))
        symbols.insert(splitter.createPart(mesh), function->getIterator());
      symbols.erase(function);
      return success();
    };
    FailureOr<bool> wasSplit =
        forEachSpanningFunction(module, MeshAssignment::DeadOps::Drop, split);
    if (failed(wasSplit))
      return signalPassFailure();
    bool changed = *wasSplit || !channels->empty();

    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](Operation *op) {
        if (!isa<CopyToMeshOp, CopyLikeOp>(op))
          return;
        lowerLocalCopy(op);
        changed = true;
      });
    if (!changed)
      markAllAnalysesPreserved();
  }
};
} // namespace
