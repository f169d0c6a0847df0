//===- MeshAssignment.cpp - Which mesh runs each op -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Bindings flow forward from layouts, and then needs flow backward from bound
// ops and from results. Each is swept over the ops until nothing changes, which
// takes more than two sweeps only where values pass round a loop.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/MeshAssignment.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Loops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

using MeshSet = MeshAssignment::MeshSet;

/// The value that stands for `value` and for those that must be where it is.
static Value getSlot(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    return loop.getRegionIterArgs()[result.getResultNumber()];
  if (auto loop = value.getDefiningOp<scf::WhileOp>())
    return loop.getAfterArguments()[result.getResultNumber()];
  return value;
}

/// The loop or the branch that `op` is, or ends a region of.
static Operation *getControlOp(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>())
    op = op->getParentOp();
  return isLoopOrBranch(op) ? op : nullptr;
}

/// The operands that `op` reads, and the values that its regions capture.
static SmallVector<Value> getInputs(Operation *op) {
  if (auto copy = dyn_cast<CopyLikeOp>(op))
    return {copy.getInput()};
  SmallVector<Value> inputs(op->getOperands());
  visitUsedValuesDefinedAbove(
      op->getRegions(), [&](OpOperand *use) { inputs.push_back(use->get()); });
  return inputs;
}

MeshAssignment::MeshAssignment(func::FuncOp function)
    : function(function), resultMeshes(function.getNumResults()) {
  llvm::append_range(meshes, getNamedMeshes(function).keys());
  collect(function.front());
}

void MeshAssignment::collect(Block &block) {
  for (Value argument : block.getArguments())
    values[getSlot(argument)].computedOn = getSet();
  for (Operation &op : block) {
    ops.push_back(&op);
    opMeshes[&op] = getSet();
    for (Value result : op.getResults())
      values[getSlot(result)].computedOn = getSet();
    if (isLoopOrBranch(&op))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          collect(nested);
  }
}

FailureOr<MeshAssignment> MeshAssignment::compute(func::FuncOp function,
                                                  DeadOps deadOps) {
  MeshAssignment assignment(function);
  if (failed(assignment.bindAll()))
    return failure();
  assignment.demandAll(deadOps);
  return assignment;
}

unsigned MeshAssignment::getIndex(MeshAttr mesh) const {
  return llvm::find(meshes, mesh) - meshes.begin();
}

MeshSet MeshAssignment::getSet(std::optional<unsigned> mesh) const {
  MeshSet set(meshes.size());
  if (mesh)
    set.set(*mesh);
  return set;
}

MeshAssignment::ValueInfo &MeshAssignment::getInfo(Value value) {
  return values.find(getSlot(value))->second;
}

MeshSet MeshAssignment::getMeshes(Value value) const {
  return values.at(getSlot(value)).computedOn;
}

MeshSet MeshAssignment::getMeshes(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (isa<func::ReturnOp>(user))
    return getSet(resultMeshes[use.getOperandNumber()]);
  if (isa<CopyLikeOp>(user) && use.getOperandNumber() == 1)
    return getSet();
  if (!opMeshes.contains(user)) {
    while (!opMeshes.contains(user))
      user = user->getParentOp();
    return getMeshes(user);
  }
  if (SmallVector<Value, 2> targets = getForwardedTo(use); !targets.empty())
    return getMeshes(targets.front());
  Operation *control = getControlOp(user);
  return getMeshes(control ? control : user);
}

std::optional<unsigned> MeshAssignment::getHome(Value value) const {
  return values.at(getSlot(value)).home;
}

unsigned MeshAssignment::getSender(Value value) const {
  const ValueInfo &info = values.at(getSlot(value));
  return info.home ? *info.home : *info.decider;
}

MeshSet MeshAssignment::getReceivers(Value value) const {
  return receivers.lookup_or(value, getSet());
}

//===----------------------------------------------------------------------===//
// Bindings
//===----------------------------------------------------------------------===//

void MeshAssignment::bindValue(Value value, unsigned mesh, Location loc) {
  ValueInfo &info = getInfo(value);
  if (info.home)
    return;
  info.home = mesh;
  info.boundAt = loc;
  info.computedOn = getSet(mesh);
  changed = true;
}

void MeshAssignment::markInexact(Value value) {
  changed |= !std::exchange(getInfo(value).isInexact, true);
}

LogicalResult MeshAssignment::bindForwarded(OpOperand &use) {
  SmallVector<Value, 2> targets = getForwardedTo(use);
  if (targets.empty())
    return success();
  const ValueInfo &source = getInfo(use.get()), &slot = getInfo(targets[0]);
  if (source.isInexact)
    markInexact(targets[0]);
  if (!source.home)
    return success();
  bindValue(targets[0], *source.home, use.get().getLoc());
  if (slot.home == source.home)
    return success();
  InFlightDiagnostic error =
      use.getOwner()->emitOpError("passes on a value on ")
      << meshes[*source.home] << " in place of one on " << meshes[*slot.home]
      << "; copy it with dtensor.copy_to_mesh";
  error.attachNote(slot.boundAt) << "the other value is made here";
  return error;
}

