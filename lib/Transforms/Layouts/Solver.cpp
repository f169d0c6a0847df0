//===- Solver.cpp - Chooses layouts by cost -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Solver.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Support/Debug.h"

#include "llvm/Support/InterleavedRange.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

/// The most times that each mesh axis is decided.
static constexpr unsigned kMaxSweeps = 3;

/// An operand that is gathered for one op has no variable to pay for its
/// growth, so the op does. It pays a share, as such a copy is mostly
/// short-lived.
static constexpr double kOperandShare = 1.0 / 16;

// All of these are in bytes sent.
/// For leaving the present choice, so that ties change nothing.
static constexpr double kChangeCost = 1.0 / 8192;
/// The least gain that is worth a change: less than a collective.
static constexpr double kMinGain = 1.0 / 16;

CostModel::LayoutId Solver::getLayout(Port port) const {
  const Variable &variable = variables[port.variable];
  return (*variable.choices)[variable.current].layouts[port.index];
}

double Solver::getCost(const Variable &variable, unsigned number) const {
  const Choice &choice = (*variable.choices)[number],
               &first = (*variable.choices)[variable.first];
  // Repeating matrix work on every device would always send least.
  if (!model.isTimed() && choice.work > first.work)
    return INFINITY;
  double growth =
      std::max({0.0, choice.bytes - first.bytes,
                kOperandShare * (choice.operandBytes - first.operandBytes)});
  // Where an op is free to take any split, it could shrink its result by
  // gathering a larger operand.
  double held = choice.bytes + (model.isTimed() ? choice.operandBytes : 0);
  double bytes = options.growthPrice * growth + options.memoryPrice * held +
                 (number == variable.current ? 0 : kChangeCost);
  double traffic = model.getTrafficCost(variable.trafficShare *
                                        (choice.bytes + choice.operandBytes));
  return variable.times * (choice.cost + traffic) + bytes * model.getByteCost();
}

bool Solver::improve(ArrayRef<Axis> axes) {
  CostNetwork network;
  SmallVector<ArrayRef<unsigned>, 0> moves;
  SmallVector<double> costs;
  for (const Variable &variable : variables) {
    moves.push_back(axes.size() == 1
                        ? variable.choices->getMoves(variable.current, axes[0])
                        : variable.choices->getJointMoves(variable.current,
                                                          axes[0], axes[1]));
    if (variable.isFixed || !areIndependent(axes, *variable.manualAxes))
      moves.back() = moves.back().take_front();
    costs.clear();
    for (unsigned choice : moves.back())
      costs.push_back(getCost(variable, choice));
    network.addVariable(costs);
  }

  // Equal ops have the same lists of moves, and so share their tables.
  using End = std::tuple<const unsigned *, size_t, unsigned>;
  auto getEnd = [&](Port port) {
    return End(moves[port.variable].data(), moves[port.variable].size(),
               port.index);
  };
  auto getLayouts = [&](Port port) {
    return llvm::map_range(moves[port.variable], [this, port](unsigned choice) {
      return (*variables[port.variable].choices)[choice].layouts[port.index];
    });
  };
  DenseMap<std::tuple<End, End, unsigned>, std::vector<double>> tables;
  for (const Edge &edge : edges) {
    std::vector<double> &table =
        tables[{getEnd(edge.from), getEnd(edge.to), edge.isBatched}];
    if (table.empty())
      for (CostModel::LayoutId from : getLayouts(edge.from))
        for (CostModel::LayoutId to : getLayouts(edge.to))
          table.push_back(
              model.getRelayoutCost(edge.type, from, to, edge.isBatched));
    network.addEdge({edge.from.variable, edge.to.variable, table, edge.times});
  }

  CostNetwork::Solution solution = network.solve(
      CostNetwork::Labels(variables.size()), kMinGain * model.getByteCost());
  gaps[axes[0].meshAxis] = solution.cost - solution.lowerBound;
  size_t numChanged = variables.size() - llvm::count(solution.labels, 0U);
  DTENSOR_DEBUG(Solver)
      << "axis "
      << llvm::interleaved(
             llvm::map_range(
                 axes,
                 [&](Axis axis) { return mesh.getAxisNames()[axis.meshAxis]; }),
             " with ")
      << ": " << numChanged << " variables change, and the cost goes from "
      << network.evaluate(CostNetwork::Labels(variables.size())) << " to "
      << solution.cost;
  assert(std::isfinite(solution.cost) && "the present choices are allowed");
  for (auto [variable, own, label] :
       llvm::zip_equal(variables, moves, solution.labels))
    variable.current = own[label];
  return numChanged != 0;
}

