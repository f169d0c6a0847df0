//===- Vectorizer.cpp - Code on scalars as code on tensors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Vectorizer.h"

#include "Arithmetic.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

/// The longest chain of sums and products that is taken apart as a subscript.
static constexpr unsigned kMaxSubscriptDepth = 8;

/// Whether `value` is defined in a region that computes on scalars.
static bool isInScalarCode(Value value) {
  Operation *parent = value.getParentBlock()->getParentOp();
  while (isa<scf::IfOp>(parent))
    parent = parent->getParentOp();
  return holdsScalarCode(parent);
}

LogicalResult hlo::verifyScalarCode(Operation *root) {
  auto verify = [&](Operation *op) -> WalkResult {
    if (op == root || op->hasTrait<OpTrait::IsTerminator>())
      return WalkResult::advance();
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>) ||
        !(isArithmetic(op) ||
          (op->hasTrait<OpTrait::ConstantLike>() &&
           matchSplat(op->getResult(0))) ||
          isa<CoordinateOp, linalg::IndexOp, scf::IfOp, tensor::ExtractOp>(op)))
      return refuse(op) << "it has no such op for the region of '"
                        << root->getName() << "'";
    return verifyTypes(op);
  };
  return failure(root->walk<WalkOrder::PreOrder>(verify).wasInterrupted());
}

bool hlo::isSelfContained(Region &region) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  return llvm::all_of(captured, matchSplat);
}

SmallVector<Value> hlo::applyRegion(Converter &converter, Region &region,
                                    ValueRange arguments) {
  ArrayRef<int64_t> shape = getShape(arguments.front());
  auto loops = llvm::to_vector<4>(llvm::seq<unsigned>(shape.size()));
  Vectorizer vectorizer(converter, shape);
  for (auto [scalar, tensor] :
       llvm::zip_equal(region.getArguments(), arguments))
    vectorizer.bind(scalar, {tensor, loops});
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperands(), [&](Value yielded) {
        return vectorizer.spread(vectorizer.get(yielded), loops);
      });
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

Value Vectorizer::spread(const Lanes &lanes, ArrayRef<unsigned> loops) {
  return b.createBroadcast(
      lanes.tensor,
      llvm::map_to_vector(loops, [&](unsigned loop) { return extents[loop]; }),
      llvm::map_to_vector(lanes.loops, [&](unsigned loop) -> int64_t {
        assert(llvm::is_contained(loops, loop));
        return llvm::find(loops, loop) - loops.begin();
      }));
}

std::pair<SmallVector<Value>, LoopList> Vectorizer::align(ArrayRef<Lanes> all) {
  LoopList loops;
  for (const Lanes &lanes : all)
    loops.append(lanes.loops);
  llvm::sort(loops);
  loops.erase(llvm::unique(loops), loops.end());
  // One that has all the loops sets their order, and so is not transposed.
  const Lanes *full = llvm::find_if(all, [&](const Lanes &lanes) {
    return lanes.loops.size() == loops.size();
  });
  if (full != all.end())
    loops = full->loops;
  return {llvm::map_to_vector(
              all, [&](const Lanes &lanes) { return spread(lanes, loops); }),
          loops};
}

Lanes Vectorizer::getIndex(unsigned loop) {
  if (auto position = fixed.find(loop); position != fixed.end()) {
    const Span &span = position->second;
    return {span.dynamic ? span.dynamic : b.createIndex(span.constant)};
  }
  Value iota = b.createValue(
      "iota", RankedTensorType::get(extents[loop], b.getI64Type()), {},
      {{"iota_dimension", b.getI64IntegerAttr(0)}});
  return {iota, {loop}};
}

//===----------------------------------------------------------------------===//
// Reading tensors
//===----------------------------------------------------------------------===//

Vectorizer::Subscript Vectorizer::getLoopSubscript(unsigned loop) const {
  if (auto position = fixed.find(loop); position != fixed.end())
    return {position->second};
  return {{extents[loop]}, loop};
}

Lanes Vectorizer::read(Value tensor, AffineMap map) {
  SmallVector<Span> spans;
  LoopList loops;
  Shape shape;
  for (AffineExpr index : map.getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(index);
    Subscript subscript =
        dim ? getLoopSubscript(dim.getPosition()) : Subscript();
    spans.push_back(subscript.span);
    if (subscript.loop) {
      loops.push_back(*subscript.loop);
      shape.push_back(subscript.span.size);
    }
  }
  return {b.createReshape(b.createSlice(tensor, spans), shape), loops};
}

Value Vectorizer::write(const Lanes &lanes, AffineMap map) {
  LoopList loops;
  Shape shape;
  for (AffineExpr index : map.getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(index);
    if (dim)
      loops.push_back(dim.getPosition());
    shape.push_back(dim ? extents[dim.getPosition()] : 1);
  }
  return b.createReshape(spread(lanes, loops), shape);
}

std::optional<Vectorizer::Subscript>
Vectorizer::matchSubscript(Value index, unsigned depth) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return Subscript{{1, 1, *constant}};
  if (auto loop = index.getDefiningOp<linalg::IndexOp>())
    return getLoopSubscript(loop.getDim());

  Operation *op = index.getDefiningOp();
  if (isa_and_present<arith::AddIOp, arith::MulIOp>(op) &&
      isInScalarCode(index) && depth < kMaxSubscriptDepth) {
    std::optional<Subscript> lhs = matchSubscript(op->getOperand(0), depth + 1),
                             rhs = matchSubscript(op->getOperand(1), depth + 1);
    if (lhs && rhs && rhs->loop)
      std::swap(lhs, rhs);
    if (lhs && rhs && !rhs->loop) {
      Span &span = lhs->span;
      const Span &other = rhs->span;
      if (isa<arith::AddIOp>(op)) {
        span.constant += other.constant;
        if (span.dynamic && other.dynamic)
          span.dynamic = b.createMap("add", {span.dynamic, other.dynamic});
        else if (other.dynamic)
          span.dynamic = other.dynamic;
        return lhs;
      }
      if (!span.dynamic && !other.dynamic && other.constant != 0) {
        span.step *= other.constant;
        span.constant *= other.constant;
        return lhs;
      }
    }
  }
  if (Lanes lanes = get(index); lanes.loops.empty())
    return Subscript{{1, 1, 0, lanes.tensor}};
  return std::nullopt;
}

