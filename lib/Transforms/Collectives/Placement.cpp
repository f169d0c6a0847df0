//===- Placement.cpp - Where reductions are cheapest ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Placement.h"

#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Planner/MinCut.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// How often the ops of a block run.
struct Weight {
  /// The cost of reducing `bytes` here. Its low bits only break ties.
  MinCut::Cost getCost(double bytes) const {
    auto toCost = [](double number) {
      return MinCut::Cost(static_cast<int64_t>(std::min(number, 0x1p62)));
    };
    return toCost(bytes) * toCost(std::max(times, 1.0)) * (1 << 24) +
           (1 + loopDepth);
  }

  double times = 1;
  int64_t loopDepth = 0;
};

/// The values that are linear in the reductions, joined by their uses.
class LinearGraph {
public:
  LinearGraph(func::FuncOp function, Uniformity &uniformity,
              const Reducer &reducer, Reach reach, bool mayReorderFloats)
      : reducer(reducer), reach(reach), uniformity(uniformity),
        obstacles(reducer, uniformity, mayReorderFloats) {
    visitRegions(function, 0);
  }

  Placement solve();

private:
  /// A value is an edge from `in` to `out`, and is reduced if that is cut.
  struct Node {
    Value value;
    unsigned in, out;
    /// The bytes of the largest reduction that the value depends on.
    double extent = 0;
    /// Whether the value may have a rest.
    bool isMixed = false;
    SmallVector<unsigned, 2> users;
  };

  Node &add(Value value, std::optional<MinCut::Cost> cost,
            bool isReduction = false);
  /// The node of the value of `use`. Nothing is followed into a region.
  Node *find(OpOperand &use);
  void connect(OpOperand &use, Value to);

  void visitRegions(Operation *op, int64_t loopDepth);
  void visit(Operation *op, Weight weight);
  void visitPlain(Operation *op, std::optional<MinCut::Cost> cost);
  void visitStructured(linalg::LinalgOp op, Weight weight);
  void visitLoop(Operation *loop, Weight weight);
  bool makesEqualTrips(Operation *loop);

  std::optional<MinCut::Cost> getCost(Weight weight, double bytes) const {
    return reach == Reach::Block ? std::optional(weight.getCost(bytes))
                                 : std::nullopt;
  }

  const Reducer &reducer;
  Reach reach;
  Uniformity &uniformity;
  Obstacles obstacles;

  MinCut cut;
  SmallVector<Node, 0> nodes;
  DenseMap<Value, unsigned> indices;
  SmallVector<unsigned> reductions;
  /// The uses that can do with a part and a rest.
  DenseSet<OpOperand *> linearUses;
};
} // namespace

LinearGraph::Node &LinearGraph::add(Value value,
                                    std::optional<MinCut::Cost> cost,
                                    bool isReduction) {
  unsigned in = isReduction ? MinCut::kSource : cut.addNode();
  unsigned out = cut.addNode();
  cut.addEdge(in, out, std::move(cost));
  if (isReduction)
    reductions.push_back(nodes.size());
  indices[value] = nodes.size();
  return nodes.emplace_back(Node{value, in, out, 0, false, {}});
}

LinearGraph::Node *LinearGraph::find(OpOperand &use) {
  auto found = indices.find(use.get());
  if (found == indices.end() ||
      use.get().getParentBlock() != use.getOwner()->getBlock())
    return nullptr;
  return &nodes[found->second];
}

void LinearGraph::connect(OpOperand &use, Value to) {
  Node *from = find(use);
  if (!from)
    return;
  unsigned index = indices.at(to);
  Node &user = nodes[index];
  cut.addEdge(from->out, user.in);
  from->users.push_back(index);
  user.extent = std::max(user.extent, from->extent);
  user.isMixed |= from->isMixed;
  linearUses.insert(&use);
}

