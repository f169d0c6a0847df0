//===- RelayoutPlanner.cpp - Cheapest change of sharding ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/RelayoutPlanner.h"
#include "NormalRelayout.h"

#include "llvm/ADT/STLExtras.h"

#include <deque>
#include <map>
#include <queue>

using namespace mlir::dtensor;
using llvm::ArrayRef;
using Kind = RelayoutStep::Kind;

/// The number of shardings that a search explores freely. Past it, only steps
/// that lead straight to the target are tried, which bounds the time on meshes
/// with many axes.
static constexpr size_t kExplorationBudget = 4000;
/// A planner that has used up this many budgets gives later searches a small
/// one.
static constexpr unsigned kMaxLongSearches = 32;
static constexpr size_t kSmallBudget = 64;

static bool isLocal(Kind kind) {
  return kind == Kind::Slice || kind == Kind::Unreduce;
}

static AxisList join(ArrayRef<Axis> major, ArrayRef<Axis> minor) {
  AxisList list;
  appendAxes(list, major);
  appendAxes(list, minor);
  return list;
}

namespace {
/// An A* search over the shardings that can be made from the axes of the
/// two ends.
class Search {
public:
  Search(ArrayRef<int64_t> shape, const Sharding &source,
         const Sharding &target);

  RelayoutPlan run(size_t budget);
  size_t getNumExplored() const { return best.size(); }

private:
  /// Elements sent, then collectives, then steps of any kind.
  using Cost = std::tuple<double, unsigned, unsigned>;

  struct Node {
    RelayoutStep step;
    Cost cost;
    size_t parent;
  };
  struct ShardingHash {
    size_t operator()(const Sharding &sharding) const {
      return sharding.hash();
    }
  };

  double getLeastRemaining(const Sharding &from) const;
  double getCost(Kind kind, const Sharding &from, const Sharding &to);
  void addDirectSteps(const Sharding &from);
  void addDetours(const Sharding &from);
  void addStep(Kind kind, const Sharding &to);
  Sharding extendTowardsTarget(Sharding sharding, ArrayRef<Axis> pool) const;

  ArrayRef<int64_t> shape;
  const Sharding &target;
  /// The axes of both ends, and those axes cut at each other's boundaries.
  AxisList cutters, atoms;
  /// No sharding on the way has fewer shards than this, so that none holds a
  /// larger block than both ends.
  int64_t minShards;
  /// The elements of the whole, or 0 if the target has padding.
  double numElements = 1;

  /// By the kind of a step, and the numbers of shards before and after it.
  std::map<std::pair<Kind, Shape>, double> unevenCosts;
  std::deque<Node> nodes;
  size_t current = 0;
  std::unordered_map<Sharding, size_t, ShardingHash> best;
  using Entry = std::pair<Cost, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
};
} // namespace

Search::Search(ArrayRef<int64_t> shape, const Sharding &source,
               const Sharding &target)
    : shape(shape), target(target),
      minShards(std::min(getNumShards(source.getSplitAxes()),
                         getNumShards(target.getSplitAxes()))) {
  for (const Sharding *end : {&source, &target}) {
    cutters.append(end->partial);
    for (const AxisList &dim : end->dims)
      cutters.append(dim);
  }
  for (Axis atom : refineAxes(cutters, cutters))
    if (!llvm::is_contained(atoms, atom))
      atoms.push_back(atom);
  for (auto [size, axes] : llvm::zip_equal(shape, target.dims))
    if (size >= 0)
      numElements *= size % getNumShards(axes) ? 0 : static_cast<double>(size);
    else if (!axes.empty())
      numElements = 0;

  nodes.push_back({{Kind::Slice, source}, {}, 0});
  best.emplace(source, 0);
  queue.emplace(Cost(), 0);
}

