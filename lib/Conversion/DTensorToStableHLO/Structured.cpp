//===- Structured.cpp - Structured ops as StableHLO -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// An op takes the first of these forms that fits it:
//
// - With nothing to reduce, its body on whole tensors.
// - A `dot_general`, a `convolution` or a `select_and_scatter`.
// - A `reduce_window` or a `reduce`, if its terms may be combined in any
//   grouping.
// - One trip of the reduced loops after another, which is right for any body.
//
//===----------------------------------------------------------------------===//

#include "Structured.h"

#include "Arithmetic.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

/// Up to this many trips in sequence are unrolled, which lets XLA fuse them.
static constexpr int64_t kMaxUnrolledTrips = 32;

namespace {
/// How a result grows: it is combined with `term`, where `guard` holds.
struct Accumulation {
  Reduction reduction;
  Value term;
  /// Null if it always does.
  Value guard;
  bool isSubtracted;
};

/// One of StableHLO's ways to combine the elements of tensors.
struct Fold {
  /// Makes the op, with an empty region.
  std::function<Operation *(ValueRange inputs, ValueRange inits)> create;
  /// The loops that walk the dims of its results.
  LoopList loops;
};

class StructuredConverter {
public:
  StructuredConverter(Converter &converter, linalg::LinalgOp op)
      : converter(converter), b(converter.getBuilder()), op(op),
        extents(op.getStaticLoopRanges()) {}

  Results convert();

private:
  /// Takes the results so far to the next ones.
  using StepFn = function_ref<SmallVector<Value>(Vectorizer &, ValueRange)>;

  LogicalResult findReducedLoops();
  AffineMap getResultMap(unsigned index) {
    return op.getMatchingIndexingMap(op.getDpsInitOperand(index));
  }
  SmallVector<Value> computeYielded(Vectorizer &vectorizer);
  std::optional<SmallVector<Accumulation>> matchAccumulations();
  bool isAssociative();
  LoopList readInBody();

  Fold getDimFold(ArrayRef<unsigned> loops);
  Value foldInto(Value start, unsigned index, Reduction reduction, Value terms,
                 const Fold &fold);
  SmallVector<Value> foldWithBody(ValueRange terms, const Fold &fold);
  Value accumulate(Vectorizer &vectorizer, ArrayRef<unsigned> loops,
                   Value start, unsigned index,
                   const Accumulation &accumulation);
  SmallVector<Value> iterate(ArrayRef<unsigned> loops, StepFn step);
  std::optional<SmallVector<Value>> convertWindow();
  SmallVector<Value> convertReduction();

  Converter &converter;
  HloBuilder &b;
  linalg::LinalgOp op;
  /// Owns `op`, once that is an edited copy.
  OwningOpRef<Operation *> copy;
  Shape extents;
  /// The loops that walk no result.
  LoopList reduced;
};
} // namespace

//===----------------------------------------------------------------------===//
// Reading the op
//===----------------------------------------------------------------------===//

LogicalResult StructuredConverter::findReducedLoops() {
  for (OpResult result : op->getResults()) {
    auto unused = llvm::to_vector<4>(llvm::seq(op.getNumLoops()));
    for (auto [index, size] :
         llvm::zip_equal(getResultMap(result.getResultNumber()).getResults(),
                         getShape(result))) {
      auto dim = dyn_cast<AffineDimExpr>(index);
      if (dim ? !llvm::is_contained(unused, dim.getPosition())
              : index != 0 || size != 1)
        return refuse(op) << "it must write every element of its results";
      if (dim)
        llvm::erase(unused, dim.getPosition());
    }
    if (result.getResultNumber() != 0 && unused != reduced)
      return refuse(op) << "the same loops must walk all its results";
    reduced = unused;
  }
  return success();
}

/// The scalars in the body of `op` that depend on a result so far.
static DenseSet<Value> findDependents(linalg::LinalgOp op) {
  SetVector<Value> found(llvm::from_range, op.getRegionOutputArgs());
  for (size_t next = 0; next < found.size(); ++next) {
    for (OpOperand &use : found[next].getUses()) {
      Operation *user = use.getOwner();
      if (isa<scf::YieldOp>(user))
        found.insert(user->getParentOp()->getResult(use.getOperandNumber()));
      found.insert_range(user->getResults());
    }
  }
  return {llvm::from_range, found};
}

/// Takes `guard ? next : accumulator` apart. Expansion guards a body so, to
/// keep padding out of its results.
static std::pair<Value, Value> peelGuard(Value yielded, Value accumulator) {
  if (auto select = yielded.getDefiningOp<arith::SelectOp>();
      select && select.getFalseValue() == accumulator)
    return {select.getCondition(), select.getTrueValue()};
  if (auto branch = yielded.getDefiningOp<scf::IfOp>()) {
    unsigned number = cast<OpResult>(yielded).getResultNumber();
    if (branch.elseYield().getOperand(number) == accumulator)
      return {branch.getCondition(), branch.thenYield().getOperand(number)};
  }
  return {Value(), yielded};
}

