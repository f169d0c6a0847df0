//===- Choices.h - What the solver can choose between ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_LAYOUTS_CHOICES_H
#define DTENSOR_LIB_TRANSFORMS_LAYOUTS_CHOICES_H

#include "dtensor/Analysis/CostModel.h"
#include "dtensor/Dialect/DTensor/Manual.h"
#include "dtensor/Dialect/DTensor/OpRule.h"

#include <map>

namespace mlir::dtensor {

/// The axes of each dim of `sharding` up to the first that is a sub-axis, or
/// that would cut a value of `type` into blocks of different sizes.
Sharding getEvenPart(MeshAttr mesh, Type type, Sharding sharding);

/// One way to run an op, or to lay out a value.
struct Choice {
  /// For an op, the layout of each operand and then of each result.
  SmallVector<CostModel::LayoutId, 4> layouts;
  /// Of one execution, apart from bringing the operands to their layouts.
  double cost = 0;
  /// For a heavy op, the points that a device runs through.
  double work = 0;
  /// What a device then holds of the value or the results, and of the operands.
  double bytes = 0, operandBytes = 0;
  OpSplit split = {};
};

/// The choices of all the ops, or all the values, that are alike.
class ChoiceSet {
public:
  virtual ~ChoiceSet() = default;

  const Choice &operator[](unsigned choice) const { return choices[choice]; }

  /// `choice` itself, and then those that differ from it only in what they do
  /// with the mesh axis `axis`.
  ArrayRef<unsigned> getMoves(unsigned choice, Axis axis);

  /// `choice` itself, and then those in which the two axes do the same as each
  /// other, or each what the other did. No path of cheaper single moves need
  /// lead to one of these.
  ArrayRef<unsigned> getJointMoves(unsigned choice, Axis first, Axis second);

protected:
  explicit ChoiceSet(CostModel &model) : model(model) {}
  virtual void addMoves(unsigned choice, Axis axis,
                        SmallVectorImpl<unsigned> &moves) = 0;

  CostModel &model;
  std::deque<Choice> choices;

private:
  std::map<std::pair<unsigned, unsigned>, SmallVector<unsigned>> knownMoves;
  std::map<std::tuple<unsigned, unsigned, unsigned>, SmallVector<unsigned>>
      knownJointMoves;
};

/// The layouts of a value.
class ValueChoices final : public ChoiceSet {
public:
  /// All the layouts complete `constraint`, and are even on `evenOn`, if those
  /// are given.
  ValueChoices(CostModel &model, RankedTensorType type, LayoutAttr constraint,
               bool mayBePartial, MeshAttr evenOn)
      : ChoiceSet(model), type(type), constraint(constraint),
        mayBePartial(mayBePartial), evenOn(evenOn) {}

  unsigned add(const Layout &layout);

private:
  void addMoves(unsigned choice, Axis axis,
                SmallVectorImpl<unsigned> &moves) override;

  RankedTensorType type;
  LayoutAttr constraint;
  bool mayBePartial;
  MeshAttr evenOn;
  DenseMap<CostModel::LayoutId, unsigned> numbers;
};

/// The ways in which a tensor enters or leaves a manual region. A choice has
/// the inner layout, and then the outer one.
class CrossingChoices final : public ChoiceSet {
public:
  CrossingChoices(CostModel &model, Crossing crossing)
      : ChoiceSet(model), crossing(std::move(crossing)) {}

  unsigned add(const Layout &inner);

private:
  void addMoves(unsigned choice, Axis axis,
                SmallVectorImpl<unsigned> &moves) override;

  Crossing crossing;
};

/// The splits of an op with a rule.
class OpChoices final : public ChoiceSet {
public:
  OpChoices(CostModel &model, Operation *op, OpRule rule, bool mayBePartial)
      : ChoiceSet(model), op(op), rule(std::move(rule)),
        mayBePartial(mayBePartial) {}

  const OpRule &getRule() const { return rule; }
  unsigned add(const OpSplit &split);

private:
  void addMoves(unsigned choice, Axis axis,
                SmallVectorImpl<unsigned> &moves) override;
  double getOwnCost(const OpSplit &split, const Choice &choice) const;

  /// One of the ops.
  Operation *op;
  OpRule rule;
  bool mayBePartial;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_LAYOUTS_CHOICES_H