/// What some device has to receive on any way from `from` to the target: the
/// part of its block that it lacks, or else its share of the terms of all sums.
double Search::getLeastRemaining(const Sharding &from) const {
  double block =
      numElements / static_cast<double>(getNumShards(target.getSplitAxes()));
  if (int64_t numTerms =
          getNumShards(from.partial) / getNumShards(target.partial);
      numTerms > 1) {
    double share = numElements * static_cast<double>(numTerms - 1);
    for (Axis atom : atoms)
      share /= static_cast<double>(atom.size);
    return std::max(block, share);
  }
  double held = block;
  for (auto [size, axes, wanted] :
       llvm::zip_equal(shape, from.dims, target.dims)) {
    auto [own, other] =
        std::mismatch(axes.begin(), axes.end(), wanted.begin(), wanted.end());
    if (own != axes.end() && other != wanted.end() &&
        own->meshAxis != other->meshAxis)
      return block;
    int64_t numShards = getNumShards(axes), numWanted = getNumShards(wanted);
    if (numShards > numWanted && size % numShards == 0)
      held = held * static_cast<double>(numWanted) /
             static_cast<double>(numShards);
  }
  return block - held;
}

RelayoutPlan Search::run(size_t budget) {
  while (true) {
    assert(!queue.empty() && "direct steps reach the target from anywhere");
    current = queue.top().second;
    queue.pop();
    const Sharding &sharding = nodes[current].step.result;
    if (sharding == target)
      break;
    if (best[sharding] != current)
      continue;
    addDirectSteps(sharding);
    if (best.size() < budget)
      addDetours(sharding);
  }

  RelayoutPlan plan;
  plan.elementsSent = std::get<0>(nodes[current].cost);
  for (; current != 0; current = nodes[current].parent)
    plan.steps.push_back(nodes[current].step);
  std::reverse(plan.steps.begin(), plan.steps.end());
  return plan;
}

/// To price an uneven step visits every shard. The price depends on how many
/// there are and not on their axes, so many steps share it.
double Search::getCost(Kind kind, const Sharding &from, const Sharding &to) {
  auto isEven = [&](const Sharding &end) {
    return llvm::all_of(llvm::zip_equal(shape, end.dims), [](auto dim) {
      return std::get<0>(dim) % getNumShards(std::get<1>(dim)) == 0;
    });
  };
  if (isEven(from) && isEven(to))
    return getStepCost(kind, shape, from, to);
  Shape counts{getNumShards(from.partial), getNumShards(to.partial)};
  for (auto [before, after] : llvm::zip_equal(from.dims, to.dims))
    counts.append({getNumShards(before), getNumShards(after)});
  auto [entry, isNew] = unevenCosts.try_emplace({kind, counts});
  if (isNew)
    entry->second = getStepCost(kind, shape, from, to);
  return entry->second;
}

void Search::addStep(Kind kind, const Sharding &to) {
  const Sharding &from = nodes[current].step.result;
  auto [elements, collectives, steps] = nodes[current].cost;
  Cost cost(elements, collectives + !isLocal(kind), steps + 1);
  auto [entry, isNew] = best.try_emplace(to, nodes.size());
  // Pricing a step takes time, so ask first if it could win.
  if (!isNew && nodes[entry->second].cost <= cost)
    return;
  std::get<0>(cost) += getCost(kind, from, to);
  if (!isNew && nodes[entry->second].cost <= cost)
    return;
  entry->second = nodes.size();
  double remaining = getLeastRemaining(to);
  queue.emplace(Cost(std::get<0>(cost) + remaining,
                     std::get<1>(cost) + (remaining != 0), std::get<2>(cost)),
                nodes.size());
  nodes.push_back({{kind, to}, cost, current});
}

/// Appends to each dim the axes that the target has next, as far as they are
/// in `pool` and free.
Sharding Search::extendTowardsTarget(Sharding sharding,
                                     ArrayRef<Axis> pool) const {
  for (auto [axes, wanted] : llvm::zip_equal(sharding.dims, target.dims)) {
    AxisList missing = stripPrefix(wanted, axes).value_or(AxisList());
    for (Axis atom : refineAxes(missing, cutters)) {
      if (!sharding.isFree(atom) || isIndependent(atom, pool))
        break;
      appendAxes(axes, atom);
    }
  }
  return sharding;
}

