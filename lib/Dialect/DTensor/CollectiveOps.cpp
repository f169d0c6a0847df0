//===- CollectiveOps.cpp - Ops of per-device programs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Pairs.h"
#include "Verifiers.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Quantization.h"
#include "dtensor/Support/RingModel.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;

static LogicalResult verifyAxes(Operation *op, MeshAttr mesh, ArrayAttr axes) {
  if (mesh.getIsEmpty())
    return op->emitOpError("cannot run on an empty mesh");
  if (!axes)
    return success();
  return mesh.verifyAxes([&] { return op->emitOpError(); },
                         llvm::to_vector(axes.getAsRange<AxisAttr>()));
}

static LogicalResult verifyReductions(Operation *op, Reduction reduction) {
  if (op->getNumOperands() == 0)
    return op->emitOpError("needs an operand");
  for (Type type : op->getOperandTypes())
    if (failed(verifyReduction([&] { return op->emitOpError(); }, reduction,
                               getElementTypeOrSelf(type))))
      return failure();
  return success();
}

static Sharding resolveSplit(MeshAttr mesh, Attribute dims) {
  Sharding split;
  for (DimAttr dim : cast<ArrayAttr>(dims).getAsRange<DimAttr>())
    split.dims.push_back(mesh.resolve(dim.getAxes()));
  return split;
}

ArrayAttr dtensor::getSplitAttr(MeshAttr mesh, const Sharding &split) {
  SmallVector<Attribute> dims;
  for (const AxisList &axes : split.dims)
    dims.push_back(mesh.getDimAttr(axes));
  return ArrayAttr::get(mesh.getContext(), dims);
}

/// Checks that `dims` cut `whole` into blocks of type `block`.
static LogicalResult verifySplit(Operation *op, MeshAttr mesh, ArrayAttr dims,
                                 Type whole, Type block) {
  auto emitError = [&] { return op->emitOpError(); };
  auto entries = llvm::to_vector(dims.getAsRange<DimAttr>());
  if (failed(verifyAxes(op, mesh, nullptr)))
    return failure();
  if (entries.size() != getRank(whole))
    return emitError() << "lists " << entries.size() << " dims, but " << whole
                       << " has rank " << getRank(whole);
  for (DimAttr dim : entries)
    if (dim.getKind() != DimKind::Closed || dim.getPriority() != 0)
      return emitError()
             << "cannot have '?' or 'match' among its dims, nor a priority";
  auto layout = LayoutAttr::getChecked(emitError, op->getContext(), mesh,
                                       ArrayRef(entries), {}, Reduction::Sum);
  if (!layout || failed(layout.verifyFor(emitError, whole)))
    return failure();
  Type expected = getLocalType(whole, resolveSplit(mesh, dims));
  if (block != expected)
    return emitError() << "a block of " << whole << " is " << expected
                       << ", not " << block;
  return success();
}

/// As `verifySplit`, for each operand of a batched op.
static LogicalResult verifySplits(Operation *op, MeshAttr mesh, ArrayAttr lists,
                                  TypeRange wholes, TypeRange blocks) {
  if (wholes.size() != lists.size() || blocks.size() != lists.size() ||
      lists.empty())
    return op->emitOpError("needs one list of dims and one result for each "
                           "operand");
  for (auto [dims, whole, block] : llvm::zip_equal(lists, wholes, blocks)) {
    if (failed(verifySplit(op, mesh, cast<ArrayAttr>(dims), whole, block)))
      return failure();
    if (resolveSplit(mesh, dims).getSplitAxes() !=
        resolveSplit(mesh, lists[0]).getSplitAxes())
      return op->emitOpError("must name the same axes in the same order for "
                             "all operands");
  }
  return success();
}

static double sumBytes(TypeRange types) {
  return llvm::sum_of(llvm::map_range(types, getTensorBytes));
}

/// The bytes of a tensor as `reduction` sends it.
static double getWireBytes(Reduction reduction, Type type) {
  Type wireType = getWireType(reduction, getElementTypeOrSelf(type));
  return getTensorBytes(wireType ? cast<ShapedType>(type).clone(wireType)
                                 : type);
}

/// A collective over groups of one returns its operands.
static LogicalResult foldGroupsOfOne(CollectiveOpInterface op,
                                     SmallVectorImpl<OpFoldResult> &results) {
  if (op.getDeviceGroups().getGroupSize() != 1)
    return failure();
  llvm::append_range(results, op->getOperands());
  return success();
}

