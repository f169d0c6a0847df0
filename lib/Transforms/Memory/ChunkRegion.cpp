//===- ChunkRegion.cpp - The ops that can run on chunks of a dim ----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A region grows from one dim of one value, through the factors of the ops'
// rules and through what loops carry. It is then trimmed until one loop can
// hold it: no member may need the whole of what another makes.
//
//     %n = sum %mask              cut, but dropped: %dh needs all its terms
//     %h = matmul %x, %w          cut by rows
//     %dh = divf %h, %n           cut by rows
//     %dw = matmul %x^T, %dh      each chunk of rows gives a term
//
//===----------------------------------------------------------------------===//

#include "ChunkRegion.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

/// The most regions that are grown, from the largest values down.
static constexpr unsigned kMaxSeeds = 24;

bool dtensor::isBlank(Value value) {
  return value.getDefiningOp<tensor::EmptyOp>() || matchSplat(value);
}

bool ChunkRegion::isDirect(OpOperand &use) const {
  const auto *cut = cuts.find(use.get());
  if (cut == cuts.end())
    return !sums.contains(use.get());
  const auto *read = reads.find(&use);
  return read != reads.end() && read->second == cut->second;
}

//===----------------------------------------------------------------------===//
// What ops allow
//===----------------------------------------------------------------------===//

static bool holdsBlocks(Operation *op) {
  return isLoopOrBranch(op) || isa<ManualOp>(op);
}

/// The values that `use` hands its own to, across the boundary of a region.
static SmallVector<Value, 2> getTargets(OpOperand &use) {
  if (auto manual = dyn_cast<ManualOp>(use.getOwner()))
    return {manual.getBody().getArgument(use.getOperandNumber())};
  if (isa<ManualReturnOp>(use.getOwner()))
    return {use.getOwner()->getParentOp()->getResult(use.getOperandNumber())};
  return getForwardedTo(use);
}

/// The cut of the factor that has the cut `cut` of `tensor`, if one has.
static std::optional<Cut> toFactor(const OpRule &rule,
                                   const OpRule::Tensor &tensor, Value value,
                                   Cut cut) {
  int64_t minor = getTensorType(value).getDimSize(cut.dim);
  for (unsigned factor : tensor.dims[cut.dim]) {
    minor /= rule.factors[factor].size;
    if (minor > 0 && cut.stride % minor == 0)
      return Cut{factor, cut.stride / minor};
  }
  return std::nullopt;
}

/// The inverse of `toFactor`.
static std::optional<Cut>
toDim(const OpRule &rule, const OpRule::Tensor &tensor, Value value, Cut cut) {
  for (auto [dim, factors] : llvm::enumerate(tensor.dims)) {
    int64_t minor = getTensorType(value).getDimSize(dim);
    for (unsigned factor : factors) {
      minor /= rule.factors[factor].size;
      if (factor == cut.dim)
        return Cut{static_cast<unsigned>(dim), cut.stride * minor};
    }
  }
  return std::nullopt;
}

static bool isZero(Value value) {
  return value.getDefiningOp<tensor::EmptyOp>() ||
         isIdentity(Reduction::Sum, matchSplat(value),
                    getElementTypeOrSelf(value));
}

