//===- Indexing.cpp - Gather, scatter, sort and scan as StableHLO ---------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Arithmetic.h"
#include "Vectorizer.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

/// Checks that the region of `op` can become one of StableHLO's.
static LogicalResult verifyRegion(Operation *op) {
  if (!isSelfContained(op->getRegion(0)))
    return refuse(op) << "its region may read only constants from outside";
  return verifyScalarCode(op);
}

/// Gives `target` the code of the region of `source`.
static void copyRegion(Converter &converter, Operation *source,
                       Operation *target) {
  Region &region = source->getRegion(0);
  auto types =
      llvm::map_to_vector(region.getArgumentTypes(),
                          [](Type type) -> Type { return convertType(type); });
  converter.getBuilder().addBody(
      target->getRegion(0), types, [&](ValueRange arguments) {
        return applyRegion(converter, region, arguments);
      });
}

//===----------------------------------------------------------------------===//
// Gather and scatter
//===----------------------------------------------------------------------===//

namespace {
/// StableHLO's dimension numbers for a gather or a scatter. There the dims of
/// the slices keep the order that they have in the table and in the indices.
struct IndexingNumbers {
  IndexingNumbers(ArrayRef<int64_t> tableDims, ArrayRef<int64_t> indexDims,
                  ArrayRef<int64_t> slicesShape);

  Shape windowDims, collapsedDims, tableBatchDims, indexBatchDims, sliceSizes;
  /// For each dim of StableHLO's slices, that of ours.
  Shape permutation;
  std::string vectorDim;
};
} // namespace

IndexingNumbers::IndexingNumbers(ArrayRef<int64_t> tableDims,
                                 ArrayRef<int64_t> indexDims,
                                 ArrayRef<int64_t> slicesShape)
    : sliceSizes(tableDims.size(), 1), permutation(slicesShape.size()),
      vectorDim("index_vector_dim = " + std::to_string(indexDims.size())) {
  Shape walkers;
  for (auto [dim, walker] : llvm::enumerate(tableDims)) {
    if (walker < 0) {
      collapsedDims.push_back(dim);
    } else if (llvm::is_contained(indexDims, walker)) {
      tableBatchDims.push_back(dim);
      indexBatchDims.push_back(llvm::find(indexDims, walker) -
                               indexDims.begin());
    } else {
      walkers.push_back(walker);
      sliceSizes[dim] = slicesShape[walker];
    }
  }
  const int64_t *nextWindow = walkers.begin(), *nextIndex = indexDims.begin();
  for (auto [dim, ours] : llvm::enumerate(permutation)) {
    bool isWindow = llvm::is_contained(walkers, static_cast<int64_t>(dim));
    ours = isWindow ? *nextWindow++ : *nextIndex++;
    if (isWindow)
      windowDims.push_back(dim);
  }
}

static Value createGather(HloBuilder &b, Value table, Value indices,
                          ArrayRef<int64_t> tableDims,
                          ArrayRef<int64_t> indexDims,
                          ArrayRef<int64_t> indexedDims,
                          ArrayRef<int64_t> shape) {
  IndexingNumbers numbers(tableDims, indexDims, shape);
  Attribute attr = b.getDimensionNumbers(
      "gather",
      {{"offset_dims", numbers.windowDims},
       {"collapsed_slice_dims", numbers.collapsedDims},
       {"operand_batching_dims", numbers.tableBatchDims},
       {"start_indices_batching_dims", numbers.indexBatchDims},
       {"start_index_map", indexedDims}},
      numbers.vectorDim);
  Value slices = b.createValue(
      "gather",
      getTensorType(table).clone(applyPermutation(shape, numbers.permutation)),
      {table, indices},
      {{"dimension_numbers", attr},
       {"slice_sizes", b.getDenseI64ArrayAttr(numbers.sliceSizes)}});
  return b.createBroadcast(slices, shape, numbers.permutation);
}

/// XLA computes with the starts in their own type, which must so hold the size
/// of any dim.
static Value getIndices(Converter &converter, Value indices) {
  HloBuilder &b = converter.getBuilder();
  indices = converter.lookUp(indices);
  unsigned width = getElementTypeOrSelf(indices).getIntOrFloatBitWidth();
  if (width >= 32)
    return indices;
  indices = b.createConvert(indices, b.getI32Type());
  return width == 1 ? b.createMap("negate", indices) : indices;
}

Results hlo::convertGather(Converter &converter, GatherOp op) {
  Value table = converter.lookUp(op.getTable());
  return SmallVector<Value>{createGather(
      converter.getBuilder(), table, getIndices(converter, op.getIndices()),
      op.getTableDims(), op.getIndexDims(), op.getIndexedDims(),
      op.getType().getShape())};
}