std::optional<SmallVector<Accumulation>>
StructuredConverter::matchAccumulations() {
  DenseSet<Value> dependents = findDependents(op);
  SmallVector<Accumulation> accumulations;
  for (auto [accumulator, yielded] :
       llvm::zip_equal(op.getRegionOutputArgs(),
                       op.getBlock()->getTerminator()->getOperands())) {
    auto [guard, next] = peelGuard(yielded, accumulator);
    Operation *step = next.getDefiningOp();
    if (!step || !llvm::is_contained(step->getOperands(), accumulator))
      return std::nullopt;
    std::optional<Reduction> reduction = matchStep(step, accumulator);
    if (!reduction)
      return std::nullopt;
    Value term = step->getOperand(step->getOperand(0) == accumulator);
    if (dependents.contains(term) || (guard && dependents.contains(guard)))
      return std::nullopt;
    accumulations.push_back({*reduction, term, guard, !matchCombine(step)});
  }
  return accumulations;
}

/// Whether the body only combines an element of each of the first inputs with
/// the results, and may be applied in any grouping.
bool StructuredConverter::isAssociative() {
  ArrayRef<BlockArgument> inputs = op.getRegionInputArgs(),
                          outputs = op.getRegionOutputArgs();
  bool isKnown = isa_and_present<arith::AndIOp, arith::MaxNumFOp,
                                 arith::MinNumFOp, arith::OrIOp, arith::XOrIOp>(
      matchCommutativeOp(*op.getBlock()));
  return (isKnown || op->hasAttr(DTensorDialect::kAssociativeAttr)) &&
         ValueRange(inputs.take_front(outputs.size())).getTypes() ==
             ValueRange(outputs).getTypes() &&
         llvm::all_of(inputs.drop_front(outputs.size()),
                      [](Value unread) { return unread.use_empty(); }) &&
         !op.hasIndexSemantics() && isSelfContained(op->getRegion(0));
}

/// Moves each read whose map is more than a projection into the body, as a
/// `tensor.extract`. Returns the reduced loops that share a subscript there
/// with another loop: a tensor for all their trips would outgrow the input.
LoopList StructuredConverter::readInBody() {
  auto isIntricate = [&](OpOperand *input) {
    return !op.getMatchingIndexingMap(input).isProjectedPermutation(
               /*allowZeroInResults=*/true) &&
           op.payloadUsesValueFromOperand(input);
  };
  if (llvm::none_of(op.getDpsInputOperands(), isIntricate))
    return {};
  // The op itself stays as it is, since a later one may match it.
  copy = op->clone();
  op = cast<linalg::LinalgOp>(*copy);

  auto body = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBlock());
  LoopList sliding;
  for (OpOperand *input :
       llvm::filter_to_vector(op.getDpsInputOperands(), isIntricate)) {
    AffineMap map = op.getMatchingIndexingMap(input);
    auto loops = llvm::map_to_vector(
        llvm::seq(op.getNumLoops()), [&](unsigned loop) -> Value {
          return linalg::IndexOp::create(body, loop);
        });
    op.getMatchingBlockArgument(input).replaceAllUsesWith(
        tensor::ExtractOp::create(
            body, input->get(),
            *affine::expandAffineMap(body, op.getLoc(), map, loops)));
    for (AffineExpr index : map.getResults())
      for (unsigned loop : reduced)
        if (!isa<AffineDimExpr>(index) && index.isFunctionOfDim(loop) &&
            !llvm::is_contained(sliding, loop))
          sliding.push_back(loop);
  }
  return sliding;
}

//===----------------------------------------------------------------------===//
// Folds
//===----------------------------------------------------------------------===//

/// Folds the reduced ones among `loops`, which walk the dims of its inputs.
Fold StructuredConverter::getDimFold(ArrayRef<unsigned> loops) {
  Fold fold;
  Shape dims, shape;
  for (auto [dim, loop] : llvm::enumerate(loops)) {
    if (llvm::is_contained(reduced, loop)) {
      dims.push_back(dim);
    } else {
      fold.loops.push_back(loop);
      shape.push_back(extents[loop]);
    }
  }
  fold.create = [this, dims, shape](ValueRange inputs, ValueRange inits) {
    auto types = llvm::map_to_vector(inputs, [&](Value input) -> Type {
      return getTensorType(input).clone(shape);
    });
    return b.createOp("reduce", types,
                      llvm::to_vector(llvm::concat<Value>(inputs, inits)),
                      {{"dimensions", b.getDenseI64ArrayAttr(dims)}},
                      /*numRegions=*/1);
  };
  return fold;
}

