//===- Solver.h - Chooses layouts by cost ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_LAYOUTS_SOLVER_H
#define DTENSOR_LIB_TRANSFORMS_LAYOUTS_SOLVER_H

#include "Choices.h"
#include "Propagator.h"
#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Planner/CostNetwork.h"

namespace mlir::dtensor {

struct SolverOptions {
  Machine machine;
  /// Whether float sums may be carried on as partial values.
  bool reordersFloatSums = true;
  /// What holding a byte costs, in bytes sent: any byte, and one beyond what
  /// propagation gave a value.
  double memoryPrice = 0, growthPrice = 0;
  /// Whether open arguments and results may only be split evenly.
  bool evenSignature = false;
};

/// Improves the layouts that propagation found for one function, by block
/// coordinate descent: it decides one mesh axis at a time, with the others as
/// they stand, and on a machine also two at a time. Each such turn is the
/// labelling of a `CostNetwork`. The cost never rises.
///
/// There is a variable for each op, and one for each value: the layout that the
/// value is brought to once, and from which its users take theirs. Edges cost
/// what the relayout planner says, once for each time that the value is made.
///
///     %c = matmul %a, %b        (a) - [matmul] - (c) - [addf] - (d)
///     %d = addf %c, %acc        (b) ----'      (acc) ---'
///
/// Along an axis that splits the contracted dim, `matmul` makes `%c` partial.
/// Its variable may reduce it, which costs an all-reduce on that edge, or stay
/// partial, which is free if `addf` takes the label that carries the sum on.
class Solver final : LayoutContext {
public:
  /// With more mesh axes than this, pricing the relayouts would take minutes.
  static constexpr size_t kMaxAxes = 8;
  /// Reads the function, which must not change until `write`.
  Solver(func::FuncOp function, MeshAttr mesh, Propagator &propagator,
         const SolverOptions &options);

  /// Returns whether it found better layouts.
  bool run();

  /// In bytes: the most that any other use of any one mesh axis could still
  /// save. None if time is minimized.
  std::optional<double> getSearchGap() const;

  /// Writes the layouts into the function.
  void write();

private:
  struct Variable {
    ChoiceSet *choices;
    /// The choice of propagation, and the present one.
    unsigned first, current;
    double times;
    bool isFixed;
    /// The axes that it cannot use, as it is in a manual region along them.
    const AxisList *manualAxes;
    /// The share of an op's operands and results that goes through memory.
    double trafficShare = 0;
  };
  /// One of the layouts of a variable's choice.
  struct Port {
    unsigned variable, index;
  };
  struct Edge {
    Port from, to;
    RankedTensorType type;
    double times;
    bool isBatched;
  };
  /// Where a value is made, and the variable that its users read.
  struct Source {
    Port made;
    unsigned shared;
  };

  // Building the graph.
  void addBlock(Block &block);
  void addOp(Operation *op, const OpRule &rule);
  void addControl(Operation *op);
  void addManual(ManualOp op);
  void addUnknown(Operation *op);
  void addPin(Operation *op);
  unsigned addVariable(ChoiceSet &choices, unsigned choice, double times,
                       bool isFixed);
  Port addLayout(Value like, const Layout &layout, LayoutAttr constraint,
                 bool mayBePartial, bool isFixed = false, bool isEven = false);
  Port addConstrained(Value value, LayoutAttr constraint, bool isEven = false);
  void define(Value value, Port made);
  void use(Value value, Port needed);
  Layout getPropagated(Value value);
  bool mayBePartial(Value value) const;
  OpChoices &getChoices(Operation *op, const OpRule &rule);
  double getTimes(Block *block);

  // The layouts of propagation, from which the first choices are made.
  std::optional<Layout> getLayout(Value value) override;
  std::optional<Layout> getWantedLayout(Value value) override {
    return getLayout(value);
  }
  double getLocalCost(Value value, const Layout &layout) override;
  double getRelayoutCost(Type type, const Layout &from,
                         const Layout &to) override;

  // Solving.
  CostModel::LayoutId getLayout(Port port) const;
  double getCost(const Variable &variable, unsigned choice) const;
  /// Decides one axis, or two together.
  bool improve(ArrayRef<Axis> axes);
  bool improveEachAxis();
  bool improveEachPair();

  func::FuncOp function;
  MeshAttr mesh;
  Propagator &propagator;
  const SolverOptions &options;
  CostModel model;
  /// Only where time is minimized.
  std::optional<Fusion> fusion;
  DenseSet<Value> slack;
  DenseMap<std::tuple<Type, LayoutAttr, unsigned, unsigned>,
           std::unique_ptr<ValueChoices>>
      valueChoices;
  std::unordered_multimap<size_t,
                          std::pair<Operation *, std::unique_ptr<OpChoices>>>
      opChoices;
  std::deque<CrossingChoices> crossingChoices;
  DenseMap<Block *, double> times;
  /// For the function and for each manual region, and for the present one.
  std::deque<AxisList> allManualAxes{AxisList()};
  const AxisList *manualAxes = &allManualAxes.front();
  /// The one layout of each group, by its leader.
  DenseMap<Value, Port> groups;

  SmallVector<Variable, 0> variables;
  SmallVector<Edge, 0> edges;
  llvm::MapVector<Value, Source> sources;
  /// For what enters or leaves a region, the layout that it crosses in.
  DenseMap<Value, Port> slots;
  SmallVector<std::pair<Operation *, unsigned>, 0> ops;
  SmallVector<std::optional<Port>> results;

  /// By mesh axis.
  DenseMap<unsigned, double> gaps;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_LAYOUTS_SOLVER_H