//===----------------------------------------------------------------------===//
// CoordinateOp
//===----------------------------------------------------------------------===//

void CoordinateOp::build(OpBuilder &builder, OperationState &state,
                         MeshAttr mesh, ArrayRef<Axis> axes) {
  build(builder, state, mesh, dtensor::getAxesAttr(mesh, axes));
}

LogicalResult CoordinateOp::verify() {
  return verifyAxes(*this, getMesh(), getAxes());
}

OpFoldResult CoordinateOp::fold(FoldAdaptor) {
  if (!resolveAxes(getMesh(), getAxes()).empty())
    return {};
  return IntegerAttr::get(getType(), 0);
}

//===----------------------------------------------------------------------===//
// AllReduceOp
//===----------------------------------------------------------------------===//

void AllReduceOp::build(OpBuilder &builder, OperationState &state,
                        Reduction reduction, ValueRange inputs,
                        const DeviceGroups &groups) {
  MeshAttr mesh = groups.getMesh();
  if (std::optional<AxisList> axes = groups.getAxes())
    return build(builder, state, inputs.getTypes(), reduction, inputs, mesh,
                 dtensor::getAxesAttr(mesh, *axes), nullptr);
  SmallVector<Attribute> rows;
  for (ArrayRef<int64_t> group : groups.getTable())
    rows.push_back(builder.getDenseI64ArrayAttr(group));
  build(builder, state, inputs.getTypes(), reduction, inputs, mesh, nullptr,
        builder.getArrayAttr(rows));
}

LogicalResult dtensor::markOnce(Operation *op, llvm::BitVector &seen,
                                int64_t id, StringRef role) {
  if (id < 0 || id >= seen.size())
    return op->emitOpError()
           << role << " " << id << " is not in 0 to " << seen.size() - 1;
  if (seen.test(id))
    return op->emitOpError() << role << " " << id << " is repeated";
  seen.set(id);
  return success();
}

LogicalResult AllReduceOp::verify() {
  if (failed(verifyReductions(*this, getReduction())) ||
      failed(verifyAxes(*this, getMesh(), getAxesAttr())))
    return failure();
  if (getAxes().has_value() == getGroups().has_value())
    return emitOpError("needs either axes or groups");
  if (getAxes())
    return success();

  llvm::BitVector seen(getMesh().getNumDevices());
  auto rows = getGroupsAttr().getAsRange<DenseI64ArrayAttr>();
  for (DenseI64ArrayAttr row : rows) {
    if (row.size() != (*rows.begin()).size())
      return emitOpError("groups must have one size");
    for (int64_t position : row.asArrayRef())
      if (failed(markOnce(*this, seen, position, "position")))
        return failure();
  }
  if (!seen.all())
    return emitOpError() << "position " << seen.find_first_unset()
                         << " is in no group";
  return success();
}

DeviceGroups AllReduceOp::getDeviceGroups() {
  if (getAxes())
    return {getMesh(), resolveAxes(getMesh(), getAxesAttr())};
  GroupTable table;
  for (DenseI64ArrayAttr row : getGroupsAttr().getAsRange<DenseI64ArrayAttr>())
    table.emplace_back(row.asArrayRef());
  return {getMesh(), std::move(table)};
}

double AllReduceOp::getBytesSent() {
  int64_t count = getDeviceGroups().getGroupSize();
  double bytes = 0;
  for (Type type : getResultTypes())
    bytes += getWireType(getReduction(), getElementTypeOrSelf(type))
                 ? ring::allReduce(getWireBytes(getReduction(), type), count)
                 : getTensorBytes(type) * static_cast<double>(count - 1);
  return bytes;
}

LogicalResult AllReduceOp::fold(FoldAdaptor,
                                SmallVectorImpl<OpFoldResult> &results) {
  return foldGroupsOfOne(*this, results);
}

//===----------------------------------------------------------------------===//
// AllScatterOp
//===----------------------------------------------------------------------===//

void AllScatterOp::build(OpBuilder &builder, OperationState &state, Value input,
                         MeshAttr mesh, const Sharding &split) {
  build(builder, state, getLocalType(input.getType(), split), input, mesh,
        getSplitAttr(mesh, split));
}