/// Combines `start`, which is result `index` so far, with all of `terms`.
/// StableHLO may apply its init any number of times, so that is an identity.
Value StructuredConverter::foldInto(Value start, unsigned index,
                                    Reduction reduction, Value terms,
                                    const Fold &fold) {
  Type type = getElementTypeOrSelf(start);
  Attribute constant = matchConstant(start);
  bool isNeutral = isIdentity(reduction, constant, type);
  Value init = b.createConstant(
      isNeutral ? constant : getIdentity(reduction, type), convertType(type));
  Value folded =
      createReduction(b, reduction, {terms, init}, [&](ValueRange operands) {
        return fold.create(operands[0], operands[1]);
      });
  folded = Vectorizer(converter, extents)
               .write({folded, fold.loops}, getResultMap(index));
  return isNeutral ? folded : createCombine(b, reduction, start, folded);
}

/// A body has no known identity, so it is given one: each element gets a flag,
/// and the init is the one whose flag is false.
SmallVector<Value> StructuredConverter::foldWithBody(ValueRange terms,
                                                     const Fold &fold) {
  auto combine = [&](ValueRange soFar, ValueRange next) {
    SmallVector<Value> arguments(next);
    arguments.resize(op.getNumDpsInputs(), next.front());
    llvm::append_range(arguments, soFar);
    return applyRegion(converter, op->getRegion(0), arguments);
  };

  SmallVector<Value> inputs(terms);
  inputs.push_back(
      b.createInteger(1, getTensorType(terms.front()).clone(b.getI1Type())));
  auto inits = llvm::map_to_vector(inputs, [&](Value input) {
    return b.createNumber(0, getElementTypeOrSelf(input));
  });
  Operation *folded = fold.create(inputs, inits);
  SmallVector<Type> types(ValueRange(inits).getTypes());
  llvm::append_range(types, ValueRange(inits).getTypes());
  b.addBody(folded->getRegion(0), types, [&](ValueRange arguments) {
    ValueRange lhs = arguments.take_front(inputs.size()),
               rhs = arguments.take_back(inputs.size());
    SmallVector<Value> results = combine(lhs.drop_back(), rhs.drop_back());
    for (auto [result, left, right] : llvm::zip(results, lhs, rhs))
      result = b.createSelect(lhs.back(),
                              b.createSelect(rhs.back(), result, left), right);
    results.push_back(b.createMap("or", {lhs.back(), rhs.back()}));
    return results;
  });

  Vectorizer vectorizer(converter, extents);
  SmallVector<Value> totals;
  for (OpResult total : folded->getResults().drop_back())
    totals.push_back(vectorizer.write({total, fold.loops},
                                      getResultMap(total.getResultNumber())));
  return combine(converter.lookUp(op.getDpsInits()), totals);
}

/// Adds to `start` the terms of all the trips of `loops`.
Value StructuredConverter::accumulate(Vectorizer &vectorizer,
                                      ArrayRef<unsigned> loops, Value start,
                                      unsigned index,
                                      const Accumulation &accumulation) {
  Lanes terms = vectorizer.get(accumulation.term);
  Type type = getElementTypeOrSelf(start);
  if (accumulation.isSubtracted)
    terms.tensor = b.createMap("negate", terms.tensor);
  if (accumulation.guard) {
    Value identity = b.createConstant(getIdentity(accumulation.reduction, type),
                                      convertType(type));
    auto [operands, own] = vectorizer.align(
        {vectorizer.get(accumulation.guard), terms, Lanes{identity}});
    terms = {b.createMap("select", operands), own};
  }
  // Terms that vary along all the loops are folded in the order that they have.
  LoopList order =
      terms.loops.size() == loops.size() ? terms.loops : LoopList(loops);
  return foldInto(start, index, accumulation.reduction,
                  vectorizer.spread(terms, order), getDimFold(order));
}

//===----------------------------------------------------------------------===//
// Converting
//===----------------------------------------------------------------------===//

SmallVector<Value> StructuredConverter::computeYielded(Vectorizer &vectorizer) {
  SmallVector<Value> results;
  for (auto [index, yielded] :
       llvm::enumerate(op.getBlock()->getTerminator()->getOperands()))
    results.push_back(
        vectorizer.write(vectorizer.get(yielded), getResultMap(index)));
  return results;
}

