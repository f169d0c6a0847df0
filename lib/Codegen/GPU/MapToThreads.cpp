//===- MapToThreads.cpp - Structured ops to loops of threads --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// No thread ever talks to another. A reduction with too few results to fill the
// GPU, or one along a contiguous dim, is split into two kernels instead.
//
//===----------------------------------------------------------------------===//

#include "../Gemm.h"
#include "Threads.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_MAPTOTHREADS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// About as many threads as a large GPU holds at once.
static constexpr int64_t kEnoughThreads = 1 << 17;
static constexpr int64_t kWarpSize = 32;
/// The fewest elements that are worth a thread of a split reduction.
static constexpr int64_t kMinElements = 8;

namespace {
class ThreadMapper {
public:
  explicit ThreadMapper(linalg::GenericOp op);

  /// Replaces the op.
  void run();

private:
  SmallVector<int64_t> getSizes(ArrayRef<unsigned> dims) const {
    return llvm::map_to_vector(dims, [&](unsigned dim) { return sizes[dim]; });
  }
  void setIndices(ArrayRef<unsigned> dims, ValueRange values);
  bool reducesContiguously();
  int64_t chooseLanes();

  SmallVector<Value, 8> createPosition(OpOperand &operand);
  SmallVector<Value> createBody(Value accumulator = {});
  void createPlain();
  Value createParts(int64_t lanes, Reduction reduction);
  linalg::GenericOp createTotal(Value parts, Reduction reduction);

  linalg::GenericOp op;
  ImplicitLocOpBuilder b;
  SmallVector<int64_t> sizes;
  /// Whether the op is inside a thread already.
  bool isNested;
  /// The loops that threads share out, and those that each thread runs.
  SmallVector<unsigned> parallel, serial;
  SmallVector<Value> indices;
};
} // namespace

ThreadMapper::ThreadMapper(linalg::GenericOp op)
    : op(op), b(op.getLoc(), op), sizes(op.getStaticLoopRanges()),
      isNested(op->getParentOfType<linalg::LinalgOp>() ||
               op->getParentOfType<scf::ParallelOp>()),
      indices(op.getNumLoops()) {
  // A body that writes memory of its own would have its threads share that.
  auto stopAtWrite = [](MemoryEffectOpInterface inner) {
    return inner.hasEffect<MemoryEffects::Write>() ? WalkResult::interrupt()
                                                   : WalkResult::advance();
  };
  bool hasThreads = !isNested && op.getNumDpsInits() != 0 &&
                    !op.getBody()->walk(stopAtWrite).wasInterrupted();
  SmallVector<unsigned> reductions;
  op.getReductionDims(reductions);
  for (auto [dim, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
    auto tellsApart = [&, dim = dim](OpOperand &init) {
      return llvm::any_of(
          op.getMatchingIndexingMap(&init).getResults(), [&](AffineExpr index) {
            return index.isFunctionOfDim(dim) &&
                   llvm::none_of(reductions, [&](unsigned other) {
                     return index.isFunctionOfDim(other);
                   });
          });
    };
    bool isParallel = hasThreads && linalg::isParallelIterator(iterator) &&
                      llvm::all_of(op.getDpsInitsMutable(), tellsApart);
    (isParallel ? parallel : serial).push_back(dim);
  }

  // Neighbouring threads write neighbouring elements.
  auto getPlace = [&](unsigned dim) {
    ArrayRef<AffineExpr> results =
        op.getMatchingIndexingMap(op.getDpsInitOperand(0)).getResults();
    return llvm::find_if(
               results,
               [&](AffineExpr result) { return result.isFunctionOfDim(dim); }) -
           results.begin();
  };
  llvm::sort(parallel, [&](unsigned lhs, unsigned rhs) {
    return std::pair(getPlace(lhs), lhs) < std::pair(getPlace(rhs), rhs);
  });
}

void ThreadMapper::setIndices(ArrayRef<unsigned> dims, ValueRange values) {
  for (auto [dim, value] : llvm::zip_equal(dims, values))
    indices[dim] = value;
}

/// Whether the innermost dim of an input with all the serial loops is one.
bool ThreadMapper::reducesContiguously() {
  return llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    AffineMap map = op.getMatchingIndexingMap(input);
    return map.getNumResults() == op.getNumLoops() &&
           llvm::any_of(serial, [&](unsigned dim) {
             return map.getResults().back().isFunctionOfDim(dim);
           });
  });
}