Sharding AllScatterOp::getSplit() { return resolveSplit(getMesh(), getDims()); }

LogicalResult AllScatterOp::verify() {
  return verifySplit(*this, getMesh(), getDims(), getInput().getType(),
                     getType());
}

OpFoldResult AllScatterOp::fold(FoldAdaptor adaptor) {
  Sharding split = getSplit();
  if (split.getSplitAxes().empty())
    return getInput();
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(adaptor.getInput()))
    return splat.resizeSplat(getType());

  // Each device gets its own block back.
  auto gather = getInput().getDefiningOp<AllGatherOp>();
  if (!gather || gather.getMesh() != getMesh())
    return {};
  unsigned index = cast<OpResult>(getInput()).getResultNumber();
  return gather.getSplit(index) == split ? gather.getInputs()[index] : Value();
}

//===----------------------------------------------------------------------===//
// AllGatherOp
//===----------------------------------------------------------------------===//

void AllGatherOp::build(OpBuilder &builder, OperationState &state, Type type,
                        Value input, MeshAttr mesh, const Sharding &split) {
  build(builder, state, type, input, mesh,
        builder.getArrayAttr(getSplitAttr(mesh, split)));
}

Sharding AllGatherOp::getSplit(unsigned operand) {
  return resolveSplit(getMesh(), getDims()[operand]);
}

LogicalResult AllGatherOp::verify() {
  return verifySplits(*this, getMesh(), getDims(), getResultTypes(),
                      getOperandTypes());
}

DeviceGroups AllGatherOp::getDeviceGroups() {
  return {getMesh(), getSplit().getSplitAxes()};
}

double AllGatherOp::getBytesSent() {
  return sumBytes(getOperandTypes()) *
         static_cast<double>(getDeviceGroups().getGroupSize() - 1);
}

LogicalResult AllGatherOp::fold(FoldAdaptor,
                                SmallVectorImpl<OpFoldResult> &results) {
  return foldGroupsOfOne(*this, results);
}

//===----------------------------------------------------------------------===//
// ReduceScatterOp
//===----------------------------------------------------------------------===//

void ReduceScatterOp::build(OpBuilder &builder, OperationState &state,
                            Reduction reduction, Value input, MeshAttr mesh,
                            const Sharding &split) {
  build(builder, state, getLocalType(input.getType(), split), reduction, input,
        mesh, builder.getArrayAttr(getSplitAttr(mesh, split)));
}

Sharding ReduceScatterOp::getSplit(unsigned operand) {
  return resolveSplit(getMesh(), getDims()[operand]);
}

LogicalResult ReduceScatterOp::verify() {
  if (failed(verifyReductions(*this, getReduction())))
    return failure();
  return verifySplits(*this, getMesh(), getDims(), getOperandTypes(),
                      getResultTypes());
}

DeviceGroups ReduceScatterOp::getDeviceGroups() {
  return {getMesh(), getSplit().getSplitAxes()};
}

double ReduceScatterOp::getBytesSent() {
  double bytes = 0;
  for (Type type : getResultTypes())
    bytes += getWireBytes(getReduction(), type);
  return bytes * static_cast<double>(getDeviceGroups().getGroupSize() - 1);
}

LogicalResult ReduceScatterOp::fold(FoldAdaptor,
                                    SmallVectorImpl<OpFoldResult> &results) {
  return foldGroupsOfOne(*this, results);
}

//===----------------------------------------------------------------------===//
// AllToAllOp
//===----------------------------------------------------------------------===//

LogicalResult AllToAllOp::verify() {
  if (failed(verifyAxes(*this, getMesh(), getAxes())))
    return failure();
  RankedTensorType input = getInput().getType(), result = getType();
  uint64_t split = getSplitDim(), concat = getConcatDim();
  if (split == concat || std::max(split, concat) >= getRank(input))
    return emitOpError() << "needs two different dims of " << input;
  if (input.isDynamicDim(split) || input.isDynamicDim(concat))
    return emitOpError("cannot split or concatenate a dynamic dim");
  if (isQuantizedDim(input, split) || isQuantizedDim(input, concat))
    return emitOpError("cannot split or concatenate a dim that has scales");

  Sharding added(getRank(input)), removed(getRank(input));
  added.dims[split] = removed.dims[concat] = resolveAxes(getMesh(), getAxes());
  if (getRank(result) != getRank(input) ||
      getLocalType(input, added) != getLocalType(result, removed))
    return emitOpError() << "cannot turn " << input << " into " << result
                         << " among " << getNumShards(added.dims[split])
                         << " devices";
  return success();
}

