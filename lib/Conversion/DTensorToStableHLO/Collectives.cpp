//===- Collectives.cpp - Collectives as StableHLO -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A device's position in its mesh is its `partition_id`, and the program has
// one replica. StableHLO's collectives act on one dim, which their group
// divides. Ours are first rewritten to do so, and to send what the plan counts.
//
//===----------------------------------------------------------------------===//

#include "../FlattenCollectives.h"
#include "Arithmetic.h"
#include "Converter.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Codecs.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

//===----------------------------------------------------------------------===//
// Legalizing
//===----------------------------------------------------------------------===//

/// Makes the operands of a reduction travel in their wire type. XLA would widen
/// 16-bit integers by itself on a GPU, and its extrema drop a NaN.
template <typename OpT>
static void applyCodecs(RewriterBase &rewriter, OpT op) {
  splitMean(rewriter, op);
  OpBuilder::InsertionGuard guard(rewriter);
  for (auto [input, result] :
       llvm::zip_equal(op.getInputsMutable(), op.getResults())) {
    Type type = getElementTypeOrSelf(result);
    Codec codec = getCodec(op.getReduction(), type);
    if (!codec.wireType)
      continue;
    Location loc = getOperandLoc(op, input.getOperandNumber());
    auto apply = [&](const Codec::Convert &convert, Value tensor, Type to) {
      return createElementwise(rewriter, loc, tensor, to,
                               [&](OpBuilder &nested, ValueRange elements) {
                                 ImplicitLocOpBuilder b(loc, nested);
                                 return convert(b, elements[0]);
                               });
    };
    rewriter.setInsertionPoint(op);
    input.set(apply(codec.encode, input.get(), codec.wireType));
    result.setType(getTensorType(result).clone(codec.wireType));
    rewriter.setInsertionPointAfter(op);
    Value decoded = apply(codec.decode, result, type);
    rewriter.replaceAllUsesExcept(result, decoded, decoded.getDefiningOp());
  }
}

/// The one dim that `split` cuts `whole` along, if it does so evenly.
static std::optional<int64_t> findEvenDim(const Sharding &split, Type whole) {
  std::optional<int64_t> found;
  for (auto [dim, axes, size] :
       llvm::enumerate(split.dims, cast<ShapedType>(whole).getShape())) {
    if (axes.empty())
      continue;
    if (found || size % getNumShards(axes) != 0)
      return std::nullopt;
    found = dim;
  }
  return found;
}

template <typename OpT>
static bool isRegular(OpT op, TypeRange wholes) {
  return llvm::all_of(llvm::seq<unsigned>(wholes.size()), [&](unsigned index) {
    return findEvenDim(op.getSplit(index), wholes[index]).has_value();
  });
}

static bool isRegular(AllToAllOp op) {
  int64_t count = op.getDeviceGroups().getGroupSize();
  return op.getInput().getType().getDimSize(op.getSplitDim()) % count == 0 &&
         op.getType().getDimSize(op.getConcatDim()) % count == 0;
}

/// XLA broadcasts only between GPUs. So each member passes the value on to the
/// next, which keeps its bits and sends it once, as the plan counts.
static void passAlongRing(RewriterBase &rewriter, BroadcastOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  AxisList axes = resolveAxes(op.getMesh(), op.getAxes());
  int64_t count = getNumShards(axes), root = op.getRoot();
  Value own = CoordinateOp::create(b, op.getMesh(), ArrayRef(axes));
  Value value = op.getInput();
  for (int64_t hop : llvm::seq(count - 1)) {
    Transfer transfer{(root + hop) % count, (root + hop + 1) % count};
    Value received =
        CollectivePermuteOp::create(b, value, op.getMesh(), axes, transfer);
    Value isReceiver =
        createIsBelow(b, b.getLoc(),
                      createAffine(b, b.getLoc(), own, 1, -transfer.second), 1);
    value = arith::SelectOp::create(b, isReceiver, received, value);
  }
  rewriter.replaceOp(op, value);
}

void hlo::legalizeCollective(RewriterBase &rewriter, Operation *op) {
  if (!hasStaticTensors(op))
    return;
  if (auto collective = dyn_cast<CollectiveOpInterface>(op);
      collective && !isa<CollectivePermuteOp>(op) &&
      collective.getDeviceGroups().getGroupSize() == 1)
    return rewriter.replaceOp(op, op->getOperands());
  bool needsFlattening = TypeSwitch<Operation *, bool>(op)
                             .Case([&](AllReduceOp op) {
                               applyCodecs(rewriter, op);
                               return false;
                             })
                             .Case([&](ReduceScatterOp op) {
                               applyCodecs(rewriter, op);
                               return !isRegular(op, op->getOperandTypes());
                             })
                             .Case([](AllGatherOp op) {
                               return !isRegular(op, op->getResultTypes());
                             })
                             .Case([](AllToAllOp op) { return !isRegular(op); })
                             .Default(isa<AllScatterOp>(op));
  if (needsFlattening)
    flattenCollective(rewriter, op);
  else if (auto broadcast = dyn_cast<BroadcastOp>(op))
    passAlongRing(rewriter, broadcast);
}