Results hlo::convertScatter(Converter &converter, ScatterOp op) {
  if (failed(verifyRegion(op)))
    return failure();
  HloBuilder &b = converter.getBuilder();
  Value table = converter.lookUp(op.getTable());
  if (op.getUpdates().getType().getNumElements() == 0)
    return SmallVector<Value>{table};

  IndexingNumbers numbers(op.getTableDims(), op.getIndexDims(),
                          getShape(op.getUpdates()));
  Attribute attr = b.getDimensionNumbers(
      "scatter",
      {{"update_window_dims", numbers.windowDims},
       {"inserted_window_dims", numbers.collapsedDims},
       {"input_batching_dims", numbers.tableBatchDims},
       {"scatter_indices_batching_dims", numbers.indexBatchDims},
       {"scatter_dims_to_operand_dims", op.getIndexedDims()}},
      numbers.vectorDim);
  Operation *scatter =
      b.createOp("scatter", table.getType(),
                 {table, getIndices(converter, op.getIndices()),
                  b.createTranspose(converter.lookUp(op.getUpdates()),
                                    numbers.permutation)},
                 {{"scatter_dimension_numbers", attr}}, /*numRegions=*/1);
  copyRegion(converter, op, scatter);
  return SmallVector<Value>(scatter->getResults());
}

//===----------------------------------------------------------------------===//
// Sort and scan
//===----------------------------------------------------------------------===//

/// Whether `op` keeps the largest few of its first operand along the last dim,
/// with floats in their total order.
static bool isTopK(SortOp op) {
  Block &body = op.getComparator().front();
  ArrayRef<int64_t> shape = getShape(op.getInputs().front());
  auto compare =
      body.getTerminator()->getOperand(0).getDefiningOp<arith::CmpIOp>();
  return op.getDimension() + 1 == shape.size() &&
         op.getLimit() < shape.back() && llvm::isInt<32>(shape.back()) &&
         compare && compare.getPredicate() == arith::CmpIPredicate::sgt &&
         !body.getArgument(0).getType().isInteger(1) &&
         llvm::equal(getArithmeticInputs(compare),
                     body.getArguments().take_front(2));
}

/// The other operands follow the positions that the keys came from.
static SmallVector<Value> createTopK(Converter &converter, SortOp op) {
  HloBuilder &b = converter.getBuilder();
  RankedTensorType type = convertType(op.getType(0));
  Operation *best = b.createOp("chlo.top_k", {type, type.clone(b.getI32Type())},
                               converter.lookUp(op.getInputs().front()),
                               {{"k", b.getI64IntegerAttr(op.getLimit())}});
  Value positions = best->getResult(1);
  auto indexDims = llvm::to_vector<4>(llvm::seq(type.getRank()));
  Shape tableDims = indexDims, vectors(type.getShape());
  tableDims.back() = -1;
  vectors.push_back(1);

  SmallVector<Value> results{best->getResult(0)};
  for (Value input : op.getInputs().drop_front())
    results.push_back(
        matchIota(input) == op.getDimension()
            ? b.createConvert(positions,
                              convertType(input.getType()).getElementType())
            : createGather(b, converter.lookUp(input),
                           b.createReshape(positions, vectors), tableDims,
                           indexDims, indexDims.back(), type.getShape()));
  return results;
}

Results hlo::convertSort(Converter &converter, SortOp op) {
  if (failed(verifyRegion(op)))
    return failure();
  if (isTopK(op))
    return createTopK(converter, op);
  HloBuilder &b = converter.getBuilder();
  SmallVector<Value> inputs = converter.lookUp(op.getInputs());
  Operation *sort = b.createOp("sort", ValueRange(inputs).getTypes(), inputs,
                               {{"dimension", op.getDimensionAttr()},
                                {"is_stable", b.getBoolAttr(true)}},
                               /*numRegions=*/1);
  copyRegion(converter, op, sort);
  return llvm::map_to_vector(sort->getResults(), [&](Value sorted) {
    return b.createCrop(sorted, getShape(op.getResult(0)));
  });
}

/// Hillis and Steele's scan. In each round an element is combined with the one
/// that lies `distance` before it, and the distance doubles.
static Value createDoublingScan(Converter &converter, ScanOp op) {
  HloBuilder &b = converter.getBuilder();
  Value values = converter.lookUp(op.getInput());
  unsigned dim = op.getDimension();
  for (int64_t distance = 1; distance < op.getType().getDimSize(dim);
       distance *= 2) {
    Padding shift(op.getType().getRank());
    shift.low[dim] = op.getReverse() ? -distance : distance;
    shift.high[dim] = -shift.low[dim];
    Value earlier =
        b.createPad(values, converter.lookUp(op.getIdentity()), shift);
    values = applyRegion(converter, op.getCombiner(), {earlier, values})[0];
  }
  return values;
}

/// XLA knows a window as long as its dim for a scan, but then takes for granted
/// that the combiner commutes.
Results hlo::convertScan(Converter &converter, ScanOp op) {
  if (failed(verifyScalarCode(op)))
    return failure();
  if (!matchCommutativeOp(op.getCombiner().front()))
    return SmallVector<Value>{createDoublingScan(converter, op)};

  HloBuilder &b = converter.getBuilder();
  SmallVector<Value> operands = converter.lookUp(op->getOperands());
  unsigned dim = op.getDimension();
  Shape window(op.getType().getRank(), 1);
  window[dim] = op.getType().getDimSize(dim);
  Padding padding(window.size());
  (op.getReverse() ? padding.high : padding.low)[dim] = window[dim] - 1;
  Operation *scan =
      b.createOp("reduce_window", operands.front().getType(), operands,
                 {{"window_dimensions", b.getDenseI64ArrayAttr(window)},
                  {"padding", b.getPaddingAttr(padding.low, padding.high)}},
                 /*numRegions=*/1);
  copyRegion(converter, op, scan);
  return SmallVector<Value>(scan->getResults());
}
