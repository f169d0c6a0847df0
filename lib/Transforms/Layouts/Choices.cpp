//===- Choices.cpp - What the solver can choose between -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Choices.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Quantization.h"
#include "dtensor/Support/RingModel.h"

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

/// Planning for uneven blocks takes time in proportion to their number, so the
/// solver does not bring in more than this many.
static constexpr int64_t kMaxUnevenShards = 64;

/// In bytes sent, for a scale that has to be tested at run time, and for each
/// of its bytes. The test sends nothing, but it reads the scale, and its branch
/// keeps the op from fusing.
static constexpr double kGuardCost = 64, kGuardPrice = 1.0 / 16;

Sharding dtensor::getEvenPart(MeshAttr mesh, Type type, Sharding sharding) {
  for (auto [dim, axes] : llvm::enumerate(sharding.dims)) {
    int64_t size = cast<ShapedType>(type).getDimSize(dim);
    if (ShapedType::isDynamic(size))
      continue;
    const Axis *end = llvm::find_if(axes, [&](Axis axis) {
      return axis.size != mesh.getAxisSizes()[axis.meshAxis] ||
             std::exchange(size, size / axis.size) % axis.size != 0;
    });
    axes.erase(end, axes.end());
  }
  return sharding;
}

static void removeAxis(AxisList &axes, Axis axis) {
  llvm::erase_if(axes,
                 [&](Axis part) { return part.meshAxis == axis.meshAxis; });
}

/// The ways to add `axis` to the `axes` of a dim of `size` that are worth
/// trying.
static SmallVector<AxisList, 2> getExtensions(const AxisList &axes, Axis axis,
                                              int64_t size) {
  int64_t numShards = getNumShards(axes) * axis.size;
  if (size < numShards ||
      (size % numShards != 0 && numShards > kMaxUnevenShards))
    return {};
  SmallVector<AxisList, 2> extensions{axes};
  extensions.back().push_back(axis);
  if (!axes.empty())
    extensions.emplace_back(1, axis).append(axes);
  return extensions;
}

/// `layout` without `axis`, and then with it in each dim of `type`.
static SmallVector<Layout> getPlacements(Layout layout, Axis axis, Type type) {
  removeAxis(layout.partial, axis);
  for (AxisList &axes : layout.dims)
    removeAxis(axes, axis);
  SmallVector<Layout> placements{layout};
  for (auto [dim, size] : llvm::enumerate(cast<ShapedType>(type).getShape()))
    if (!isQuantizedDim(type, dim))
      for (AxisList &axes : getExtensions(layout.dims[dim], axis, size))
        placements.emplace_back(layout).dims[dim] = std::move(axes);
  return placements;
}

static AxisList withAxis(AxisList axes, Axis axis) {
  axes.push_back(axis);
  return sortAxes(axes);
}

ArrayRef<unsigned> ChoiceSet::getMoves(unsigned choice, Axis axis) {
  auto [entry, isNew] = knownMoves.try_emplace({choice, axis.meshAxis});
  if (isNew) {
    SmallVector<unsigned> moves{choice};
    addMoves(choice, axis, moves);
    entry->second = SetVector<unsigned>(llvm::from_range, moves).takeVector();
  }
  return entry->second;
}

/// For each layout of `choice`, the dim that `axis` splits; the rank if it is
/// partial along it; and else -1.
static SmallVector<int, 4> getRoles(const CostModel &model,
                                    const Choice &choice, Axis axis) {
  return llvm::map_to_vector<4>(choice.layouts, [&](CostModel::LayoutId id) {
    const Layout &layout = model.getLayout(id);
    for (auto [dim, axes] : llvm::enumerate(layout.dims))
      if (!isIndependent(axis, axes))
        return static_cast<int>(dim);
    return isIndependent(axis, layout.partial)
               ? -1
               : static_cast<int>(layout.dims.size());
  });
}