//===----------------------------------------------------------------------===//
// Converting
//===----------------------------------------------------------------------===//

Value hlo::convertCoordinate(HloBuilder &b, CoordinateOp op) {
  Value id =
      b.createValue("partition_id",
                    convertType(b.getIntegerType(32, /*isSigned=*/false)), {});
  Value position = b.createConvert(id, b.getI64Type()), coordinate;
  for (Axis axis : resolveAxes(op.getMesh(), op.getAxes())) {
    Value digit = position;
    if (axis.stride != 1)
      digit = b.createMap("divide", {digit, b.createIndex(axis.stride)});
    if (axis.getOuterStride() != op.getMesh().getNumDevices())
      digit = b.createMap("remainder", {digit, b.createIndex(axis.size)});
    if (coordinate) {
      Value major =
          b.createMap("multiply", {coordinate, b.createIndex(axis.size)});
      digit = b.createMap("add", {major, digit});
    }
    coordinate = digit;
  }
  return coordinate ? coordinate : b.createIndex(0);
}

namespace {
/// Builds the collectives of one set of groups.
class CollectiveBuilder {
public:
  /// Member `i` of a group takes or gives block `i`.
  CollectiveBuilder(Converter &converter, const GroupTable &groups);

  Value createAllGather(Value block, int64_t dim);
  Value createAllToAll(Value tensor, int64_t splitDim, int64_t concatDim);
  Value createAllReduce(Reduction reduction, Value tensor);
  Value createReduceScatter(Reduction reduction, Value tensor, int64_t dim);

private:
  NamedAttrList getAttrs(bool hasGlobalIds = true);
  Value reduceLocally(Reduction reduction, Value stack, int64_t dim);

  Converter &converter;
  HloBuilder &b;
  int64_t groupSize;
  Attribute table;
};
} // namespace

/// A table of numbers, with `numColumns` in each row.
static Attribute getTableAttr(Builder &b, ArrayRef<int64_t> numbers,
                              int64_t numColumns) {
  int64_t numRows = static_cast<int64_t>(numbers.size()) / numColumns;
  return DenseIntElementsAttr::get(
      RankedTensorType::get({numRows, numColumns}, b.getI64Type()), numbers);
}

/// With a channel, the ids in an op are those of partitions.
static NamedAttribute takeChannel(Converter &converter) {
  return {"channel_handle",
          converter.getBuilder().parse("#stablehlo.channel_handle<handle = " +
                                       Twine(converter.takeChannel()) +
                                       ", type = 1>")};
}

CollectiveBuilder::CollectiveBuilder(Converter &converter,
                                     const GroupTable &groups)
    : converter(converter), b(converter.getBuilder()),
      groupSize(groups.front().size()) {
  SmallVector<int64_t> positions;
  for (ArrayRef<int64_t> group : groups)
    llvm::append_range(positions, group);
  table = getTableAttr(b, positions, groupSize);
}

NamedAttrList CollectiveBuilder::getAttrs(bool hasGlobalIds) {
  NamedAttrList attrs;
  attrs.append(takeChannel(converter));
  attrs.append("replica_groups", table);
  if (hasGlobalIds)
    attrs.append("use_global_device_ids", b.getUnitAttr());
  return attrs;
}

Value CollectiveBuilder::createAllGather(Value block, int64_t dim) {
  Shape shape(getShape(block));
  shape[dim] *= groupSize;
  NamedAttrList attrs = getAttrs();
  attrs.append("all_gather_dim", b.getI64IntegerAttr(dim));
  return b.createValue("all_gather", getTensorType(block).clone(shape), block,
                       attrs);
}

Value CollectiveBuilder::createAllToAll(Value tensor, int64_t splitDim,
                                        int64_t concatDim) {
  Shape shape(getShape(tensor));
  shape[splitDim] /= groupSize;
  shape[concatDim] *= groupSize;
  NamedAttrList attrs = getAttrs(/*hasGlobalIds=*/false);
  attrs.append("split_dimension", b.getI64IntegerAttr(splitDim));
  attrs.append("concat_dimension", b.getI64IntegerAttr(concatDim));
  attrs.append("split_count", b.getI64IntegerAttr(groupSize));
  return b.createValue("all_to_all", getTensorType(tensor).clone(shape), tensor,
                       attrs);
}

/// Combines the members' blocks, which lie side by side along `dim`, in order.
Value CollectiveBuilder::reduceLocally(Reduction reduction, Value stack,
                                       int64_t dim) {
  auto spans = llvm::map_to_vector(getShape(stack),
                                   [](int64_t size) { return Span{size}; });
  Span &block = spans[dim];
  block.size /= groupSize;
  Value result = b.createSlice(stack, spans);
  for (int64_t member : llvm::seq<int64_t>(1, groupSize)) {
    block.constant = member * block.size;
    result = createCombine(b, reduction, result, b.createSlice(stack, spans));
  }
  return result;
}