void LinearGraph::visitPlain(Operation *op, std::optional<MinCut::Cost> cost) {
  SmallVector<OpOperand *, 2> uses;
  for (OpOperand &use : op->getOpOperands())
    if (find(use) && !obstacles.checkUse(use))
      uses.push_back(&use);
  if (uses.empty())
    return;

  // A part and a rest would each need a copy of all that the op holds.
  LinearSet set = *findLinearSet(*uses.front(), reducer);
  bool hasTerms = set.operands.size() > 1;
  auto hasRest = [&](unsigned index) {
    OpOperand &use = op->getOpOperand(index);
    Node *node = find(use);
    return node ? node->isMixed
                : !isIdentity(reducer.reduction, matchSplat(use.get()),
                              getElementTypeOrSelf(use.get()));
  };
  if (hasTerms && !isArithmetic(op) && llvm::any_of(set.operands, hasRest))
    return;

  // Of two reduced factors, the one with more to gain stays unreduced.
  auto getGain = [&](OpOperand *use) {
    return std::pair(find(*use)->extent, use->get().hasOneUse());
  };
  if (!hasTerms)
    uses = {getGain(uses.back()) > getGain(uses.front()) ? uses.back()
                                                         : uses.front()};
  add(op->getResult(0), std::move(cost)).isMixed = hasTerms;
  for (OpOperand *use : uses)
    if (!hasTerms || set.contains(use->getOperandNumber()))
      connect(*use, op->getResult(0));
}

void LinearGraph::visitStructured(linalg::LinalgOp op, Weight weight) {
  if (llvm::none_of(op->getOpOperands(),
                    [&](OpOperand &use) { return find(use); }))
    return;
  // A part and a rest would each need the whole of the matrix work.
  bool isContraction = op.getNumReductionLoops() != 0 && isSumOfProducts(op);
  auto enters = [&](OpOperand &use) {
    Node *node = find(use);
    return node && !obstacles.checkEntry(op, use) &&
           (!isContraction || !node->isMixed || isInit(op, use));
  };
  if (llvm::none_of(op->getOpOperands(), enters))
    return;

  // What depends on an accumulator has no value of its own to reduce.
  llvm::SmallDenseSet<Value> carried;
  for (OpOperand &use : op->getOpOperands()) {
    Value scalar = op.getMatchingBlockArgument(&use);
    if (isInit(op, use) && !isElementwiseInit(op, use)) {
      carried.insert(scalar);
    } else if (enters(use)) {
      add(scalar, std::nullopt);
      connect(use, scalar);
    }
  }
  double points = 1;
  for (int64_t size : getLoopSizes(op))
    points *= static_cast<double>(size);
  bool passesToResult = obstacles.passesToResult(op);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    bool isCarried = inner.getNumRegions() != 0 && !carried.empty();
    for (Value operand : inner.getOperands())
      isCarried |= carried.contains(operand);
    if (isCarried)
      carried.insert_range(inner.getResults());
    if (isCarried || inner.getNumResults() != 1 ||
        isa<ShapedType>(inner.getResultTypes()[0]))
      continue;
    // What is only yielded is better reduced as the result.
    Value scalar = inner.getResult(0);
    bool isResult = passesToResult && scalar.hasOneUse() &&
                    isa<linalg::YieldOp>(*scalar.user_begin());
    auto bytes = static_cast<double>(getElementBytes(scalar.getType()));
    visitPlain(&inner,
               isResult ? std::nullopt : getCost(weight, points * bytes));
  }

  if (!passesToResult)
    return;
  Value result = op->getResult(0);
  OpOperand &init = *op.getDpsInitOperand(0);
  Node &node = add(result, getCost(weight, getTensorBytes(result.getType())));
  if (isElementwiseInit(op, init))
    return connect(op.getBlock()->getTerminator()->getOpOperand(0), result);
  node.isMixed = true;
  connect(getAccumulatedTerm(op), result);
  if (enters(init))
    connect(init, result);
}

