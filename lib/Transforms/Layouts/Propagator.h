//===- Propagator.h - Layout propagation to a fixed point -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_LAYOUTS_PROPAGATOR_H
#define DTENSOR_LIB_TRANSFORMS_LAYOUTS_PROPAGATOR_H

#include "dtensor/Analysis/FreeValues.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SmallBitVector.h"

#include <deque>
#include <set>

namespace mlir::dtensor {

/// Spreads the pinned layouts of one function to all its tensors. It reads the
/// IR and leaves it unchanged.
class Propagator final : public PropagationContext {
public:
  Propagator(func::FuncOp function, SymbolTableCollection &symbols);

  /// Runs the expanders' rules until no value gains an axis.
  void run();

  /// The values that have a sharding, in program order.
  auto getValues() const {
    return llvm::map_range(states,
                           [](const State &state) { return state.value; });
  }

  const Sharding *getSharding(Value value) override;
  void propose(Value value, const Sharding &sharding) override;
  void pin(Value value, LayoutAttr layout) override;
  void tie(Value lhs, Value rhs) override;
  const OpRule *getRule(Operation *op) override;
  SymbolTableCollection &getSymbols() override { return symbols; }

private:
  /// Steps that only pass axes on come first. A step that makes up a layout for
  /// a larger tensor is a guess, and a guess made forward is the better one.
  enum class Priority { Certain, ForwardGuess, BackwardGuess };

  struct State {
    Value value;
    Sharding sharding;
    llvm::SmallBitVector isClosed;
    SmallVector<Value, 0> tied = {};
  };

  struct Node {
    SpmdExpander op;
    std::optional<OpRule> rule;
    Priority forward = Priority::Certain, backward = Priority::BackwardGuess;
  };

  void addBlock(Block &block);
  void addValue(Value value);
  void schedule(Operation *op);
  void notifyNeighbours(const State &state);

  func::FuncOp function;
  SymbolTableCollection &symbols;
  FreeValues freeValues;
  std::deque<State> states;
  DenseMap<Value, State *> stateOf;
  std::deque<Node> nodes;
  DenseMap<Operation *, int64_t> nodeIndex;

  /// The values whose neighbours have yet to hear that they gained axes.
  SmallVector<const State *> changed;
  /// Forward steps as the index of their node, backward steps as its
  /// complement, so that each kind runs in its own direction.
  std::set<std::pair<Priority, int64_t>> steps;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_LAYOUTS_PROPAGATOR_H