/// Whether `op` runs on a chunk of `factor` with nothing changed but its sizes
/// and its indices. A device's block may also take masks and exchanges.
static bool runsOnChunks(Operation *op, const OpRule &rule, unsigned factor) {
  const OpRule::Factor &own = rule.factors[factor];
  if ((own.isWindowed && !own.needsEvenSplit) ||
      (own.kind != FactorKind::Parallel && own.kind != FactorKind::Reduced))
    return false;
  auto hasIt = [&](const OpRule::Tensor &tensor) {
    return tensor.hasFactor(factor);
  };
  bool isParallel = own.kind == FactorKind::Parallel;
  bool isShared = isParallel && llvm::all_of(rule.operands, [&](auto &tensor) {
                    return tensor.dims.empty() || hasIt(tensor);
                  });
  return TypeSwitch<Operation *, bool>(op)
      .Case([](linalg::LinalgOp) { return true; })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
          [&](auto) { return isParallel; })
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>([&](auto slice) {
        return isShared && slice.getStaticSizes()[factor] == own.size &&
               slice.getDroppedDims().none();
      })
      .Case<tensor::ConcatOp, tensor::PadOp, BarrierOp, LayoutOp, RelayoutOp,
            AllScatterOp, CollectiveOpInterface>(
          [&](auto) { return isShared && !own.isWindowed; })
      .Case<ScanOp, SortOp>([&](auto ordering) {
        return isShared &&
               !llvm::is_contained(
                   rule.operands[0].dims[ordering.getDimension()], factor);
      })
      .Case([&](GatherOp) { return isParallel; })
      .Case([&](ScatterOp) {
        return hasIt(rule.operands[2]) &&
               (isParallel ||
                rule.operands[0].role == OpRule::Role::Accumulator);
      })
      .Case([&](OpaqueOp opaque) {
        return isParallel && opaque.getBatch() &&
               llvm::is_contained(*opaque.getBatch(), factor);
      })
      .Default([&](Operation *) {
        return isShared && op->hasTrait<OpTrait::Elementwise>();
      });
}

/// Whether `op` turns the terms `sums` of its operands into terms of its
/// results. A term may be rounded to `bf16`, as the part of a product is.
static bool passesTerms(Operation *op, const SetVector<Value> &sums) {
  if (isa<LayoutOp, RelayoutOp, BarrierOp>(op))
    return true;
  if (isa<AllReduceOp, ReduceScatterOp>(op))
    return op->getNumOperands() == 1 &&
           (isa<AllReduceOp>(op)
                ? cast<AllReduceOp>(op).getReduction()
                : cast<ReduceScatterOp>(op).getReduction()) == Reduction::Sum;
  if (auto map = dyn_cast<linalg::GenericOp>(op);
      map && map.getNumDpsInputs() == 1 && map.getNumReductionLoops() == 0 &&
      map.getBody()->getOperations().size() == 2)
    if (auto cast = dyn_cast<arith::TruncFOp>(map.getBody()->front()))
      return cast.getType().isBF16() &&
             cast.getIn() == map.getBody()->getArgument(0) &&
             map.getBody()->back().getOperands() ==
                 ValueRange(cast->getResults());
  return llvm::any_of(
      getLinearSets(op, Reduction::Sum), [&](const LinearSet &set) {
        return !set.riskyScale &&
               llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
                 return set.contains(use.getOperandNumber())
                            ? sums.contains(use.get()) || isZero(use.get())
                            : !sums.contains(use.get());
               });
      });
}

//===----------------------------------------------------------------------===//
// Growing and trimming
//===----------------------------------------------------------------------===//

namespace {
class RegionFinder {
public:
  RegionFinder(func::FuncOp function, int64_t count, bool reordersFloatSums);

  ChunkRegion find(Value seed, unsigned dim);

  Fusion fusion;
  /// The dims that some region has reached.
  DenseSet<std::pair<Value, unsigned>> reached;

private:
  const OpRule *getRule(Operation *op);
  Operation *getTop(Operation *op) const {
    return block->findAncestorOpInBlock(*op);
  }
  bool mayJoin(Operation *op) const;
  bool divides(int64_t size, Cut cut) const;
  bool mayBeSum(Value value) const;

  void visit(Value value, Cut cut);
  void addOp(Operation *op, unsigned index, Value value, Cut cut);
  void addCarried(Value target, Cut cut);
  void addRead(OpOperand &use, Cut cut);

  void findSums();
  SmallVector<Operation *> findMisfits();
  DenseMap<Operation *, int> findLevels() const;
  void keepBestLevel();

  int64_t count;
  bool reordersFloatSums;
  DenseMap<Operation *, std::unique_ptr<std::optional<OpRule>>> rules;
  /// The operands that may become each value which crosses into a region.
  DenseMap<Value, SmallVector<OpOperand *, 2>> sources;

  Block *block = nullptr;
  ChunkRegion region;
  DenseSet<Operation *> excluded;
  llvm::MapVector<Value, Cut> worklist;
};
} // namespace

