//===- LowerPlainly.cpp - The ops that upstream cannot bufferize ----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Each op is lowered as its definition reads, however slow that is. Nothing
// here may use the lowerings that it is to check.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Transforms/Prepare.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_LOWERPLAINLY
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

using Point = SmallVector<Value>;

namespace {
/// Replaces one op by loops over buffers.
class PlainLowering : ImplicitLocOpBuilder {
public:
  explicit PlainLowering(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op), loc(op->getLoc()) {}

  template <typename Op>
  void replace(Op op) {
    for (Value operand : op->getOperands())
      inputs.push_back(isa<TensorType>(operand.getType())
                           ? createToBuffer(*this, loc, operand)
                           : operand);
    for (Value result : op->getResults())
      outputs.push_back(createBufferLike(*this, loc, result));
    lower(op);
    setInsertionPoint(op);
    for (auto [result, output] : llvm::zip_equal(op->getResults(), outputs))
      result.replaceAllUsesWith(createToTensor(*this, loc, output));
    op->erase();
  }

private:
  void lower(GatherOp op);
  void lower(ScatterOp op);
  void lower(SortOp op);
  void lower(ScanOp op);

  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(*this, value);
  }
  Value load(Value buffer, ValueRange point) {
    return memref::LoadOp::create(*this, buffer, point);
  }
  void store(Value element, Value buffer, ValueRange point) {
    memref::StoreOp::create(*this, element, buffer, point);
  }
  /// Moves into a loop for each dim of `shape`.
  Point enterLoops(ArrayRef<int64_t> shape);
  void enterIf(Value condition) {
    setInsertionPointToStart(scf::IfOp::create(*this, condition).thenBlock());
  }
  /// The element of the table that `point` of the slices stands for. `fit` gets
  /// each start with the last that is in bounds, and returns the one to use.
  template <typename Op>
  Point locate(Op op, ArrayRef<int64_t> slices, ArrayRef<Value> point,
               function_ref<Value(Value, int64_t)> fit);

  Location loc;
  SmallVector<Value> inputs, outputs;
};
} // namespace

Point PlainLowering::enterLoops(ArrayRef<int64_t> shape) {
  return llvm::map_to_vector(shape, [&](int64_t size) {
    Value begin = index(0), end = index(size);
    auto loop = scf::ForOp::create(*this, begin, end, index(1));
    setInsertionPointToStart(loop.getBody());
    return loop.getInductionVar();
  });
}

template <typename Op>
Point PlainLowering::locate(Op op, ArrayRef<int64_t> slices,
                            ArrayRef<Value> point,
                            function_ref<Value(Value, int64_t)> fit) {
  auto follow = [&](int64_t dim) { return dim < 0 ? index(0) : point[dim]; };
  Point inTable = llvm::map_to_vector(op.getTableDims(), follow);
  for (auto [component, dim] : llvm::enumerate(op.getIndexedDims())) {
    Point inIndices = llvm::map_to_vector(op.getIndexDims(), follow);
    inIndices.push_back(index(component));
    int64_t walker = op.getTableDims()[dim];
    Value start = fit(createToIndex(*this, loc, load(inputs[1], inIndices)),
                      op.getTable().getType().getDimSize(dim) -
                          (walker < 0 ? 1 : slices[walker]));
    inTable[dim] = arith::AddIOp::create(*this, start, inTable[dim]);
  }
  return inTable;
}

void PlainLowering::lower(GatherOp op) {
  ArrayRef<int64_t> shape = op.getType().getShape();
  Point point = enterLoops(shape);
  Point source = locate(op, shape, point, [&](Value start, int64_t last) {
    return createClamp(*this, loc, start, 0, last);
  });
  store(load(inputs[0], source), outputs[0], point);
}

void PlainLowering::lower(ScatterOp op) {
  memref::CopyOp::create(*this, inputs[0], outputs[0]);
  // Updates that meet in one element apply in the order of their indices.
  ArrayRef<int64_t> shape = op.getUpdates().getType().getShape();
  Point point(shape.size());
  for (int64_t dim : op.getIndexDims())
    point[dim] = enterLoops(shape[dim]).front();
  for (auto [position, size] : llvm::zip_equal(point, shape))
    if (!position)
      position = enterLoops(size).front();
  Point target = locate(op, shape, point, [&](Value start, int64_t last) {
    enterIf(createIsBelow(*this, loc, start, last + 1));
    return start;
  });
  Value old = load(outputs[0], target), update = load(inputs[2], point);
  store(createInlined(*this, op.getCombiner(), {old, update})[0], outputs[0],
        target);
}