/// The steps that act on all dims at once and undo nothing of the target.
void Search::addDirectSteps(const Sharding &from) {
  addStep(Kind::Slice, extendTowardsTarget(from, atoms));

  Sharding reduced = from;
  reduced.partial.clear();
  for (Axis atom : refineAxes(from.partial, cutters))
    if (subtractAxes(target.partial, atom))
      appendAxes(reduced.partial, atom);
  addStep(Kind::Reduce, reduced);

  Sharding scattered = extendTowardsTarget(reduced, from.partial);
  AxisList added = *subtractAxes(scattered.getSplitAxes(), from.getSplitAxes());
  if (std::optional<AxisList> rest = subtractAxes(from.partial, added)) {
    scattered.partial = *rest;
    addStep(Kind::ReduceScatter, scattered);
  }

  if (from.dims == target.dims && subtractAxes(target.partial, from.partial))
    addStep(Kind::Unreduce, target);

  auto sameShards = [](const AxisList &lhs, const AxisList &rhs) {
    return getNumShards(lhs) == getNumShards(rhs);
  };
  if (areIndependent(target.getSplitAxes(), from.partial) &&
      llvm::equal(from.dims, target.dims, sameShards)) {
    Sharding permuted = from;
    permuted.dims = target.dims;
    addStep(Kind::Permute, permuted);
  }

  Sharding gathered = from;
  for (auto [axes, wanted] : llvm::zip_equal(gathered.dims, target.dims)) {
    AxisList kept = refineAxes(axes, cutters);
    while (!stripPrefix(wanted, kept))
      kept.pop_back();
    axes = join(kept, {});
  }
  addStep(Kind::Gather, gathered);
}

/// The steps that move any axes of one dim.
void Search::addDetours(const Sharding &from) {
  int64_t numShards = getNumShards(from.getSplitAxes());
  AxisList partial = refineAxes(from.partial, cutters);
  for (auto [dim, axes] : llvm::enumerate(from.dims)) {
    if (shape[dim] < 0)
      continue;

    for (Axis atom : atoms) {
      Sharding to = from;
      appendAxes(to.dims[dim], atom);
      if (from.isFree(atom)) {
        addStep(Kind::Slice, to);
      } else if (llvm::is_contained(partial, atom)) {
        to.partial = *subtractAxes(from.partial, atom);
        addStep(Kind::ReduceScatter, to);
      }
    }

    AxisList parts = refineAxes(axes, cutters);
    for (size_t kept = 0; kept < parts.size(); ++kept) {
      ArrayRef<Axis> moved = ArrayRef(parts).drop_front(kept);
      Sharding rest = from;
      rest.dims[dim] = join(ArrayRef(parts).take_front(kept), {});
      if (numShards / getNumShards(moved) >= minShards)
        addStep(Kind::Gather, rest);
      for (size_t other = 0; other < shape.size(); ++other) {
        if (other == dim || shape[other] < 0)
          continue;
        Sharding to = rest;
        appendAxes(to.dims[other], moved);
        addStep(Kind::AllToAll, to);
      }
    }
  }
}

size_t RelayoutPlanner::ProblemHash::operator()(const Problem &problem) const {
  return llvm::hash_combine(llvm::hash_combine_range(problem.shape),
                            problem.from.hash(), problem.to.hash());
}

const RelayoutPlan &RelayoutPlanner::plan(ArrayRef<int64_t> shape,
                                          const Sharding &from,
                                          const Sharding &to) {
  auto [entry, isNew] = plans.try_emplace({Shape(shape), from, to});
  if (!isNew)
    return entry->second;
  auto search = [&](const Problem &problem) {
    Search search(problem.shape, problem.from, problem.to);
    RelayoutPlan found = search.run(
        numLongSearches < kMaxLongSearches ? kExplorationBudget : kSmallBudget);
    numLongSearches += search.getNumExplored() >= kExplorationBudget;
    return found;
  };
  std::optional<NormalRelayout> normal = NormalRelayout::get(shape, from, to);
  if (!normal)
    return entry->second = search(entry->first);
  auto [shared, isFirst] =
      normalPlans.try_emplace({normal->shape, normal->from, normal->to});
  if (isFirst)
    shared->second = search(shared->first);
  return entry->second = normal->restore(shared->second);
}
