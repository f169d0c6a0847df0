//===- BlockExpander.cpp - Global ops to local ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "BlockExpander.h"

#include "../Layouts/ChooseSplit.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Manual.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Support/Debug.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::dtensor;

BlockExpander::Family &BlockExpander::addFamily(Value global,
                                                std::optional<Layout> layout) {
  Family &family = families.emplace_back(Family{builder.getInsertionBlock()});
  entries[global] = {&family, std::move(layout)};
  return family;
}

/// The split that the solver chose, if it did and that still fits.
OpSplit BlockExpander::getSplit(Operation *op, const OpRule &rule) {
  std::optional<OpSplit> split;
  if (Attribute attr = op->getDiscardableAttr(DTensorDialect::kSplitAttr))
    split = OpSplit::fromAttr(mesh, attr);
  if (!split || !rule.allows(*split))
    split = chooseSplit(op, rule, *this);
  DTENSOR_DEBUG(Expansion) << op->getName() << " at "
                           << describeLocation(op->getLoc()) << " is split as "
                           << split->toAttr(mesh);
  return *split;
}

std::optional<Layout> BlockExpander::getLayout(Value global) {
  if (auto found = entries.find(global); found != entries.end())
    return found->second.layout;
  if (auto pin = global.getDefiningOp<LayoutOp>())
    return pin.getLayout().resolve(getRank(global.getType()));
  return std::nullopt;
}

std::optional<Layout> BlockExpander::getWantedLayout(Value global) {
  if (auto found = requested.find(global); found != requested.end())
    return found->second;
  auto pin =
      global.hasOneUse() ? dyn_cast<LayoutOp>(*global.user_begin()) : nullptr;
  if (!pin)
    return std::nullopt;
  return pin.getLayout().resolve(getRank(global.getType()));
}

std::pair<const BlockExpander::Version *, double>
BlockExpander::findCheapest(const Family &family, Type type,
                            const Layout &layout) {
  for (const Version &version : family.versions)
    if (version.layout == layout)
      return {&version, 0};
  std::pair<const Version *, double> best(nullptr, 0);
  for (const Version &version : family.versions) {
    double cost = model.getBytesSent(type, version.layout, layout);
    if (!best.first || cost < best.second)
      best = {&version, cost};
  }
  return best;
}

static StringRef getShownName(Operation *op) {
  auto opaque = dyn_cast<OpaqueOp>(op);
  return opaque ? opaque.getCallee() : op->getName().getStringRef();
}

static StringRef describeUser(Operation *op) {
  if (isa<ManualOp>(op))
    return "a manual region";
  if (op->hasTrait<OpTrait::Elementwise>())
    return "an elementwise op";
  auto structured = dyn_cast<linalg::GenericOp>(op);
  if (!structured)
    return getShownName(op);
  return structured.getNumReductionLoops() == 0 ? "an elementwise op"
         : structured.getNumDpsInputs() > structured.getNumDpsInits()
             ? "a contraction"
             : "a reduction";
}

/// Looks past the pins that stand where their values are made, which the user
/// did not write, to the first op that they serve.
static Operation *skipPins(Operation *op) {
  while (isa<LayoutOp>(op) && op->getLoc() == op->getOperand(0).getLoc() &&
         !op->use_empty()) {
    Block *block = op->getBlock();
    op =
        *llvm::min_element(op->getUsers(), [&](Operation *lhs, Operation *rhs) {
          return block->findAncestorOpInBlock(*lhs)->isBeforeInBlock(
              block->findAncestorOpInBlock(*rhs));
        });
  }
  return op;
}

/// Says where `user` is, to a reader who has just been told of `loc`.
static std::string describePlace(Operation *user, Location loc) {
  auto own = user->getLoc()->findInstanceOf<FileLineColLoc>(),
       told = loc->findInstanceOf<FileLineColLoc>();
  if (!own)
    return "";
  std::string place = " on line " + std::to_string(own.getLine());
  if (!told || told.getFilename() != own.getFilename())
    place += " of " + llvm::sys::path::filename(own.getFilename()).str();
  return place;
}