void LinearGraph::visitLoop(Operation *loop, Weight weight) {
  auto canCarry = [&](Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return type && type.hasStaticShape() && !obstacles.checkRegrouping(type);
  };
  SmallVector<OpOperand *> forwarded;
  for (Region &region : loop->getRegions()) {
    for (Value argument : region.getArguments())
      if (canCarry(argument))
        add(argument, std::nullopt).isMixed = true;
    llvm::append_range(forwarded,
                       llvm::make_pointer_range(
                           region.front().getTerminator()->getOpOperands()));
  }
  visitRegions(loop, weight.loopDepth + 1);

  // What comes from a start value must not be reduced in an enclosing loop,
  // whose trips may be more than they count for.
  bool mayReduce = reach == Reach::OutOfLoops || weight.loopDepth == 0;
  for (Value result : llvm::make_filter_range(loop->getResults(), canCarry)) {
    MinCut::Cost cost = weight.getCost(getTensorBytes(result.getType()));
    add(result, mayReduce ? std::optional(cost) : std::nullopt).isMixed = true;
  }
  if (reach == Reach::ThroughLoops)
    llvm::append_range(forwarded,
                       llvm::make_pointer_range(loop->getOpOperands()));
  for (OpOperand *use : forwarded)
    if (canCarry(use->get()))
      for (Value target : getForwardedTo(*use))
        connect(*use, target);
}

static bool makesNoTrip(Operation *loop) {
  return getFrequency(loop->getRegions().back().front().getTerminator())
             .times == 0;
}

/// Whether the members of each group all go round `loop` equally often. They
/// must if they meet on every trip.
bool LinearGraph::makesEqualTrips(Operation *loop) {
  for (Region &region : loop->getRegions())
    for (auto collective : region.getOps<CollectiveOpInterface>())
      if (collective.getDeviceGroups().contain(reducer.groups))
        return true;
  return llvm::all_of(getFlowSources(loop), [&](Value control) {
    return uniformity.isUniform(control, reducer.groups);
  });
}

void LinearGraph::visit(Operation *op, Weight weight) {
  if (isa<AllReduceOp, ReduceScatterOp>(op)) {
    for (Value result : op->getResults()) {
      double bytes = getTensorBytes(result.getType());
      if (Reducer::of(result) == reducer)
        add(result, weight.getCost(bytes), /*isReduction=*/true).extent = bytes;
    }
  } else if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    visitStructured(structured, weight);
  } else if (isLoop(op) && reach != Reach::Block && !makesNoTrip(op) &&
             makesEqualTrips(op)) {
    visitLoop(op, weight);
  } else {
    visitRegions(op, weight.loopDepth + (isLoop(op) ? 1 : 0));
    if (op->getNumResults() == 1 &&
        isa<RankedTensorType>(op->getResultTypes()[0]))
      visitPlain(op, getCost(weight, getTensorBytes(op->getResultTypes()[0])));
  }
}

void LinearGraph::visitRegions(Operation *op, int64_t loopDepth) {
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      if (block.empty())
        continue;
      Weight weight{getFrequency(&block.front()).getExpected(), loopDepth};
      for (Operation &inner : block)
        visit(&inner, weight);
    }
}

Placement LinearGraph::solve() {
  for (Node &node : nodes)
    if (!llvm::all_of(node.value.getUses(), [&](OpOperand &use) {
          return linearUses.contains(&use);
        }))
      cut.addEdge(node.out, MinCut::kSink);
  llvm::BitVector before = cut.solve();

  Placement placement;
  SmallVector<unsigned> order;
  SmallVector<SmallVector<unsigned, 2>, 0> operands(nodes.size());
  SmallVector<Value> successors(nodes.size());
  for (auto [index, node] : llvm::enumerate(nodes)) {
    if (before.test(node.out)) {
      placement.sides[node.value] = CutSide::Before;
      for (unsigned user : node.users)
        operands[user].push_back(index);
    } else if (node.in != MinCut::kSource && before.test(node.in)) {
      placement.sides[node.value] = CutSide::On;
      successors[index] = node.value;
      order.push_back(index);
    }
  }

  for (size_t next = 0; next < order.size(); ++next)
    for (unsigned operand : operands[order[next]])
      if (!successors[operand]) {
        successors[operand] = successors[order[next]];
        order.push_back(operand);
      }
  for (unsigned index : reductions)
    if (successors[index])
      placement.moves.emplace_back(nodes[index].value, successors[index]);
  return placement;
}

Placement dtensor::placeReductions(func::FuncOp function,
                                   Uniformity &uniformity,
                                   const Reducer &reducer, Reach reach,
                                   bool mayReorderFloats) {
  return LinearGraph(function, uniformity, reducer, reach, mayReorderFloats)
      .solve();
}