DeviceGroups AllToAllOp::getDeviceGroups() {
  return {getMesh(), resolveAxes(getMesh(), getAxes())};
}

double AllToAllOp::getBytesSent() {
  Sharding added(getRank(getType()));
  added.dims[getSplitDim()] = resolveAxes(getMesh(), getAxes());
  return getTensorBytes(getLocalType(getInput().getType(), added)) *
         static_cast<double>(getDeviceGroups().getGroupSize() - 1);
}

OpFoldResult AllToAllOp::fold(FoldAdaptor) {
  AxisList axes = resolveAxes(getMesh(), getAxes());
  if (axes.empty())
    return getInput();

  // The inverse is exact unless the first op dropped part of its operand.
  auto inverse = getInput().getDefiningOp<AllToAllOp>();
  if (inverse && inverse.getMesh() == getMesh() &&
      resolveAxes(getMesh(), inverse.getAxes()) == axes &&
      inverse.getSplitDim() == getConcatDim() &&
      inverse.getConcatDim() == getSplitDim() &&
      inverse.getInput().getType() == getType())
    return inverse.getInput();
  return {};
}

//===----------------------------------------------------------------------===//
// CollectivePermuteOp
//===----------------------------------------------------------------------===//

void CollectivePermuteOp::build(OpBuilder &builder, OperationState &state,
                                Value input, MeshAttr mesh, ArrayRef<Axis> axes,
                                ArrayRef<Transfer> transfers) {
  build(builder, state, input.getType(), input, mesh,
        dtensor::getAxesAttr(mesh, axes),
        getTransfersAttr(builder.getContext(), transfers));
}

AxisList CollectivePermuteOp::getPairAxes() {
  return getAxes() ? resolveAxes(getMesh(), getAxesAttr())
                   : getMesh().getAllAxes();
}

LogicalResult CollectivePermuteOp::verify() {
  if (failed(verifyAxes(*this, getMesh(), getAxesAttr())))
    return failure();
  int64_t count = getNumShards(getPairAxes());
  return verifyPairs(*this, getPairs(), count, count);
}

DeviceGroups CollectivePermuteOp::getDeviceGroups() {
  return {getMesh(), getPairAxes()};
}

static bool movesNothing(CollectivePermuteOp op) {
  return llvm::all_of(resolveTransfers(op.getPairs()), [](Transfer transfer) {
    return transfer.first == transfer.second;
  });
}

double CollectivePermuteOp::getBytesSent() {
  return movesNothing(*this) ? 0 : getTensorBytes(getType());
}

OpFoldResult CollectivePermuteOp::fold(FoldAdaptor) {
  AxisList axes = getPairAxes();
  SmallVector<Transfer> own = resolveTransfers(getPairs());
  if (static_cast<int64_t>(own.size()) != getNumShards(axes))
    return {};
  if (movesNothing(*this))
    return getInput();

  auto inverse = getInput().getDefiningOp<CollectivePermuteOp>();
  if (!inverse || inverse.getMesh() != getMesh() ||
      inverse.getPairAxes() != axes)
    return {};
  SmallVector<Transfer> reversed = resolveTransfers(inverse.getPairs());
  for (auto &[sender, receiver] : reversed)
    std::swap(sender, receiver);
  llvm::sort(own);
  llvm::sort(reversed);
  return own == reversed ? inverse.getInput() : Value();
}

//===----------------------------------------------------------------------===//
// BroadcastOp
//===----------------------------------------------------------------------===//

LogicalResult BroadcastOp::verify() {
  if (failed(verifyAxes(*this, getMesh(), getAxes())))
    return failure();
  llvm::BitVector members(getDeviceGroups().getGroupSize());
  return markOnce(*this, members, getRootAttr().getInt(), "root");
}

DeviceGroups BroadcastOp::getDeviceGroups() {
  return {getMesh(), resolveAxes(getMesh(), getAxes())};
}

double BroadcastOp::getBytesSent() {
  return getDeviceGroups().getGroupSize() > 1 ? getTensorBytes(getType()) : 0;
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  return getDeviceGroups().getGroupSize() == 1 ? getInput() : Value();
}