/// Why `user` has the value of `loc` brought from the layout `from` to another.
static std::string explain(Operation *user, Location loc, const Layout &from) {
  std::string cause = from.partial.empty()
                          ? ""
                          : "each device holds only a part of the value, and ";

  if (isa<LayoutOp, RelayoutOp>(user))
    return cause + "the program asks for this layout";
  if (isa<func::ReturnOp>(user))
    return cause + "a result has this layout";
  if (isa<ManualReturnOp>(user))
    return cause + "a manual region returns it in this layout";
  if (user->getNumRegions() != 0 ? isa<RegionBranchOpInterface>(user)
                                 : user->hasTrait<OpTrait::IsTerminator>())
    return cause + "a loop or a branch carries it in this layout";
  return cause + describeUser(user).str() + describePlace(user, loc) +
         " needs this layout";
}

Value BlockExpander::getLocal(Value global, const Layout &layout) {
  Family &family = *entries.at(global).family;
  for (const Version &version : family.versions)
    if (version.layout == layout)
      return version.local;

  OpBuilder::InsertionGuard guard(builder);
  if (builder.getInsertionBlock() != family.block)
    builder.setInsertionPoint(family.block->findAncestorOpInBlock(
        *builder.getInsertionBlock()->getParentOp()));

  if (family.recipe) {
    Value result = family.recipe->getResult(0);
    requested[result] = layout;
    [[maybe_unused]] LogicalResult status = family.recipe.expand(*this);
    assert(succeeded(status) && "an op with a rule always expands");
  }
  Version source = *findCheapest(family, global.getType(), layout).first;
  if (source.layout == layout)
    return source.local;
  Operation *served = skipPins(user);
  // An argument is made on no line of the source.
  Location loc =
      served != user && isa<BlockArgument>(global) ? served->getLoc() : userLoc;
  auto why = [&] { return explain(served, loc, source.layout); };
  Value local = relayouts.create(loc, why, source.local, global.getType(),
                                 source.layout, layout);
  family.versions.push_back({layout, local});
  return local;
}

Value BlockExpander::getLocalEmpty(Value global, const Layout &layout) {
  auto type =
      dyn_cast<RankedTensorType>(getLocalType(global.getType(), layout));
  if (!type)
    return getLocal(global, layout);
  if (Block *block = builder.getInsertionBlock();
      type.hasStaticShape() && builder.getInsertionPoint() == block->end()) {
    Value &empty = empties[{block, type}];
    if (!empty || empty.getParentBlock() != block)
      empty = tensor::EmptyOp::create(builder, userLoc, type, ValueRange());
    return empty;
  }
  SmallVector<Value> dynamicSizes;
  Layout held = getLayout(global).value_or(layout);
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isStatic(size))
      continue;
    Value block = builder.createOrFold<tensor::DimOp>(
        userLoc, getLocal(global, held), dim);
    int64_t has = getNumShards(held.dims[dim]),
            wants = getNumShards(layout.dims[dim]);
    if (has != wants)
      block = createBlockSize(
          builder, userLoc, createAffine(builder, userLoc, block, has), wants);
    dynamicSizes.push_back(block);
  }
  return tensor::EmptyOp::create(builder, userLoc, type, dynamicSizes);
}

static InFlightDiagnostic emitGatherWarning(Operation *op) {
  InFlightDiagnostic warning = emitWarning(op->getLoc());
  // The C interface gives this as the warning's category.
  warning.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      StringRef("gather"));
  warning << "'" << getShownName(op) << "' ";
  return warning;
}

void BlockExpander::warnOfGather(Operation *op, Value global,
                                 const Layout &layout) {
  std::optional<Layout> held = getLayout(global);
  double bytes = getBytesSent(global, layout);
  if (!held || held->getSplitAxes().empty() || bytes == 0)
    return;

  bool grows =
      getNumShards(layout.getSplitAxes()) < getNumShards(held->getSplitAxes());
  emitGatherWarning(op) << "cannot keep its " << global.getType()
                        << (grows ? " split, and gathers it from "
                                  : " split as it is, and moves it from ")
                        << describe(LayoutAttr::get(mesh, *held)) << " to "
                        << describe(LayoutAttr::get(mesh, layout))
                        << ": each device sends "
                        << static_cast<int64_t>(std::llround(bytes))
                        << " bytes";
}