ArrayRef<unsigned> ChoiceSet::getJointMoves(unsigned choice, Axis first,
                                            Axis second) {
  auto [entry, isNew] =
      knownJointMoves.try_emplace({choice, first.meshAxis, second.meshAxis});
  if (!isNew)
    return entry->second;
  auto roles = [&](unsigned number, Axis axis) {
    return getRoles(model, choices[number], axis);
  };
  SetVector<unsigned> moves;
  moves.insert(choice);
  for (unsigned without : getMoves(choice, second)) {
    if (*llvm::max_element(roles(without, second)) != -1)
      continue;
    for (unsigned half : getMoves(without, first))
      for (unsigned both : getMoves(half, second))
        if (roles(both, first) == roles(both, second) ||
            (roles(both, first) == roles(choice, second) &&
             roles(both, second) == roles(choice, first)))
          moves.insert(both);
  }
  return entry->second = moves.takeVector();
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

unsigned ValueChoices::add(const Layout &layout) {
  auto [entry, isNew] =
      numbers.try_emplace(model.intern(layout), choices.size());
  if (isNew)
    choices.push_back({{entry->first}, 0, 0, getLocalBytes(type, layout)});
  return entry->second;
}

void ValueChoices::addMoves(unsigned choice, Axis axis,
                            SmallVectorImpl<unsigned> &moves) {
  auto offer = [&](const Layout &layout) {
    if ((!constraint || constraint.complete(layout) == layout) &&
        (!evenOn || getEvenPart(evenOn, type, layout).dims == layout.dims))
      moves.push_back(add(layout));
  };
  SmallVector<Layout> placements = getPlacements(
      model.getLayout(choices[choice].layouts.front()), axis, type);
  llvm::for_each(placements, offer);
  Layout &base = placements.front();
  if (mayBePartial &&
      (base.partial.empty() || base.reduction == Reduction::Sum)) {
    base.partial = withAxis(base.partial, axis);
    base.reduction = Reduction::Sum;
    offer(base);
  }
}

unsigned CrossingChoices::add(const Layout &inner) {
  CostModel::LayoutId id = model.intern(inner);
  auto known = llvm::find_if(
      choices, [&](const Choice &choice) { return choice.layouts[0] == id; });
  if (known != choices.end())
    return known - choices.begin();
  choices.push_back({{id, model.intern(crossing.getOuter(inner))},
                     0,
                     0,
                     getLocalBytes(crossing.innerValue.getType(), inner)});
  return choices.size() - 1;
}

void CrossingChoices::addMoves(unsigned choice, Axis axis,
                               SmallVectorImpl<unsigned> &moves) {
  for (const Layout &inner :
       getPlacements(model.getLayout(choices[choice].layouts[0]), axis,
                     crossing.innerValue.getType()))
    if (crossing.fit(inner) == inner)
      moves.push_back(add(inner));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// An estimate of the exchanges that the op's expander builds by itself.
double OpChoices::getOwnCost(const OpSplit &split, const Choice &choice) const {
  double cost = model.getWorkCost(op, rule.getFlops(split.factors));
  if (rule.sentShare != 0)
    cost += model.getExchangeCost(rule.sentShare * choice.operandBytes,
                                  rule.sentAlong);
  for (unsigned index : rule.getRiskyScales(split)) {
    const Layout &layout = model.getLayout(choice.layouts[index]);
    double bytes = getLocalBytes(op->getOperand(index).getType(), layout);
    cost += (kGuardCost + kGuardPrice * bytes) * model.getByteCost();
    if (AxisList axes = layout.getSplitAxes(); !axes.empty())
      cost += model.getExchangeCost(
          ring::allReduce(sizeof(float), getNumShards(axes)), axes);
  }
  for (auto [index, factor, axes] :
       llvm::enumerate(rule.factors, split.factors)) {
    int64_t numShards = getNumShards(axes);
    if (numShards == 1)
      continue;
    if (factor.kind == FactorKind::Exchanged)
      cost += model.getExchangeCost(
          choice.bytes * static_cast<double>(numShards - 1), axes);
    if (rule.dealsPieces(split.factors, index)) {
      // Every device keeps at least its fair share of its own pieces.
      int64_t numSent = factor.numPieces - factor.numPieces / numShards;
      cost += static_cast<double>(numSent) *
              model.getExchangeCost(
                  choice.bytes / static_cast<double>(factor.numPieces), axes);
    }
    if (factor.halo == 0 ||
        (factor.needsEvenSplit && factor.size % numShards == 0))
      continue;
    double largest = 0;
    for (auto [tensor, type, layout] :
         llvm::zip(rule.operands, op->getOperandTypes(), choice.layouts))
      if (tensor.hasFactor(index))
        largest =
            std::max(largest, getLocalBytes(type, model.getLayout(layout)));
    double share = static_cast<double>(factor.halo) /
                   static_cast<double>(std::max<int64_t>(
                       1, getBlockSize(factor.size, numShards)));
    cost += model.getExchangeCost(largest * std::min(share, 1.0), axes);
  }
  return cost;
}

unsigned OpChoices::add(const OpSplit &split) {
  auto known = llvm::find_if(
      choices, [&](const Choice &choice) { return choice.split == split; });
  if (known != choices.end())
    return known - choices.begin();

  Choice &choice = choices.emplace_back();
  choice.split = split;
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes())) {
    Layout layout = rule.getOperandLayout(index, split);
    choice.layouts.push_back(model.intern(layout));
    if (rule.operands[index].role != OpRule::Role::Unread)
      choice.operandBytes += getLocalBytes(type, layout);
  }
  for (auto [index, type] : llvm::enumerate(op->getResultTypes())) {
    Layout layout = rule.getResultLayout(index, split);
    choice.layouts.push_back(model.intern(layout));
    choice.bytes += getLocalBytes(type, layout);
  }
  choice.work = rule.isHeavy ? rule.getNumPoints(split.factors) : 0;
  choice.cost = getOwnCost(split, choice);
  return choices.size() - 1;
}

void OpChoices::addMoves(unsigned choice, Axis axis,
                         SmallVectorImpl<unsigned> &moves) {
  auto offer = [&](const OpSplit &split) {
    if (rule.allows(split))
      moves.push_back(add(split));
  };
  OpSplit base = choices[choice].split;
  removeAxis(base.carried, axis);
  for (AxisList &axes : base.factors)
    removeAxis(axes, axis);
  if (base.carried.empty())
    base.linearSet = 0;
  offer(base);

  for (auto [index, factor] : llvm::enumerate(rule.factors)) {
    for (AxisList &axes :
         getExtensions(base.factors[index], axis, factor.size)) {
      OpSplit split = base;
      split.factors[index] = std::move(axes);
      offer(split);
    }
  }
  for (unsigned set :
       llvm::seq<unsigned>(mayBePartial ? rule.linearSets.size() : 0))
    if (base.carried.empty() || base.linearSet == set)
      offer({base.factors, withAxis(base.carried, axis), set});
}
