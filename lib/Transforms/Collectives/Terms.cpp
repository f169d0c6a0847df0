//===- Terms.cpp - Values as a part and a rest ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Terms.h"

#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Builds `op` on other operands, and without its flags: a part can overflow
/// where the whole did not.
static Value createUnflagged(OpBuilder &builder, Operation *op,
                             ValueRange operands, Value like) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (auto tensor = dyn_cast<RankedTensorType>(like.getType()))
    type = tensor.clone(type);
  return builder
      .create(op->getLoc(), op->getName().getIdentifier(), operands, type)
      ->getResult(0);
}

static Value createNegation(OpBuilder &builder, Location loc, Value value) {
  Type type = value.getType();
  if (isa<ComplexType>(type))
    return complex::NegOp::create(builder, loc, value);
  if (isa<FloatType>(getElementTypeOrSelf(type)))
    return arith::NegFOp::create(builder, loc, value);
  Value zero = createZero(builder, loc, getElementTypeOrSelf(type));
  if (isa<RankedTensorType>(type))
    zero = createFilled(builder, loc,
                        tensor::getMixedSizes(builder, loc, value), zero);
  return arith::SubIOp::create(builder, loc, zero, value);
}

static SmallVector<OpFoldResult> getSizes(RankedTensorType type) {
  return getAsIndexOpFoldResult(type.getContext(), type.getShape());
}

RankedTensorType TermBuilder::getType(Type type, Side side) const {
  return side == Side::Part ? reducer.getPartType(type)
                            : cast<RankedTensorType>(type);
}

bool TermBuilder::isIdentity(Value value) const {
  return dtensor::isIdentity(reducer.reduction,
                             matchSplat(lookThroughBody(value)),
                             getElementTypeOrSelf(value));
}

Value TermBuilder::createIdentity(OpBuilder &at, Location loc,
                                  Type type) const {
  Type element = getElementTypeOrSelf(type);
  Value scalar =
      createScalar(at, loc, getIdentity(reducer.reduction, element), element);
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? createFilled(at, loc, getSizes(tensor), scalar) : scalar;
}

Value TermBuilder::get(Value value, Side side) const {
  if (!placement.isUnreduced(value))
    return side == Side::Part || isIdentity(value) ? Value() : value;
  auto [part, rest] = terms.at(value);
  return side == Side::Part ? part : rest;
}

Value TermBuilder::getOrIdentity(Value value, Side side, Location loc) {
  if (Value term = get(value, side))
    return term;
  return createIdentity(builder, loc, getType(value.getType(), side));
}

Value TermBuilder::apply(OpBuilder &at, Operation *op, Lookup getTerm,
                         Lookup getParameter) const {
  OpOperand &unreduced =
      *llvm::find_if(op->getOpOperands(), [&](OpOperand &use) {
        return placement.isUnreduced(use.get());
      });
  std::optional<LinearSet> set = findLinearSet(unreduced, reducer);
  assert(set && "only linear uses lie before the cut");
  SmallVector<Value> operands(op->getNumOperands());
  Value some;
  for (unsigned index : set->operands)
    if ((operands[index] = getTerm(op->getOperand(index))))
      some = operands[index];
  if (!some)
    return {};

  if (set->operands.size() == 2 && llvm::is_contained(operands, nullptr)) {
    if (matchCombine(op))
      return some;
    if (matchStep(op, op->getOperand(0)))
      return operands[0] ? some : createNegation(at, op->getLoc(), some);
  }
  for (auto [index, operand, old] :
       llvm::enumerate(operands, op->getOperands())) {
    if (!set->contains(index))
      operand = getParameter(old);
    else if (!operand)
      operand = createIdentity(at, op->getLoc(),
                               (isArithmetic(op) ? some : old).getType());
  }
  if (isArithmetic(op))
    return createUnflagged(at, op, operands, some);
  Operation *copy = at.clone(*op);
  copy->setOperands(operands);
  return copy->getResult(0);
}

Value TermBuilder::buildPlain(Operation *op, Side side) {
  auto getParameter = [&](Value value) {
    if (side == Side::Rest || !reducer.scatters() ||
        !isa<RankedTensorType>(value.getType()))
      return value;
    return createFilled(builder, op->getLoc(),
                        getSizes(reducer.getPartType(value.getType())),
                        createRepeatedScalar(builder, op->getLoc(), value));
  };
  return apply(
      builder, op, [&](Value value) { return get(value, side); }, getParameter);
}

Value TermBuilder::buildReduced(Value part, Value rest, Location loc) {
  Value reduced = reducer.create(builder, loc, part);
  if (!rest)
    return reduced;
  Type element = getElementTypeOrSelf(rest);
  if (!isa<ComplexType>(element))
    return createCombine(builder, loc, reducer.reduction, rest, reduced);
  return createElementwise(builder, loc, {rest, reduced}, element,
                           [&](OpBuilder &nested, ValueRange elements) {
                             return createCombine(nested, loc,
                                                  reducer.reduction,
                                                  elements[0], elements[1]);
                           });
}