/// Takes `step` from the inits, once for each trip of `loops`, in order.
SmallVector<Value> StructuredConverter::iterate(ArrayRef<unsigned> loops,
                                                StepFn step) {
  auto sizes =
      llvm::map_to_vector(loops, [&](unsigned loop) { return extents[loop]; });
  SmallVector<int64_t> strides = computeSuffixProduct(sizes);
  int64_t numTrips = llvm::product_of(sizes);
  SmallVector<Value> results = converter.lookUp(op.getDpsInits());
  if (numTrips <= kMaxUnrolledTrips) {
    for (int64_t trip : llvm::seq(numTrips)) {
      Vectorizer vectorizer(converter, extents);
      for (auto [loop, size, stride] : llvm::zip_equal(loops, sizes, strides))
        vectorizer.fix(loop, {1, 1, trip / stride % size});
      results = step(vectorizer, results);
    }
    return results;
  }

  auto takeTrip = [&](ValueRange state) {
    Vectorizer vectorizer(converter, extents);
    for (auto [loop, size, stride] : llvm::zip_equal(loops, sizes, strides)) {
      Value outer = b.createMap("divide", {state[0], b.createIndex(stride)});
      vectorizer.fix(
          loop,
          {1, 1, 0, b.createMap("remainder", {outer, b.createIndex(size)})});
    }
    return step(vectorizer, state.drop_front());
  };
  Value start = b.createIndex(0), limit = b.createIndex(numTrips);
  return b.createCountedLoop(start, limit, b.createIndex(1), results, takeTrip);
}

std::optional<SmallVector<Value>> StructuredConverter::convertWindow() {
  unsigned count = op->getNumResults();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (op.getNumDpsInputs() < count ||
      !llvm::all_equal(ArrayRef(maps).take_front(count)))
    return std::nullopt;
  std::optional<SmallVector<SlidingDim>> dims =
      matchWindow(op, op.getDpsInputOperand(0));
  if (!dims)
    return std::nullopt;
  Fold fold{[&](ValueRange inputs, ValueRange inits) {
              return createReduceWindow(b, *dims, inputs, inits);
            },
            llvm::map_to_vector<4>(
                *dims, [](const SlidingDim &dim) { return dim.position; })};

  SmallVector<Value> terms =
      converter.lookUp(op->getOperands().take_front(count));
  if (auto all = matchAccumulations(); all && count == 1)
    if (auto [reduction, term, guard, isSubtracted] = all->front();
        term == op.getBlock()->getArgument(0) && !guard && !isSubtracted)
      return {{foldInto(converter.lookUp(op.getDpsInits()[0]), 0, reduction,
                        terms.front(), fold)}};
  if (isAssociative())
    return foldWithBody(terms, fold);
  return std::nullopt;
}

SmallVector<Value> StructuredConverter::convertReduction() {
  LoopList sliding = readInBody();
  LoopList others = llvm::filter_to_vector<4>(
      llvm::seq(op.getNumLoops()),
      [&](unsigned loop) { return !llvm::is_contained(sliding, loop); });

  if (auto accumulations = matchAccumulations())
    return iterate(sliding, [&](Vectorizer &vectorizer, ValueRange starts) {
      SmallVector<Value> results;
      for (auto [index, start, accumulation] :
           llvm::enumerate(starts, *accumulations))
        results.push_back(
            accumulate(vectorizer, others, start, index, accumulation));
      return results;
    });

  if (isAssociative()) {
    Vectorizer vectorizer(converter, extents);
    // The dims of the first input stay as they are, if that keeps the order of
    // the terms.
    LoopList order = vectorizer.get(op.getBlock()->getArgument(0)).loops;
    if (order.size() != others.size() ||
        llvm::filter_to_vector<4>(order, [&](unsigned loop) {
          return llvm::is_contained(reduced, loop);
        }) != reduced)
      order = others;
    auto terms = llvm::map_to_vector(
        op.getRegionInputArgs().take_front(op->getNumResults()),
        [&](Value term) {
          return vectorizer.spread(vectorizer.get(term), order);
        });
    return foldWithBody(terms, getDimFold(order));
  }

  return iterate(reduced, [&](Vectorizer &vectorizer, ValueRange soFar) {
    for (auto [index, accumulator, tensor] :
         llvm::enumerate(op.getRegionOutputArgs(), soFar))
      vectorizer.bind(accumulator,
                      vectorizer.read(tensor, getResultMap(index)));
    return computeYielded(vectorizer);
  });
}

Results StructuredConverter::convert() {
  if (failed(verifyScalarCode(op)) || failed(findReducedLoops()))
    return failure();
  if (llvm::is_contained(extents, 0))
    return converter.lookUp(op.getDpsInits());
  if (reduced.empty()) {
    readInBody();
    Vectorizer vectorizer(converter, extents);
    return computeYielded(vectorizer);
  }
  for (auto *convertKernel : {convertProduct, convertSelectAndScatter})
    if (Value result = convertKernel(converter, op))
      return SmallVector<Value>{result};
  if (std::optional<SmallVector<Value>> results = convertWindow())
    return *results;
  return convertReduction();
}

Results hlo::convertStructured(Converter &converter, linalg::LinalgOp op) {
  return StructuredConverter(converter, op).convert();
}