/// The number of threads that share each result.
int64_t ThreadMapper::chooseLanes() {
  int64_t numResults = llvm::product_of(getSizes(parallel));
  int64_t length = llvm::product_of(getSizes(serial));
  int64_t lanes = kEnoughThreads / numResults;
  if (reducesContiguously())
    lanes = std::max(lanes, kWarpSize);
  lanes = std::min(lanes, length / kMinElements);
  return lanes < kMinElements ? 1
                              : static_cast<int64_t>(llvm::bit_floor(
                                    static_cast<uint64_t>(lanes)));
}

SmallVector<Value, 8> ThreadMapper::createPosition(OpOperand &operand) {
  return *affine::expandAffineMap(b, b.getLoc(),
                                  op.getMatchingIndexingMap(&operand), indices);
}

/// Builds the body at `indices`, and returns what it yields. `accumulator`
/// stands in for the element of the only output.
SmallVector<Value> ThreadMapper::createBody(Value accumulator) {
  IRMapping mapping;
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(&operand);
    if (accumulator && op.isDpsInit(&operand))
      mapping.map(element, accumulator);
    else if (op.isScalar(&operand))
      mapping.map(element, operand.get());
    else if (!element.use_empty())
      mapping.map(element, memref::LoadOp::create(b, operand.get(),
                                                  createPosition(operand)));
  }
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      mapping.map(index.getResult(), indices[index.getDim()]);
      continue;
    }
    b.clone(inner, mapping);
  }
  return llvm::map_to_vector(
      op.getBody()->getTerminator()->getOperands(),
      [&](Value yielded) { return mapping.lookupOrDefault(yielded); });
}

void ThreadMapper::createPlain() {
  if (!isNested)
    setIndices(parallel, enterThreads(b, b.getLoc(), getSizes(parallel)));
  for (unsigned dim : serial) {
    Value begin = arith::ConstantIndexOp::create(b, 0);
    Value end = arith::ConstantIndexOp::create(b, sizes[dim]);
    auto loop =
        scf::ForOp::create(b, begin, end, arith::ConstantIndexOp::create(b, 1));
    b.setInsertionPointToStart(loop.getBody());
    indices[dim] = loop.getInductionVar();
  }
  for (auto [value, init] :
       llvm::zip_equal(createBody(), op.getDpsInitsMutable()))
    memref::StoreOp::create(b, value, init.get(), createPosition(init));
}

/// Has each of `lanes` threads reduce every `lanes`th element, and returns the
/// buffer of their results. Its first dim is the lane.
Value ThreadMapper::createParts(int64_t lanes, Reduction reduction) {
  Type type = getElementTypeOrSelf(op.getOutputs().front());
  SmallVector<int64_t> shape = getSizes(parallel);
  shape.insert(shape.begin(), lanes);
  Value parts = memref::AllocOp::create(b, MemRefType::get(shape, type));

  // Neighbouring threads read neighbouring elements.
  OpBuilder::InsertionGuard guard(b);
  ptrdiff_t shift = reducesContiguously() ? 1 : 0;
  std::rotate(shape.begin(), shape.begin() + shift, shape.end());
  SmallVector<Value> position = enterThreads(b, b.getLoc(), shape);
  std::rotate(position.begin(), position.end() - shift, position.end());
  setIndices(parallel, ValueRange(position).drop_front());

  Value end =
      arith::ConstantIndexOp::create(b, llvm::product_of(getSizes(serial)));
  Value step = arith::ConstantIndexOp::create(b, lanes);
  Value identity =
      createScalar(b, b.getLoc(), getIdentity(reduction, type), type);
  auto loop = scf::ForOp::create(b, position.front(), end, step, identity);
  memref::StoreOp::create(b, loop.getResult(0), parts, position);
  b.setInsertionPointToStart(loop.getBody());
  setIndices(serial, createDigits(b, b.getLoc(), loop.getInductionVar(),
                                  getSizes(serial)));
  scf::YieldOp::create(b, createBody(loop.getRegionIterArg(0)));
  return parts;
}