/// The place of an element is the number of those that go before it.
void PlainLowering::lower(SortOp op) {
  ArrayRef<int64_t> shape = getBufferType(inputs[0]).getShape();
  size_t dim = op.getDimension();
  Point own = enterLoops(shape), other = own;
  Value zero = index(0), size = index(shape[dim]), one = index(1);
  auto count = scf::ForOp::create(*this, zero, size, one, zero);
  setInsertionPointToStart(count.getBody());
  other[dim] = count.getInductionVar();
  auto compare = [&](ValueRange lhs, ValueRange rhs) {
    SmallVector<Value> elements;
    for (Value input : inputs)
      elements.append({load(input, lhs), load(input, rhs)});
    return createInlined(*this, op.getComparator(), elements)[0];
  };
  // An earlier element stays before this one unless this one is less.
  Value soFar = count.getRegionIterArg(0);
  Value more = arith::AddIOp::create(*this, soFar, one);
  Value ifEarlier =
      arith::SelectOp::create(*this, compare(own, other), soFar, more);
  Value ifLater =
      arith::SelectOp::create(*this, compare(other, own), more, soFar);
  auto selectIf = [&](arith::CmpIPredicate predicate, Value ifTrue,
                      Value ifFalse) -> Value {
    Value holds = arith::CmpIOp::create(*this, predicate, other[dim], own[dim]);
    return arith::SelectOp::create(*this, holds, ifTrue, ifFalse);
  };
  scf::YieldOp::create(
      *this, selectIf(arith::CmpIPredicate::slt, ifEarlier,
                      selectIf(arith::CmpIPredicate::sgt, ifLater, soFar)));

  setInsertionPointAfter(count);
  other[dim] = count.getResult(0);
  enterIf(createIsBelow(*this, loc, other[dim], op.getLimit()));
  for (auto [input, output] : llvm::zip_equal(inputs, outputs))
    store(load(input, own), output, other);
}

void PlainLowering::lower(ScanOp op) {
  SmallVector<int64_t> rows(op.getType().getShape());
  size_t dim = op.getDimension();
  int64_t size = std::exchange(rows[dim], 1);
  Point point = enterLoops(rows);
  Value zero = index(0), end = index(size);
  auto loop = scf::ForOp::create(*this, zero, end, index(1), op.getIdentity());
  setInsertionPointToStart(loop.getBody());
  point[dim] = loop.getInductionVar();
  if (op.getReverse())
    point[dim] = createAffine(*this, loc, point[dim], -1, size - 1);
  Value running =
      createInlined(*this, op.getCombiner(),
                    {loop.getRegionIterArg(0), load(inputs[0], point)})[0];
  store(running, outputs[0], point);
  scf::YieldOp::create(*this, running);
}

static void lowerBitcast(RewriterBase &rewriter, tensor::BitcastOp op) {
  Type type = getElementTypeOrSelf(op.getType());
  auto cast = [&](OpBuilder &nested, ValueRange elements) {
    return arith::BitcastOp::create(nested, op.getLoc(), type, elements[0]);
  };
  rewriter.replaceOp(
      op, createElementwise(rewriter, op.getLoc(), op.getSource(), type, cast));
}

static void widenSums(RewriterBase &rewriter, linalg::LinalgOp op) {
  for (unsigned result : llvm::seq(op->getNumResults())) {
    if (!isNarrowSum(op, result))
      continue;
    linalg::GenericOp generic = generalize(rewriter, op);
    widenSum(rewriter, generic, result);
    op = generic;
  }
}

namespace {
struct LowerPlainlyPass : dtensor::impl::LowerPlainlyBase<LowerPlainlyPass> {
  void runOnOperation() override {
    normalizeOps(getOperation());
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *any) {
      rewriter.setInsertionPoint(any);
      TypeSwitch<Operation *>(any)
          .Case<GatherOp, ScatterOp, SortOp, ScanOp>(
              [](auto op) { PlainLowering(op).replace(op); })
          .Case([&](BarrierOp op) { rewriter.replaceOp(op, op.getInput()); })
          .Case([&](tensor::BitcastOp op) { lowerBitcast(rewriter, op); })
          .Case(
              [&](linalg::PackOp op) { (void)linalg::lowerPack(rewriter, op); })
          .Case([&](linalg::UnPackOp op) {
            (void)linalg::lowerUnPack(rewriter, op);
          })
          .Case([&](linalg::LinalgOp op) { widenSums(rewriter, op); });
    });
  }
};
} // namespace