LogicalResult MeshAssignment::bind(Operation *op) {
  if (isa<func::ReturnOp>(op))
    return success();
  if (getControlOp(op))
    return success(llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
      return succeeded(bindForwarded(use));
    }));

  MeshSet &own = opMeshes[op];
  // The input that binds the op, unless the op does so itself.
  Value binder;
  if (MeshAttr mesh = getOwnMesh(op))
    own.set(getIndex(mesh));
  // Propagation binds values that were free, which must not move their copies.
  else if (auto copy = dyn_cast<CopyLikeOp>(op);
           copy && !op->hasAttr(DTensorDialect::kMeshesAttr))
    own = getSet(getInfo(copy.getOther()).home);

  bool isInexact = false;
  for (Value input : getInputs(op)) {
    const ValueInfo &info = getInfo(input);
    isInexact |= info.isInexact ||
                 isa<FloatType, ComplexType>(getElementTypeOrSelf(input));
    if (!info.home || isCopy(op) || own.test(*info.home))
      continue;
    if (own.none()) {
      own.set(*info.home);
      binder = input;
      continue;
    }
    InFlightDiagnostic error =
        op->emitOpError("is on ")
        << meshes[own.find_first()] << ", but has an operand on "
        << meshes[*info.home] << "; copy it with dtensor.copy_to_mesh";
    error.attachNote(input.getLoc()) << "that operand is made here";
    if (binder)
      error.attachNote(binder.getLoc())
          << "the operand on the op's mesh is made here";
    return error;
  }

  for (Value result : op->getResults()) {
    if (own.any())
      bindValue(result, own.find_first(), op->getLoc());
    if (isInexact)
      markInexact(result);
  }
  return success();
}

/// The mesh of an op that must run once, and that nothing binds.
unsigned MeshAssignment::getDefaultMesh(Operation *op) const {
  auto send = dyn_cast<SendOp>(op);
  return send && send.getTarget() == meshes[0] && meshes.size() > 1 ? 1 : 0;
}

LogicalResult MeshAssignment::bindAll() {
  for (BlockArgument argument : function.getArguments())
    if (LayoutAttr layout = getArgLayout(function, argument.getArgNumber()))
      bindValue(argument, getIndex(layout.getMesh()), argument.getLoc());

  for (bool usesDefault : {false, true}) {
    do {
      changed = false;
      for (Operation *op : ops) {
        if (failed(bind(op)))
          return failure();
        if (!usesDefault || opMeshes[op].any() || getControlOp(op) ||
            isMemoryEffectFree(op))
          continue;
        opMeshes[op].set(getDefaultMesh(op));
        for (Value result : op->getResults())
          bindValue(result, getDefaultMesh(op), op->getLoc());
      }
    } while (changed);
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Needs
//===----------------------------------------------------------------------===//

void MeshAssignment::grow(MeshSet &set, const MeshSet &more) {
  changed |= more.test(set);
  set |= more;
}

void MeshAssignment::demand(Value value, const MeshSet &readers,
                            bool decidesControl) {
  if (readers.none())
    return;
  // An argument is given once. And meshes that rounded a condition differently
  // would part ways, so one of them decides for all.
  ValueInfo &info = getInfo(value);
  bool isArgument =
      isa<BlockArgument>(value) && value.getParentBlock() == &function.front();
  if (!info.home && !isArgument && !(decidesControl && info.isInexact))
    return grow(info.computedOn, readers);
  std::optional<unsigned> &sender =
      info.home || isArgument ? info.home : info.decider;
  sender = sender.value_or(readers.find_first());
  grow(info.computedOn, getSet(sender));
  MeshSet others = readers;
  if (others.reset(*sender).any())
    grow(receivers.try_emplace(value, getSet()).first->second, others);
}

void MeshAssignment::demand(Operation *op) {
  MeshSet &own = opMeshes[op];
  for (Value result : op->getResults())
    grow(own, getMeshes(result));

  Operation *control = getControlOp(op);
  if (control || isa<func::ReturnOp>(op)) {
    for (OpOperand &use : op->getOpOperands()) {
      MeshSet readers = getMeshes(use);
      demand(use.get(), readers, control && getForwardedTo(use).empty());
      grow(own, readers);
    }
  } else {
    for (Value input : getInputs(op))
      demand(input, own);
  }
  if (op->getParentOp() == function)
    return;
  grow(opMeshes[op->getParentOp()], own);
  // The sending half of a copy will stand in the same loop or branch.
  if (isCopy(op) && own.any())
    grow(opMeshes[op->getParentOp()], getSet(getHome(op->getOperand(0))));
}

void MeshAssignment::demandAll(DeadOps deadOps) {
  if (deadOps == DeadOps::Drop) {
    for (auto &[value, info] : values)
      info.computedOn.reset();
    for (auto &[op, own] : opMeshes)
      if (isMemoryEffectFree(op))
        own.reset();
  }
  auto sweep = [&] {
    do {
      changed = false;
      for (Operation *op : llvm::reverse(ops))
        demand(op);
    } while (changed);
  };
  ValueRange returned = function.front().getTerminator()->getOperands();
  for (auto [index, value] : llvm::enumerate(returned)) {
    LayoutAttr layout = getResultLayout(function, index);
    resultMeshes[index] = layout ? getIndex(layout.getMesh()) : getHome(value);
  }
  sweep();

  // What is still free stays where it is needed anyway, or else goes to the
  // first mesh.
  auto getNearest = [&](Value value) -> unsigned {
    return getHome(value).value_or(std::max(0, getMeshes(value).find_first()));
  };
  for (auto [mesh, value] : llvm::zip_equal(resultMeshes, returned))
    mesh = mesh.value_or(getNearest(value));
  sweep();
  for (Value argument : function.getArguments())
    demand(argument, getSet(getNearest(argument)));
}