RegionFinder::RegionFinder(func::FuncOp function, int64_t count,
                           bool reordersFloatSums)
    : fusion(function), count(count), reordersFloatSums(reordersFloatSums) {
  function.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      for (Value target : getTargets(use))
        sources[target].push_back(&use);
  });
}

const OpRule *RegionFinder::getRule(Operation *op) {
  std::unique_ptr<std::optional<OpRule>> &rule = rules[op];
  if (!rule) {
    rule = std::make_unique<std::optional<OpRule>>();
    if (hasStaticTensors(op) && !op->hasAttr(DTensorDialect::kGroupAttr))
      *rule = isa<LayoutOp, RelayoutOp>(op) ? OpRule::getElementwise(op)
                                            : findRule(op);
    if (*rule && (*rule)->getNumPoints() == 0)
      rule->reset();
  }
  return rule->has_value() ? &rule->value() : nullptr;
}

bool RegionFinder::mayJoin(Operation *op) const {
  Operation *top = getTop(op);
  if (!top || excluded.contains(top))
    return false;
  for (Operation *inner = op; inner != top; inner = inner->getParentOp())
    if (!holdsBlocks(inner->getParentOp()))
      return false;
  return true;
}

bool RegionFinder::divides(int64_t size, Cut cut) const {
  return size > cut.stride && size % (cut.stride * count) == 0;
}

/// The terms of a sum in `f16` or in 8 bits could overflow where it does not.
bool RegionFinder::mayBeSum(Value value) const {
  Type type = getElementTypeOrSelf(value);
  return isa<RankedTensorType>(value.getType()) &&
         getMaskingReduction(type) == Reduction::Sum &&
         (type.isIntOrIndex() ||
          (reordersFloatSums && !type.isF16() && getElementBytes(type) > 1));
}

void RegionFinder::addRead(OpOperand &use, Cut cut) {
  region.reads.try_emplace(&use, cut);
  if (!isBlank(use.get()))
    worklist.try_emplace(use.get(), cut);
}

/// `value` is tensor `index` of the op, counting operands and then results.
void RegionFinder::addOp(Operation *op, unsigned index, Value value, Cut cut) {
  const OpRule *rule =
      mayJoin(op) && !region.factors.contains(op) ? getRule(op) : nullptr;
  if (!rule)
    return;
  unsigned numOperands = op->getNumOperands();
  std::optional<Cut> factor =
      toFactor(*rule,
               index < numOperands ? rule->operands[index]
                                   : rule->results[index - numOperands],
               value, cut);
  if (!factor || !divides(rule->factors[factor->dim].size, *factor) ||
      !runsOnChunks(op, *rule, factor->dim))
    return;
  region.factors[op] = *factor;
  region.members.insert(getTop(op));
  for (auto [use, tensor] : llvm::zip(op->getOpOperands(), rule->operands))
    if (std::optional<Cut> own = toDim(*rule, tensor, use.get(), *factor))
      addRead(use, *own);
  for (auto [result, tensor] : llvm::zip(op->getResults(), rule->results)) {
    if (std::optional<Cut> own = toDim(*rule, tensor, result, *factor))
      worklist.try_emplace(result, region.cuts[result] = *own);
    else
      region.sums.insert(result);
  }
}

void RegionFinder::addCarried(Value target, Cut cut) {
  Operation *op = isa<OpResult>(target)
                      ? target.getDefiningOp()
                      : target.getParentBlock()->getParentOp();
  if (!mayJoin(op) || !region.cuts.try_emplace(target, cut).second)
    return;
  region.members.insert(getTop(op));
  worklist.try_emplace(target, cut);
  for (OpOperand *use : sources.lookup(target)) {
    addRead(*use, cut);
    for (Value other : getTargets(*use))
      addCarried(other, cut);
  }
}

void RegionFinder::visit(Value value, Cut cut) {
  reached.insert({value, cut.dim});
  if (sources.contains(value))
    addCarried(value, cut);
  else if (auto result = dyn_cast<OpResult>(value))
    addOp(result.getOwner(),
          result.getOwner()->getNumOperands() + result.getResultNumber(), value,
          cut);
  for (OpOperand &use : value.getUses()) {
    if (!getTop(use.getOwner()) || use.getOwner() == block->getTerminator())
      continue;
    addOp(use.getOwner(), use.getOperandNumber(), value, cut);
    for (Value target : getTargets(use))
      addCarried(target, cut);
  }
}

