//===- OpRule.cpp - An op described as data -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/OpRule.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Quantization.h"

#include <numeric>

using namespace mlir;
using namespace mlir::dtensor;

// The attribute has the axes of each factor, then those carried, then the set.
Attribute OpSplit::toAttr(MeshAttr mesh) const {
  SmallVector<Attribute> entries;
  for (const AxisList &axes : factors)
    entries.push_back(mesh.getDimAttr(axes));
  if (!carried.empty())
    entries.append(
        {mesh.getDimAttr(carried),
         IntegerAttr::get(IndexType::get(mesh.getContext()), linearSet)});
  return ArrayAttr::get(mesh.getContext(), entries);
}

std::optional<OpSplit> OpSplit::fromAttr(MeshAttr mesh, Attribute attr) {
  auto array = dyn_cast<ArrayAttr>(attr);
  if (!array)
    return std::nullopt;
  auto set = array.size() > 1 ? dyn_cast<IntegerAttr>(array.getValue().back())
                              : nullptr;
  OpSplit split;
  for (Attribute entry : array.getValue().drop_back(set ? 1 : 0)) {
    auto dim = dyn_cast<DimAttr>(entry);
    if (!dim || failed(mesh.verifyAxes([] { return InFlightDiagnostic(); },
                                       dim.getAxes())))
      return std::nullopt;
    split.factors.push_back(mesh.resolve(dim.getAxes()));
  }
  if (set) {
    split.carried = sortAxes(split.factors.pop_back_val());
    split.linearSet = set.getValue().getLimitedValue(UINT_MAX);
  }
  return split;
}

bool OpRule::Tensor::hasFactor(unsigned factor) const {
  return llvm::any_of(dims, [&](ArrayRef<unsigned> dim) {
    return llvm::is_contained(dim, factor);
  });
}

OpRule::OpRule(Operation *op) {
  for (Type type : op->getOperandTypes())
    operands.emplace_back().dims.resize(getRank(type));
  for (Type type : op->getResultTypes())
    results.emplace_back().dims.resize(getRank(type));
}

OpRule OpRule::getElementwise(Operation *op) {
  OpRule rule(op);
  auto result = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!result)
    return rule;
  for (int64_t dim : llvm::seq(result.getRank())) {
    auto agrees = [&](Type type) {
      auto tensor = dyn_cast<TensorType>(type);
      return !tensor || (tensor.hasRank() &&
                         tensor.getDimSize(dim) == result.getDimSize(dim));
    };
    if (!llvm::all_of(op->getOperandTypes(), agrees))
      continue;
    rule.addSharedDim(dim, result.getDimSize(dim));
    rule.factors.back().kind = FactorKind::Parallel;
  }
  return rule;
}

unsigned OpRule::addFactor(int64_t size, FactorKind kind) {
  return addFactorOfAnySize(
      size, ShapedType::isDynamic(size) ? FactorKind::Whole : kind);
}

unsigned OpRule::addFactorOfAnySize(int64_t size, FactorKind kind) {
  factors.push_back({size, kind});
  return factors.size() - 1;
}

void OpRule::restrictTo(Operation *op) {
  auto restrict = [&](ArrayRef<Tensor> tensors, TypeRange types) {
    for (auto [tensor, type] : llvm::zip_equal(tensors, types))
      for (auto [dim, indices] : llvm::enumerate(tensor.dims))
        for (unsigned index : indices)
          if (cast<ShapedType>(type).isDynamicDim(dim) !=
                  ShapedType::isDynamic(factors[index].size) ||
              isQuantizedDim(type, dim))
            factors[index].kind = FactorKind::Whole;
  };
  restrict(operands, op->getOperandTypes());
  restrict(results, op->getResultTypes());
}

void OpRule::addSharedDim(unsigned dim, int64_t size) {
  unsigned factor = addFactor(size);
  for (Tensor &tensor : llvm::concat<Tensor>(operands, results))
    if (tensor.dims.size() == results.front().dims.size())
      tensor.dims[dim] = {factor};
}