LogicalResult BlockExpander::finish(Operation *function) {
  eraseDeadOps(function);
  halos.finish(function);
  return failure(relayouts.hasFailed());
}

double BlockExpander::getLocalCost(Value global, const Layout &layout) {
  return getBytesSent(global, layout) * getExpectedGrowth(global.getType());
}

double BlockExpander::getBytesSent(Value global, const Layout &layout) {
  const Family &family = *entries.at(global).family;
  return family.recipe ? 0
                       : findCheapest(family, global.getType(), layout).second;
}

void BlockExpander::setLocal(Value global, Value local, const Layout &layout) {
  Family &family = freeValues.contains(global) ? *entries.at(global).family
                                               : addFamily(global, layout);
  family.versions.push_back({layout, local});
}

void BlockExpander::setAlias(Value global, Value source, const Layout &layout) {
  getLocal(source, layout);
  Family *family = entries.at(source).family;
  entries[global] = {family, layout};
}

Operation *BlockExpander::cloneLocal(Operation *op, ValueRange operands,
                                     TypeRange resultTypes) {
  IRMapping captured;
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    warnOfGather(op, use->get(), Layout(getRank(use->get().getType())));
    captured.map(use->get(), getReplicated(use->get()));
  });
  Operation *copy = builder.clone(*op, captured);
  copy->setOperands(operands);
  copy->removeDiscardableAttr(DTensorDialect::kSplitAttr);
  for (auto [result, type] : llvm::zip_equal(copy->getResults(), resultTypes))
    result.setType(type);

  // All tensors in the regions are whole, whatever their constraints say.
  copy->walk([](Operation *nested) {
    if (!isa<LayoutOp, RelayoutOp>(nested))
      return;
    nested->replaceAllUsesWith(nested->getOperands());
    nested->erase();
  });
  return copy;
}

void BlockExpander::expandReplicated(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  double held = 0, sent = 0;
  for (Value value :
       llvm::concat<Value>(ValueRange(inputs.getArrayRef()), op->getResults()))
    held += getRank(value.getType()) == 0 ? 0 : getTensorBytes(value.getType());
  // The solver may have had an input gathered already, where it was made.
  for (Value input : inputs)
    if (const Family &family = *entries.at(input).family; !family.recipe)
      sent +=
          model.getBytesSent(input.getType(), family.versions.front().layout,
                             Layout(getRank(input.getType())));
  if (held != 0 && getNumShards(getManualAxes(op)) < mesh.getNumDevices())
    emitGatherWarning(op)
        << "has no SPMD rule, so it runs replicated: each device holds "
        << formatCount(held) << " bytes for it, and sends " << formatCount(sent)
        << " to gather its inputs";

  // This comes first, so that `cloneLocal` finds nothing left to warn of.
  for (Value input : inputs)
    getReplicated(input);
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return getReplicated(value); });
  Operation *copy = cloneLocal(op, operands, op->getResultTypes());

  for (auto [global, local] :
       llvm::zip_equal(op->getResults(), copy->getResults()))
    setLocal(global, local, Layout(getRank(global.getType())));
}

LogicalResult BlockExpander::expandOp(Operation *op) {
  setUser(op, op->getLoc());
  auto expander = dyn_cast<SpmdExpander>(op);
  if (!expander) {
    expandReplicated(op);
    return success();
  }
  if (std::optional<OpRule> rule =
          freeValues.rulesOut(op) ? std::nullopt : expander.getRule();
      rule && freeValues.visit(op, *rule)) {
    addFamily(op->getResult(0), std::nullopt).recipe = expander;
    return success();
  }
  return expander.expand(*this);
}

LogicalResult BlockExpander::expandBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    if (failed(expandOp(&op)))
      return failure();
  if (Operation *end = block.getTerminator(); isa<ManualReturnOp>(end))
    setUser(end, end->getLoc());
  return success();
}