/// Under an infinite scale, terms that are zero or differ in sign sum to NaN
/// where the whole gives an infinity. Copies of the whole do not:
///
///     %guarded = scf.if isinf(%scale) { all_reduce %part } else { %part }
void TermBuilder::guardScale(Value value, Value scale, Location loc) {
  Value part = get(value, Side::Part), rest = get(value, Side::Rest);
  if (getTensorBytes(part.getType()) == 0)
    return;
  SmallVector<Value> own{part};
  if (rest)
    own.push_back(rest);
  auto yieldCopies = [&](OpBuilder &, Location) {
    Value whole = buildReduced(part, rest, loc);
    SmallVector<Value> copies(own.size(), whole);
    if (reducer.scatters())
      copies.front() =
          AllGatherOp::create(builder, loc, part.getType(), whole,
                              reducer.groups.getMesh(), *reducer.split)
              .getResult(0);
    scf::YieldOp::create(builder, loc, copies);
  };
  ReasonScope reason(builder, kInfiniteScaleReason);
  auto branch = scf::IfOp::create(
      builder, loc,
      math::IsInfOp::create(builder, loc,
                            createRepeatedScalar(builder, loc, scale)),
      yieldCopies,
      [&](OpBuilder &, Location) { scf::YieldOp::create(builder, loc, own); });
  set(value, branch.getResult(0), rest ? branch.getResult(1) : Value());
}

//===----------------------------------------------------------------------===//
// Structured ops
//===----------------------------------------------------------------------===//

/// A copy of the body of a structured op, with one side of its terms, that is
/// on its way to being a `linalg.generic`.
class TermBuilder::Body {
public:
  Body(TermBuilder &terms, linalg::LinalgOp op, ArrayRef<Input> given,
       Side side);

  Value getWhole(Value scalar) const { return whole.lookupOrDefault(scalar); }
  Value getTerm(Value scalar) const;
  OpBuilder &getBuilder() { return nested; }

  /// Adds an init, and returns its scalar.
  Value addInit(Value tensor, AffineMap map) {
    ++numInits;
    return addOperand(tensor, map);
  }

  /// The input that has the elements of `scalar` laid out by `map`, if any.
  Value findInput(Value scalar, AffineMap map) const;

  Operation *finish(ValueRange yielded,
                    ArrayRef<utils::IteratorType> iterators);

private:
  Value addOperand(Value tensor, AffineMap map);
  void dropUnusedInputs();

  TermBuilder &terms;
  linalg::LinalgOp op;
  Side side;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  OpBuilder nested;
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  unsigned numInits = 0;
  IRMapping whole;
  DenseMap<Value, Value> split;
};

Value TermBuilder::Body::addOperand(Value tensor, AffineMap map) {
  operands.push_back(tensor);
  maps.push_back(map);
  return block->addArgument(getElementTypeOrSelf(tensor), op.getLoc());
}

TermBuilder::Body::Body(TermBuilder &terms, linalg::LinalgOp op,
                        ArrayRef<Input> given, Side side)
    : terms(terms), op(op), side(side), nested(op.getContext()) {
  nested.setInsertionPointToEnd(block.get());
  bool changesShape = side == Side::Part && terms.reducer.scatters();
  for (auto [scalar, tensor, map] : given) {
    if (terms.placement.isUnreduced(scalar)) {
      if (Value term = terms.get(tensor, side))
        split[scalar] = addOperand(term, map);
    } else if (changesShape && isRepeated(tensor)) {
      whole.map(scalar,
                createRepeatedScalar(terms.builder, op.getLoc(), tensor));
    } else {
      whole.map(scalar, addOperand(tensor, map));
    }
  }

  // All of the body is copied; `finish` drops what is not needed.
  for (Operation &inner : op.getBlock()->without_terminator()) {
    Value result = inner.getNumResults() == 1 ? inner.getResult(0) : Value();
    if (!terms.placement.sides.contains(result))
      nested.clone(inner, whole);
    else if (!whole.contains(result))
      split[result] = terms.apply(
          nested, &inner, [&](Value scalar) { return getTerm(scalar); },
          [&](Value scalar) { return getWhole(scalar); });
  }
}

Value TermBuilder::Body::getTerm(Value scalar) const {
  if (terms.placement.sides.contains(scalar) && !whole.contains(scalar))
    return split.lookup(scalar);
  return side == Side::Part || terms.isIdentity(scalar) ? Value()
                                                        : getWhole(scalar);
}

Value TermBuilder::Body::findInput(Value scalar, AffineMap map) const {
  auto argument = dyn_cast<BlockArgument>(scalar);
  if (!argument || argument.getOwner() != block.get())
    return {};
  Value input = operands[argument.getArgNumber()];
  return maps[argument.getArgNumber()] == map &&
                 isa<RankedTensorType>(input.getType())
             ? input
             : Value();
}