/// Moves from the front of `axes` as much as divides `size`.
static AxisList takeDivisors(AxisList &axes, int64_t size) {
  AxisList taken;
  while (!axes.empty()) {
    Axis axis = axes.front();
    int64_t parts = std::gcd(axis.size, size);
    appendAxes(taken, axis.getMajor(parts));
    size /= parts;
    if (parts != axis.size) {
      axes.front() = axis.getMinor(parts);
      break;
    }
    axes.erase(axes.begin());
  }
  return taken;
}

FactorSplit OpRule::project(const Tensor &tensor,
                            const Sharding &sharding) const {
  FactorSplit split(factors.size());
  for (auto [dim, dimAxes] : llvm::zip_equal(tensor.dims, sharding.dims)) {
    AxisList axes = dimAxes;
    for (unsigned index : dim) {
      const Factor &factor = factors[index];
      if (axes.empty() || factor.kind == FactorKind::Whole)
        break;
      split[index] =
          factor.needsEvenSplit ? takeDivisors(axes, factor.size) : axes;
      if (getNumShards(split[index]) != factor.size)
        break;
    }
    if (axes.empty() || dim.empty() || !factors[dim.front()].needsEvenSplit ||
        !factors[dim.front()].isWindowed)
      continue;
    for (unsigned index : dim)
      split[index].clear();
    split[dim.front()] = dimAxes;
  }
  return split;
}

bool OpRule::dealsPieces(const FactorSplit &split, unsigned factor) const {
  if (factors[factor].numPieces == 0 || split[factor].empty())
    return false;
  auto isLeftWhole = [&](unsigned other) {
    return other == factor || split[other].empty();
  };
  for (const Tensor &tensor : llvm::concat<const Tensor>(operands, results))
    for (ArrayRef<unsigned> dim : tensor.dims)
      if (llvm::is_contained(dim, factor) && !llvm::all_of(dim, isLeftWhole))
        return false;
  return true;
}

/// A minor factor of a dim can be split only once the major ones are used up,
/// and evenly so.
bool OpRule::isContiguous(const FactorSplit &split, bool mayDeal) const {
  auto isUsedUp = [&](unsigned factor) {
    return getNumShards(split[factor]) == factors[factor].size;
  };
  for (const Tensor &tensor : llvm::concat<const Tensor>(operands, results))
    for (ArrayRef<unsigned> dim : tensor.dims)
      for (size_t i = 1; i < dim.size(); ++i)
        if (!split[dim[i]].empty() && !isUsedUp(dim[i - 1]) &&
            !(mayDeal && dealsPieces(split, dim[i])))
          return false;
  return true;
}

void OpRule::merge(FactorSplit &split, const FactorSplit &other) const {
  for (auto [axes, offered] : llvm::zip_equal(split, other)) {
    if (offered.empty())
      continue;
    for (Axis axis : stripPrefix(offered, axes).value_or(AxisList())) {
      if (!llvm::all_of(split, [&](const AxisList &used) {
            return isIndependent(axis, used);
          }))
        break;
      AxisList before = axes;
      appendAxes(axes, axis);
      if (!isContiguous(split)) {
        axes = before;
        break;
      }
    }
  }
}

Sharding OpRule::getSharding(const Tensor &tensor,
                             const FactorSplit &split) const {
  Sharding sharding(tensor.dims.size());
  for (auto [axes, dim] : llvm::zip_equal(sharding.dims, tensor.dims))
    for (unsigned factor : dim)
      appendAxes(axes, split[factor]);
  return sharding;
}

Layout OpRule::getPartialLayout(const Tensor &tensor,
                                const FactorSplit &split) const {
  Layout layout(getSharding(tensor, split), tensor.reduction);
  for (auto [index, factor, axes] : llvm::enumerate(factors, split))
    if (factor.kind == FactorKind::Reduced && !tensor.hasFactor(index))
      layout.partial.append(axes);
  layout.partial = sortAxes(layout.partial);
  return layout;
}

static Layout withCarried(Layout layout, const AxisList &carried) {
  if (carried.empty())
    return layout;
  layout.partial.append(carried);
  layout.partial = sortAxes(layout.partial);
  return layout;
}