linalg::GenericOp ThreadMapper::createTotal(Value parts, Reduction reduction) {
  unsigned rank = parallel.size() + 1;
  SmallVector<AffineExpr> renamed(op.getNumLoops(), b.getAffineConstantExpr(0));
  for (auto [place, dim] : llvm::enumerate(parallel))
    renamed[dim] = b.getAffineDimExpr(place + 1);
  AffineMap outputMap = op.getIndexingMapsArray().back().replaceDimsAndSymbols(
      renamed, {}, rank, 0);
  SmallVector<utils::IteratorType> iterators(rank,
                                             utils::IteratorType::parallel);
  iterators.front() = utils::IteratorType::reduction;
  auto combine = [&](OpBuilder &nested, Location loc, ValueRange elements) {
    linalg::YieldOp::create(
        nested, loc,
        createCombine(nested, loc, reduction, elements[1], elements[0]));
  };
  return linalg::GenericOp::create(b, b.getLoc(), parts, op.getOutputs(),
                                   {b.getMultiDimIdentityMap(rank), outputMap},
                                   iterators, combine);
}

void ThreadMapper::run() {
  AffineMap outputMap = op.getIndexingMapsArray().back();
  std::optional<Reduction> reduction;
  if (!isNested && op.getNumDpsInits() == 1 &&
      outputMap.isProjectedPermutation() &&
      outputMap.getNumResults() == parallel.size())
    reduction = matchAccumulation(op.getRegionOutputArgs().front(),
                                  op.getBody()->getTerminator()->getOperand(0));
  if (int64_t lanes = reduction ? chooseLanes() : 1; lanes > 1)
    ThreadMapper(createTotal(createParts(lanes, *reduction), *reduction)).run();
  else
    createPlain();
  op.erase();
}

static LogicalResult mapToThreads(RewriterBase &rewriter, linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.hasDynamicShape())
    return op.emitOpError("needs buffers of static shape to run on a GPU");
  if (llvm::is_contained(op.getStaticLoopRanges(), 0)) {
    rewriter.eraseOp(op);
    return success();
  }
  ThreadMapper(generalize(rewriter, op)).run();
  return success();
}

/// The ops that `--dtensor-contractions-to-blas` will replace.
static DenseSet<Operation *> findBlasOps(func::FuncOp function) {
  DenseSet<Operation *> ops;
  function.walk([&](linalg::GenericOp op) {
    if (!op->getParentOfType<linalg::LinalgOp>() && Gemm::isCandidate(op) &&
        Gemm::match(op))
      ops.insert_range(std::array<Operation *, 2>{op, Gemm::findZeroFill(op)});
  });
  return ops;
}

namespace {
struct MapToThreadsPass : dtensor::impl::MapToThreadsBase<MapToThreadsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk(
        [&](memref::CopyOp copy) { replaceByMappedCopy(rewriter, copy); });
    // The GPU cannot reach the host's stack.
    getOperation().walk([&](memref::AllocaOp op) {
      rewriter.setInsertionPoint(op);
      if (!op->getParentOfType<linalg::LinalgOp>())
        rewriter.replaceOpWithNewOp<memref::AllocOp>(op, op.getType(),
                                                     op.getDynamicSizes());
    });
    DenseSet<Operation *> blasOps = findBlasOps(getOperation());
    auto map = [&](linalg::LinalgOp op) {
      return blasOps.contains(op) ? WalkResult::advance()
                                  : mapToThreads(rewriter, op);
    };
    if (getOperation().walk(map).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