/// Whether the wire does `reduction` by itself.
static bool isNative(Reduction reduction, Value tensor) {
  return getWireType(reduction, getElementTypeOrSelf(tensor)) != nullptr;
}

Value CollectiveBuilder::createAllReduce(Reduction reduction, Value tensor) {
  if (!isNative(reduction, tensor)) {
    Value flat =
        b.createReshape(tensor, getTensorType(tensor).getNumElements());
    return b.createReshape(
        reduceLocally(reduction, createAllGather(flat, 0), 0),
        getShape(tensor));
  }
  return createReduction(b, reduction, tensor, [&](ValueRange operands) {
    return b.createOp("all_reduce", operands.getTypes(), operands, getAttrs(),
                      /*numRegions=*/1);
  });
}

Value CollectiveBuilder::createReduceScatter(Reduction reduction, Value tensor,
                                             int64_t dim) {
  if (!isNative(reduction, tensor))
    return reduceLocally(reduction, createAllToAll(tensor, dim, dim), dim);
  Shape shape(getShape(tensor));
  shape[dim] /= groupSize;
  NamedAttrList attrs = getAttrs();
  attrs.append("scatter_dimension", b.getI64IntegerAttr(dim));
  return createReduction(b, reduction, tensor, [&](ValueRange operands) {
    return b.createOp("reduce_scatter", getTensorType(operands[0]).clone(shape),
                      operands, attrs, /*numRegions=*/1);
  });
}

/// Calls `create` for each operand of a batch, with its number. XLA's own
/// passes batch them again, and its import refuses a batch in a manual
/// computation.
static SmallVector<Value>
convertEach(Converter &converter, Operation *op,
            function_ref<Value(unsigned, Value)> create) {
  SmallVector<Value> results;
  for (auto [index, input] : llvm::enumerate(op->getOperands())) {
    converter.getBuilder().setLoc(getOperandLoc(op, index));
    results.push_back(create(index, converter.lookUp(input)));
  }
  return results;
}

static GroupTable getGroupsAlong(MeshAttr mesh, ArrayRef<Axis> axes) {
  return getGroups(axes, mesh.getNumDevices());
}

static SmallVector<Value> convertOp(Converter &converter, AllReduceOp op) {
  CollectiveBuilder builder(converter, op.getDeviceGroups().getTable());
  return convertEach(converter, op, [&](unsigned, Value tensor) {
    return builder.createAllReduce(op.getReduction(), tensor);
  });
}

static SmallVector<Value> convertOp(Converter &converter, AllGatherOp op) {
  CollectiveBuilder builder(
      converter, getGroupsAlong(op.getMesh(), op.getSplit().getSplitAxes()));
  return convertEach(converter, op, [&](unsigned index, Value block) {
    // XLA must not merge a second gather with the first.
    if (op->hasAttr(DTensorDialect::kRepeatAttr))
      block = converter.getBuilder().createMap("optimization_barrier", block);
    return builder.createAllGather(
        block, *findEvenDim(op.getSplit(index), op.getType(index)));
  });
}

static SmallVector<Value> convertOp(Converter &converter, ReduceScatterOp op) {
  CollectiveBuilder builder(
      converter, getGroupsAlong(op.getMesh(), op.getSplit().getSplitAxes()));
  return convertEach(converter, op, [&](unsigned index, Value whole) {
    return builder.createReduceScatter(
        op.getReduction(), whole,
        *findEvenDim(op.getSplit(index), whole.getType()));
  });
}

static SmallVector<Value> convertOp(Converter &converter, AllToAllOp op) {
  CollectiveBuilder builder(
      converter,
      getGroupsAlong(op.getMesh(), resolveAxes(op.getMesh(), op.getAxes())));
  return {builder.createAllToAll(converter.lookUp(op.getInput()),
                                 op.getSplitDim(), op.getConcatDim())};
}

static SmallVector<Value> convertOp(Converter &converter,
                                    CollectivePermuteOp op) {
  HloBuilder &b = converter.getBuilder();
  Value input = converter.lookUp(op.getInput());
  SmallVector<Transfer> transfers = resolveTransfers(op.getPairs());
  if (transfers.empty())
    return {b.createNumber(0, input.getType())};
  SmallVector<int64_t> pairs;
  for (ArrayRef<int64_t> group : getGroupsAlong(op.getMesh(), op.getPairAxes()))
    for (auto [sender, receiver] : transfers)
      pairs.append({group[sender], group[receiver]});
  return {b.createValue("collective_permute", input.getType(), input,
                        {takeChannel(converter),
                         {"source_target_pairs", getTableAttr(b, pairs, 2)}})};
}

Results hlo::convertCollective(Converter &converter, CollectiveOpInterface op) {
  return TypeSwitch<Operation *, Results>(op)
      .Case<AllGatherOp, AllReduceOp, AllToAllOp, CollectivePermuteOp,
            ReduceScatterOp>([&](auto op) { return convertOp(converter, op); })
      .Default([](Operation *op) { return refuse(op) << "it has no such op"; });
}