void TermBuilder::Body::dropUnusedInputs() {
  for (Operation &inner :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(*block))))
    if (inner.use_empty())
      inner.erase();
  for (size_t index : llvm::reverse(llvm::seq(operands.size() - numInits))) {
    if (!block->getArgument(index).use_empty())
      continue;
    block->eraseArgument(index);
    operands.erase(operands.begin() + index);
    maps.erase(maps.begin() + index);
  }
  if (inversePermutation(concatAffineMaps(maps, op.getContext())))
    return;

  // Some operand has to give each loop its size.
  Type type = nested.getI1Type();
  block->insertArgument(0U, type, op.getLoc());
  operands.insert(operands.begin(),
                  tensor::EmptyOp::create(terms.builder, op.getLoc(),
                                          op.getStaticLoopRanges(), type));
  maps.insert(maps.begin(), nested.getMultiDimIdentityMap(op.getNumLoops()));
}

Operation *TermBuilder::Body::finish(ValueRange yielded,
                                     ArrayRef<utils::IteratorType> iterators) {
  linalg::YieldOp::create(nested, op.getLoc(), yielded);
  dropUnusedInputs();
  ValueRange inits = ValueRange(operands).take_back(numInits);
  auto generic = linalg::GenericOp::create(
      terms.builder, op.getLoc(), inits.getTypes(),
      ValueRange(operands).drop_back(numInits), inits, maps, iterators);
  generic.getRegion().push_back(block.release());
  return generic;
}

SmallVector<TermBuilder::Input> TermBuilder::getInputs(linalg::LinalgOp op) {
  SmallVector<Input> inputs;
  for (OpOperand &use : op->getOpOperands())
    if (op.payloadUsesValueFromOperand(&use) &&
        (op.isDpsInput(&use) || isElementwiseInit(op, use)))
      inputs.push_back({op.getMatchingBlockArgument(&use), use.get(),
                        op.getMatchingIndexingMap(&use)});
  return inputs;
}

Value TermBuilder::buildPointwise(linalg::LinalgOp op, ArrayRef<Input> inputs,
                                  Value scalar, Side side) {
  return buildMapped(op, inputs, scalar, side,
                     builder.getMultiDimIdentityMap(op.getNumLoops()));
}

Value TermBuilder::buildMapped(linalg::LinalgOp op, ArrayRef<Input> inputs,
                               Value scalar, Side side, AffineMap map) {
  Body body(*this, op, inputs, side);
  Value term = body.getTerm(scalar);
  if (!term)
    return {};
  if (Value input = body.findInput(term, map))
    return input;
  Type type = RankedTensorType::get(map.compose(op.getStaticLoopRanges()),
                                    scalar.getType());
  body.addInit(tensor::EmptyOp::create(builder, op.getLoc(),
                                       getType(type, side), ValueRange()),
               map);
  SmallVector<utils::IteratorType> iterators(op.getNumLoops(),
                                             utils::IteratorType::parallel);
  return body.finish(term, iterators)->getResult(0);
}

Value TermBuilder::buildResult(linalg::LinalgOp op, ArrayRef<Input> inputs,
                               Side side) {
  OpOperand &init = *op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(&init);
  if (isElementwiseInit(op, init))
    return buildMapped(
        op, inputs, op.getBlock()->getTerminator()->getOperand(0), side, map);

  // This comes first, as the copy of the body also uses the accumulator.
  OpOperand &accumulated = getAccumulatedTerm(op);
  Body body(*this, op, inputs, side);
  Value term = body.getTerm(accumulated.get());
  if (!term)
    return get(init.get(), side);
  Value accumulator =
      body.addInit(getOrIdentity(init.get(), side, op.getLoc()), map);
  Value next = createUnflagged(body.getBuilder(), accumulated.getOwner(),
                               {accumulator, term}, term);
  return body.finish(next, op.getIteratorTypesArray())->getResult(0);
}

Operation *TermBuilder::buildRemainder(linalg::LinalgOp op,
                                       ArrayRef<Input> inputs) {
  Body body(*this, op, inputs, Side::Rest);
  SmallVector<Value> yielded =
      llvm::map_to_vector(op.getBlock()->getTerminator()->getOperands(),
                          [&](Value scalar) { return body.getWhole(scalar); });
  // The copy of the body still reads the accumulators of the original.
  for (OpOperand &init : op.getDpsInitsMutable()) {
    Value old = op.getMatchingBlockArgument(&init);
    Value scalar = body.addInit(init.get(), op.getMatchingIndexingMap(&init));
    old.replaceUsesWithIf(scalar, [&](OpOperand &use) {
      return !op->isProperAncestor(use.getOwner());
    });
    llvm::replace(yielded, old, scalar);
  }
  return body.finish(yielded, op.getIteratorTypesArray());
}