bool Solver::improveEachPair() {
  AxisList axes = mesh.getAllAxes();
  bool isBetter = false;
  for (auto [major, minor] : llvm::zip(axes, llvm::drop_begin(axes)))
    isBetter |= improve({major, minor});
  return isBetter;
}

bool Solver::improveEachAxis() {
  AxisList axes = mesh.getAllAxes();
  bool isBetter = false;
  // An axis is settled until another changes.
  for (size_t step = 0, numSettled = 0;
       numSettled < axes.size() && step < kMaxSweeps * axes.size(); ++step) {
    bool changed = improve(axes[step % axes.size()]);
    isBetter |= changed;
    numSettled = changed ? 1 : numSettled + 1;
  }
  return isBetter;
}

bool Solver::run() {
  bool isBetter = model.isTimed() && improveEachPair();
  isBetter |= improveEachAxis();
  if (model.isTimed() && improveEachPair()) {
    improveEachAxis();
    isBetter = true;
  }
  DTENSOR_DEBUG(Statistics)
      << "solver: " << variables.size() << " variables, " << edges.size()
      << " edges, " << opChoices.size() << " distinct ops";
  return isBetter;
}

std::optional<double> Solver::getSearchGap() const {
  if (model.isTimed() || options.memoryPrice != 0)
    return std::nullopt;
  double most = 0;
  for (double gap : gaps.values())
    most = std::max(most, gap);
  return most;
}

void Solver::write() {
  DenseMap<CostModel::LayoutId, LayoutAttr> layouts;
  auto getAttr = [&](Port port) {
    LayoutAttr &attr = layouts[getLayout(port)];
    if (!attr)
      attr = LayoutAttr::get(mesh, model.getLayout(getLayout(port)));
    return attr;
  };
  auto isOpen = [&](Port port) { return !variables[port.variable].isFixed; };

  DenseMap<const Choice *, Attribute> splits;
  for (auto [op, index] : ops) {
    const Choice &choice =
        (*variables[index].choices)[variables[index].current];
    Attribute &attr = splits[&choice];
    if (!attr)
      attr = choice.split.toAttr(mesh);
    op->setDiscardableAttr(DTensorDialect::kSplitAttr, attr);
    if (const Variable &own = variables[index]; own.current != own.first)
      DTENSOR_DEBUG(Solver)
          << op->getName() << " at " << describeLocation(op->getLoc())
          << " goes from " << (*own.choices)[own.first].split.toAttr(mesh)
          << " to " << attr;
  }

  BoundaryAttrs boundary(function);
  for (auto [attrs, port] : llvm::zip_equal(boundary.results, results))
    if (port && isOpen(*port))
      attrs.set(DTensorDialect::kLayoutAttr, getAttr(*port));
  OpBuilder builder(function);
  for (auto [value, source] : sources) {
    auto pin = [&, &value = value](Port port) {
      builder.setInsertionPointAfterValue(value);
      auto op = LayoutOp::create(builder, value.getLoc(), value, getAttr(port));
      value.replaceAllUsesExcept(op, op);
      value = op;
    };
    auto argument = dyn_cast<BlockArgument>(value);
    if (slots.contains(value))
      pin(source.made);
    else if (argument && isOpen(source.made))
      boundary.arguments[argument.getArgNumber()].set(
          DTensorDialect::kLayoutAttr, getAttr(source.made));
    else if (isa_and_present<LayoutOp, RelayoutOp>(value.getDefiningOp()) &&
             isOpen(source.made))
      value.getDefiningOp()->setAttr("layout", getAttr(source.made));
    if (getLayout(source.made) != getLayout({source.shared, 0}))
      pin({source.shared, 0});
  }
  boundary.applyTo(function);
}