Layout OpRule::getOperandLayout(unsigned index, const OpSplit &split) const {
  const Tensor &operand = operands[index];
  Layout layout = operand.role == Role::Accumulator
                      ? getPartialLayout(operand, split.factors)
                      : Layout(getSharding(operand, split.factors));
  if (split.carried.empty() ||
      !llvm::is_contained(linearSets[split.linearSet], index))
    return layout;
  return withCarried(std::move(layout), split.carried);
}

Layout OpRule::getResultLayout(unsigned index, const OpSplit &split) const {
  return withCarried(getPartialLayout(results[index], split.factors),
                     split.carried);
}

SmallVector<unsigned, 1> OpRule::getRiskyScales(const OpSplit &split) const {
  SmallVector<unsigned, 1> scales;
  for (auto [index, operand] : llvm::enumerate(operands))
    if (!split.carried.empty() && operand.scaling != Scaling::Harmless &&
        !llvm::is_contained(linearSets[split.linearSet], index))
      scales.push_back(index);
  return scales;
}

double OpRule::getNumPoints(const FactorSplit &split) const {
  double points = 1;
  for (auto [index, factor] : llvm::enumerate(factors))
    if (ShapedType::isStatic(factor.size))
      points *= static_cast<double>(getBlockSize(
          factor.size, split.empty() ? 1 : getNumShards(split[index])));
  return points;
}

double OpRule::getFlops(const FactorSplit &split) const {
  double flops = isHeavy ? flopsPerPoint * getNumPoints(split) : 0;
  for (auto [factor, axes] : llvm::zip(factors, split))
    if (factor.isTriangular)
      flops *= 2 - 1 / static_cast<double>(getNumShards(axes));
  return flops;
}

bool OpRule::allows(const OpSplit &split) const {
  if (split.factors.size() != factors.size() ||
      (!split.carried.empty() && split.linearSet >= linearSets.size()))
    return false;
  AxisList used = split.carried;
  for (auto [factor, axes] : llvm::zip_equal(factors, split.factors)) {
    if (axes.empty())
      continue;
    // An exchange reads true values, and not parts.
    if (factor.kind == FactorKind::Whole || !areIndependent(axes, used) ||
        (factor.isWindowed && !split.carried.empty()) ||
        (factor.needsEvenSplit && !factor.isWindowed &&
         factor.size % getNumShards(axes) != 0))
      return false;
    used.append(axes);
  }
  // Pieces can be dealt out only if the blocks around them line up.
  auto isMisaligned = [](auto entry) {
    auto &[factor, axes] = entry;
    return factor.needsEvenSplit && factor.size % getNumShards(axes) != 0;
  };
  return isContiguous(
      split.factors,
      /*mayDeal=*/llvm::none_of(llvm::zip_equal(factors, split.factors),
                                isMisaligned));
}

SmallVector<FactorSplit, 3>
OpRule::getCandidates(ArrayRef<FactorSplit> wishes) const {
  if (wishes.empty())
    return {FactorSplit(factors.size())};
  SmallVector<FactorSplit, 3> candidates;
  auto add = [&](const FactorSplit &first, ArrayRef<FactorSplit> rest) {
    FactorSplit split(factors.size());
    merge(split, first);
    for (const FactorSplit &wish : rest)
      merge(split, wish);
    if (!llvm::is_contained(candidates, split))
      candidates.push_back(std::move(split));
  };
  if (llvm::all_equal(wishes)) {
    add(wishes.front(), {});
    return candidates;
  }
  for (const FactorSplit &wish : wishes)
    add(wish, wishes);
  if (!isHeavy)
    for (const FactorSplit &wish : wishes)
      add(wish, {});
  return candidates;
}

SmallVector<unsigned> OpRule::getReadOperands(Operation *op) const {
  SmallVector<unsigned> indices;
  for (auto [index, operand] : llvm::enumerate(operands))
    if (operand.role != Role::Unread && !operand.dims.empty())
      indices.push_back(index);
  llvm::sort(indices, [&](unsigned lhs, unsigned rhs) {
    return std::pair(getTensorBytes(op->getOperand(rhs).getType()), lhs) <
           std::pair(getTensorBytes(op->getOperand(lhs).getType()), rhs);
  });
  return indices;
}