/// A term that is made in a nested block has to find its way out.
void RegionFinder::findSums() {
  for (size_t next = 0; next < region.sums.size(); ++next) {
    Value sum = region.sums[next];
    if (sum.getParentBlock() == block)
      continue;
    for (OpOperand &use : sum.getUses()) {
      region.sums.insert_range(getTargets(use));
      if (!holdsBlocks(use.getOwner()))
        region.sums.insert_range(use.getOwner()->getResults());
    }
  }
}

/// The ops, at any depth, that keep their members from running on chunks.
SmallVector<Operation *> RegionFinder::findMisfits() {
  SmallVector<Operation *> misfits;
  auto require = [&](bool holds, Operation *op) {
    if (!holds)
      misfits.push_back(op);
  };
  auto getMaker = [](Value value) {
    return isa<OpResult>(value) ? value.getDefiningOp()
                                : value.getParentBlock()->getParentOp();
  };
  auto isTerm = [&](Value value) {
    return (region.sums.contains(value) && value.getParentBlock() != block) ||
           isZero(value);
  };
  // A manual region cannot see which trip this is.
  auto seesCounter = [&](Operation *op) {
    auto manual = op->getParentOfType<ManualOp>();
    return !manual || !getTop(manual);
  };

  for (Operation *member : region.members)
    require(isMemoryEffectFree(member), member);
  for (auto [value, cut] : region.cuts) {
    require(getTensorType(value).hasStaticShape() &&
                divides(getTensorType(value).getDimSize(cut.dim), cut) &&
                !region.sums.contains(value),
            getMaker(value));
    if (value.getParentBlock() != block)
      for (OpOperand &use : value.getUses())
        require(region.isDirect(use), use.getOwner());
  }
  for (auto [use, cut] : region.reads)
    require(region.cuts.contains(use->get()) || isBlank(use->get()) ||
                seesCounter(use->getOwner()),
            use->getOwner());
  for (auto [op, factor] : region.factors) {
    op->walk([&, op = op, factor = factor](linalg::IndexOp index) {
      require(index.getDim() != factor.dim ||
                  (seesCounter(op) && index->getParentOp() == op),
              op);
    });
    const OpRule &rule = *getRule(op);
    bool reduces = rule.factors[factor.dim].kind == FactorKind::Reduced;
    for (auto [operand, tensor] : llvm::zip(op->getOperands(), rule.operands))
      require(reduces && tensor.role == OpRule::Role::Accumulator
                  ? tensor.reduction == Reduction::Sum && isTerm(operand)
                  : operand.getParentBlock() == block ||
                        !region.sums.contains(operand),
              op);
  }
  for (Value sum : region.sums) {
    require(mayBeSum(sum), getMaker(sum));
    for (OpOperand *use : sources.lookup(sum))
      require(isTerm(use->get()), getMaker(sum));
    if (sum.getParentBlock() == block)
      continue;
    for (OpOperand &use : sum.getUses()) {
      Operation *user = use.getOwner();
      require(!getTargets(use).empty() || region.factors.contains(user) ||
                  (mayJoin(user) && !holdsBlocks(user) &&
                   passesTerms(user, region.sums)),
              user);
    }
  }
  return misfits;
}

/// For each member, the most times that a path from it to another has to wait
/// for a whole value. Those of one level can share a loop. An op that is no
/// member has the level of the members that wait for it, or -1.
DenseMap<Operation *, int> RegionFinder::findLevels() const {
  DenseMap<Operation *, int> levels;
  int effectLevel = -1;
  for (Operation &op : llvm::reverse(*block)) {
    bool isMember = region.members.contains(&op);
    int level = isMember ? 0 : -1;
    for (OpOperand &use : op.getUses()) {
      Operation *user = getTop(use.getOwner());
      bool waits =
          isMember && !(region.members.contains(user) && region.isDirect(use));
      level = std::max(level, levels.lookup_or(user, -1) + waits);
    }
    if (!isMemoryEffectFree(&op))
      level = effectLevel = std::max(level, effectLevel);
    levels[&op] = level;
  }
  return levels;
}