/// A dim whose index steps along a loop of its own is sliced. The others are
/// then gathered together.
Lanes Vectorizer::computeExtract(tensor::ExtractOp op) {
  Value table = converter.lookUp(op.getTensor());
  if (llvm::is_contained(getShape(table), 0))
    return {b.createNumber(0, convertType(op.getType()))};

  // Under a condition some iterations may be out of bounds, and XLA would then
  // shift a dynamic slice for all of them.
  bool isSpeculated = isa<scf::IfOp>(op->getParentOp());
  auto canSlice = [&](const Subscript &subscript, int64_t size) {
    const Span &span = subscript.span;
    if (subscript.loop && llvm::count_if(op.getIndices(), [&](Value index) {
                            return llvm::is_contained(get(index).loops,
                                                      *subscript.loop);
                          }) > 1)
      return false;
    if (span.dynamic)
      return span.size == 1 || (!isSpeculated && span.getReach() <= size);
    return span.getLowest() >= 0 && span.getLowest() + span.getReach() <= size;
  };

  SmallVector<Span> spans;
  SmallVector<Lanes> starts;
  LoopList slicedLoops;
  Shape shape, sliceSizes, gatheredDims;
  for (auto [index, size] : llvm::zip_equal(op.getIndices(), getShape(table))) {
    std::optional<Subscript> subscript = matchSubscript(index);
    if (!subscript || !canSlice(*subscript, size)) {
      spans.push_back({size});
      starts.push_back(get(index));
      gatheredDims.push_back(shape.size());
      shape.push_back(size);
      sliceSizes.push_back(1);
      continue;
    }
    spans.push_back(subscript->span);
    if (subscript->loop) {
      slicedLoops.push_back(*subscript->loop);
      shape.push_back(subscript->span.size);
      sliceSizes.push_back(shape.back());
    }
  }
  table = b.createReshape(b.createSlice(table, spans), shape);
  if (starts.empty())
    return {table, slicedLoops};

  auto [components, loops] = align(starts);
  Shape vectors(getShape(components.front()));
  int64_t vectorDim = vectors.size();
  Shape resultShape = vectors, offsetDims;
  vectors.push_back(1);
  for (Value &component : components)
    component = b.createReshape(component, vectors);
  for (unsigned loop : slicedLoops) {
    offsetDims.push_back(loops.size());
    loops.push_back(loop);
    resultShape.push_back(extents[loop]);
  }
  Attribute numbers =
      b.getDimensionNumbers("gather",
                            {{"offset_dims", offsetDims},
                             {"collapsed_slice_dims", gatheredDims},
                             {"start_index_map", gatheredDims}},
                            "index_vector_dim = " + Twine(vectorDim));
  return {b.createValue("gather", getTensorType(table).clone(resultShape),
                        {table, b.createConcatenate(components, vectorDim)},
                        {{"dimension_numbers", numbers},
                         {"slice_sizes", b.getDenseI64ArrayAttr(sliceSizes)}}),
          loops};
}

//===----------------------------------------------------------------------===//
// Computing
//===----------------------------------------------------------------------===//

/// The scalars that must be known before `scalar` is computed.
static SmallVector<Value, 3> getInputs(Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (!op || !isInScalarCode(scalar))
    return {};
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    unsigned number = cast<OpResult>(scalar).getResultNumber();
    return {branch.getCondition(), branch.thenYield().getOperand(number),
            branch.elseYield().getOperand(number)};
  }
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return extract.getIndices();
  return getArithmeticInputs(op);
}

Lanes Vectorizer::compute(Value scalar, ArrayRef<Value> inputs) {
  if (!isInScalarCode(scalar) || matchSplat(scalar))
    return {converter.lookUp(scalar)};
  if (auto argument = dyn_cast<BlockArgument>(scalar)) {
    auto owner = cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    OpOperand *operand = owner.getMatchingOpOperand(argument);
    if (Attribute splat = matchSplat(operand->get()))
      return {b.createConstant(splat, convertType(scalar.getType()))};
    return read(converter.lookUp(operand->get()),
                owner.getMatchingIndexingMap(operand));
  }

  Operation *op = scalar.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return getIndex(index.getDim());
  if (auto coordinate = dyn_cast<CoordinateOp>(op))
    return {convertCoordinate(b, coordinate)};
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return computeExtract(extract);
  auto [tensors, loops] = align(llvm::map_to_vector(
      inputs, [&](Value input) { return known.at(input); }));
  return {isa<scf::IfOp>(op) ? b.createMap("select", tensors)
                             : createArithmetic(b, op, tensors),
          loops};
}

Lanes Vectorizer::get(Value scalar) {
  SmallVector<Value> worklist{scalar};
  while (!worklist.empty()) {
    Value next = worklist.back();
    if (known.contains(next)) {
      worklist.pop_back();
      continue;
    }
    SmallVector<Value, 3> inputs = getInputs(next);
    for (Value input : llvm::reverse(inputs))
      if (!known.contains(input))
        worklist.push_back(input);
    if (worklist.back() == next)
      bind(next, compute(next, inputs));
  }
  return known.at(scalar);
}