void RegionFinder::keepBestLevel() {
  DenseMap<Operation *, int> levels = findLevels();
  auto getLevel = [&](Value value) {
    return levels.at(getTop(isa<OpResult>(value)
                                ? value.getDefiningOp()
                                : value.getParentBlock()->getParentOp()));
  };
  std::map<int, double> spared;
  for (Value value : llvm::make_first_range(region.cuts)) {
    Operation *maker = value.getDefiningOp();
    int level = getLevel(value);
    bool leaves = llvm::any_of(value.getUses(), [&](OpOperand &use) {
      return !region.isDirect(use) ||
             levels.at(getTop(use.getOwner())) != level;
    });
    bool isStored = maker && !fusion.isFused(maker) && !isReindexing(maker) &&
                    !isa<tensor::InsertSliceOp, LayoutOp>(maker);
    spared[level] += isStored && !leaves ? getTensorBytes(value.getType()) : 0;
  }
  for (Value sum : region.sums)
    if (sum.getParentBlock() == block)
      spared[getLevel(sum)] -= getTensorBytes(sum.getType());
  if (spared.empty())
    return;

  auto best = *llvm::max_element(spared, llvm::less_second());
  region.sparedBytes = best.second;
  auto isDropped = [&](Operation *op) {
    return levels.at(getTop(op)) != best.first;
  };
  region.cuts.remove_if(
      [&](auto &entry) { return getLevel(entry.first) != best.first; });
  region.sums.remove_if([&](Value sum) { return getLevel(sum) != best.first; });
  region.reads.remove_if(
      [&](auto &entry) { return isDropped(entry.first->getOwner()); });
  region.factors.remove_if([&](auto &entry) { return isDropped(entry.first); });
  SetVector<Operation *> found = std::exchange(region.members, {});
  for (Operation &op : *block)
    if (found.contains(&op) && !isDropped(&op))
      region.members.insert(&op);
  for (auto [op, factor] : region.factors)
    region.extent = std::gcd(
        region.extent, getRule(op)->factors[factor.dim].size / factor.stride);
}

ChunkRegion RegionFinder::find(Value seed, unsigned dim) {
  block = seed.getParentBlock();
  excluded.clear();
  for (size_t numExcluded = -1;
       std::exchange(numExcluded, excluded.size()) != excluded.size();) {
    region = {};
    worklist.clear();
    worklist.try_emplace(seed, Cut{dim, 1});
    for (size_t next = 0; next < worklist.size(); ++next) {
      auto [value, cut] = worklist.begin()[next];
      visit(value, cut);
    }
    findSums();
    for (Operation *misfit : findMisfits())
      excluded.insert(getTop(misfit));
  }
  keepBestLevel();
  return std::move(region);
}

std::optional<ChunkRegion>
ChunkRegion::findBest(func::FuncOp function, int64_t count,
                      bool reordersFloatSums,
                      const DenseSet<std::pair<Value, unsigned>> &taken) {
  RegionFinder finder(function, count, reordersFloatSums);
  std::multimap<double, Value, std::greater<>> seeds;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value result : op->getResults())
      if (auto type = dyn_cast<RankedTensorType>(result.getType());
          type && type.hasStaticShape() && !isBlank(result) &&
          !finder.fusion.isFused(op))
        seeds.emplace(getTensorBytes(type), result);
    return isLoopOrBranch(op) ? WalkResult::advance() : WalkResult::skip();
  });

  std::optional<ChunkRegion> best;
  unsigned numGrown = 0;
  for (Value seed : llvm::make_second_range(seeds)) {
    for (auto [dim, size] : llvm::enumerate(getTensorType(seed).getShape())) {
      if (size < 2 || size % count != 0 || numGrown == kMaxSeeds ||
          finder.reached.contains({seed, dim}))
        continue;
      ++numGrown;
      ChunkRegion region = finder.find(seed, dim);
      bool isTaken = llvm::any_of(region.cuts, [&](const auto &entry) {
        return taken.contains({entry.first, entry.second.dim});
      });
      if (!isTaken && region.sparedBytes > (best ? best->sparedBytes : 0))
        best = std::move(region);
    }
  }
  return best;
}
