//===- DTensorToLMHLO.cpp - Collectives to lmhlo --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "../FlattenCollectives.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Conversion/Bufferization.h"
#include "dtensor/Conversion/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Dialect/LMHLO/LMHLO.h"
#include "dtensor/Utils/Bufferizable.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_DTENSORTOLMHLO
#include "dtensor/Conversion/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// Lowers the per-device ops of one function.
class Lowering {
public:
  Lowering(RewriterBase &rewriter, const Ranks &ranks)
      : rewriter(rewriter), ranks(ranks) {}

  LogicalResult lower(Operation *op);

private:
  void lower(CoordinateOp op);
  void lower(AllReduceOp op);
  void lower(AllGatherOp op);
  void lower(ReduceScatterOp op);
  void lower(AllToAllOp op);
  void lower(BroadcastOp op);
  void lower(CollectivePermuteOp op);
  void lower(SendBlockOp op);
  void lower(RecvBlockOp op);

  DenseIntElementsAttr getTableAttr(ArrayRef<int64_t> entries, int64_t columns);
  DenseIntElementsAttr getGroupsAttr(MeshAttr mesh, const GroupTable &groups);
  DenseIntElementsAttr getGroupsAttr(MeshAttr mesh, ArrayRef<Axis> axes);
  DenseIntElementsAttr getPairsAttr(MeshAttr source, MeshAttr target,
                                    ArrayAttr pairs);
  void addComputation(Operation *op, Reduction reduction);
  /// Builds an `OpT` for each element type, since its region can take only one.
  template <typename OpT, typename... Attrs>
  void replaceReduction(Operation *op, Reduction reduction, Attrs... attrs);
  void
  replace(Operation *op,
          function_ref<void(ValueRange inputs, ValueRange outputs)> create);

  RewriterBase &rewriter;
  const Ranks &ranks;
};
} // namespace

DenseIntElementsAttr Lowering::getTableAttr(ArrayRef<int64_t> entries,
                                            int64_t columns) {
  int64_t rows = static_cast<int64_t>(entries.size()) / columns;
  return DenseIntElementsAttr::get(
      RankedTensorType::get({rows, columns}, rewriter.getI64Type()), entries);
}

DenseIntElementsAttr Lowering::getGroupsAttr(MeshAttr mesh,
                                             const GroupTable &groups) {
  ArrayRef<int64_t> rankAt = ranks.getRanks(mesh);
  SmallVector<int64_t> entries;
  for (ArrayRef<int64_t> group : groups)
    for (int64_t position : group)
      entries.push_back(rankAt[position]);
  return getTableAttr(entries, groups.front().size());
}

DenseIntElementsAttr Lowering::getGroupsAttr(MeshAttr mesh,
                                             ArrayRef<Axis> axes) {
  return getGroupsAttr(mesh, getGroups(axes, mesh.getNumDevices()));
}

DenseIntElementsAttr Lowering::getPairsAttr(MeshAttr source, MeshAttr target,
                                            ArrayAttr pairs) {
  SmallVector<int64_t> entries;
  for (auto [sender, receiver] : resolveTransfers(pairs))
    entries.append(
        {ranks.getRanks(source)[sender], ranks.getRanks(target)[receiver]});
  return getTableAttr(entries, 2);
}

void Lowering::addComputation(Operation *op, Reduction reduction) {
  OpBuilder::InsertionGuard guard(rewriter);
  Location loc = op->getLoc();
  Type type = getElementTypeOrSelf(op->getOperand(0));
  Block *body =
      rewriter.createBlock(&op->getRegion(0), {}, {type, type}, {loc, loc});
  lmhlo::ReturnOp::create(rewriter, loc,
                          createCombine(rewriter, loc, reduction,
                                        body->getArgument(0),
                                        body->getArgument(1)));
}

/// Replaces `op` by what `create` builds on buffers for its tensors.
void Lowering::replace(Operation *op,
                       function_ref<void(ValueRange, ValueRange)> create) {
  Location loc = op->getLoc();
  SmallVector<Value> inputs, outputs;
  for (Value operand : op->getOperands())
    inputs.push_back(createToBuffer(rewriter, loc, operand));
  for (Value result : op->getResults())
    outputs.push_back(createBufferLike(rewriter, loc, result));
  create(inputs, outputs);
  for (Value &output : outputs)
    output = createToTensor(rewriter, loc, output);
  rewriter.replaceOp(op, outputs);
}

void Lowering::lower(CoordinateOp op) {
  Location loc = op.getLoc();
  ArrayRef<int64_t> rankAt = ranks.getRanks(op.getMesh());
  AxisList axes = resolveAxes(op.getMesh(), op.getAxes());
  SmallVector<int64_t> coordinates(*llvm::max_element(rankAt) + 1);
  for (auto [position, rank] : llvm::enumerate(rankAt))
    coordinates[rank] = getCoordinate(axes, position);
  Value rank = lmhlo::ReplicaIdOp::create(rewriter, loc);
  rewriter.replaceOp(op, createLookup(rewriter, loc, coordinates, rank));
}

template <typename OpT, typename... Attrs>
void Lowering::replaceReduction(Operation *op, Reduction reduction,
                                Attrs... attrs) {
  replace(op, [&](ValueRange inputs, ValueRange outputs) {
    llvm::MapVector<Type, std::pair<SmallVector<Value>, SmallVector<Value>>>
        byType;
    for (auto [input, output] : llvm::zip_equal(inputs, outputs)) {
      auto &buffers = byType[getElementTypeOrSelf(input)];
      buffers.first.push_back(input);
      buffers.second.push_back(output);
    }
    for (auto &[type, buffers] : byType)
      addComputation(OpT::create(rewriter, op->getLoc(), buffers.first,
                                 buffers.second, attrs...),
                     reduction);
  });
}

void Lowering::lower(AllReduceOp op) {
  replaceReduction<lmhlo::AllReduceOp>(
      op, op.getReduction(),
      getGroupsAttr(op.getMesh(), op.getDeviceGroups().getTable()));
}

void Lowering::lower(AllGatherOp op) {
  replace(op, [&](ValueRange inputs, ValueRange outputs) {
    lmhlo::AllGatherOp::create(
        rewriter, op.getLoc(), inputs, outputs,
        getGroupsAttr(op.getMesh(), op.getSplit().getSplitAxes()),
        /*all_gather_dimension=*/0);
  });
}

void Lowering::lower(ReduceScatterOp op) {
  replaceReduction<lmhlo::ReduceScatterOp>(
      op, op.getReduction(),
      getGroupsAttr(op.getMesh(), op.getSplit().getSplitAxes()),
      /*scatter_dimension=*/0);
}

void Lowering::lower(AllToAllOp op) {
  replace(op, [&](ValueRange inputs, ValueRange outputs) {
    // Both sides are stacks of blocks, but for where their unit dim stands.
    SmallVector<ReassociationIndices> stack{{0, 1}};
    for (int64_t dim : llvm::seq<int64_t>(2, op.getType().getRank()))
      stack.push_back({dim});
    Location loc = op.getLoc();
    Value input =
        memref::CollapseShapeOp::create(rewriter, loc, inputs[0], stack);
    Value output =
        memref::CollapseShapeOp::create(rewriter, loc, outputs[0], stack);
    lmhlo::AllToAllOp::create(
        rewriter, loc, input, output,
        getGroupsAttr(op.getMesh(), resolveAxes(op.getMesh(), op.getAxes())),
        /*split_dimension=*/rewriter.getI64IntegerAttr(0));
  });
}

void Lowering::lower(BroadcastOp op) {
  GroupTable groups = op.getDeviceGroups().getTable();
  AxisList axes = resolveAxes(op.getMesh(), op.getAxes());
  for (auto &group : groups)
    std::iter_swap(
        group.begin(),
        llvm::find(group, withCoordinate(axes, group.front(), op.getRoot())));
  replace(op, [&](ValueRange inputs, ValueRange outputs) {
    lmhlo::BroadcastOp::create(rewriter, op.getLoc(), inputs, outputs,
                               getGroupsAttr(op.getMesh(), groups));
  });
}

void Lowering::lower(CollectivePermuteOp op) {
  ArrayRef<int64_t> rankAt = ranks.getRanks(op.getMesh());
  SmallVector<Transfer> transfers = resolveTransfers(op.getPairs());
  SmallVector<int64_t> pairs;
  for (ArrayRef<int64_t> group : getGroups(op.getPairAxes(), rankAt.size()))
    for (auto [sender, receiver] : transfers)
      pairs.append({rankAt[group[sender]], rankAt[group[receiver]]});
  replace(op, [&](ValueRange inputs, ValueRange outputs) {
    lmhlo::CollectivePermuteOp::create(rewriter, op.getLoc(), inputs[0],
                                       outputs[0], getTableAttr(pairs, 2));
  });
}

void Lowering::lower(SendBlockOp op) {
  replace(op, [&](ValueRange inputs, ValueRange) {
    lmhlo::SendOp::create(
        rewriter, op.getLoc(), inputs[0],
        getPairsAttr(op.getMesh(), op.getTarget(), op.getPairs()));
  });
}

void Lowering::lower(RecvBlockOp op) {
  Location loc = op.getLoc();
  Value output = createBufferLike(rewriter, loc, op);
  bool allReceive =
      static_cast<int64_t>(resolveTransfers(op.getPairs()).size()) ==
      op.getMesh().getNumDevices();
  if (!allReceive && !op.getFallback().getDefiningOp<tensor::EmptyOp>())
    bufferization::MaterializeInDestinationOp::create(rewriter, loc,
                                                      op.getFallback(), output)
        .setWritable(true);
  lmhlo::RecvOp::create(
      rewriter, loc, output,
      getPairsAttr(op.getSource(), op.getMesh(), op.getPairs()));
  rewriter.replaceOp(op, createToTensor(rewriter, loc, output));
}

/// Whether `op` is in the form that `--dtensor-flatten-collectives` leaves.
static bool isFlat(Operation *op) {
  auto splitsOnlyStack = [](auto concrete, TypeRange stacks) {
    return llvm::all_of(llvm::enumerate(stacks), [&](auto stack) {
      ArrayRef<int64_t> shape = cast<ShapedType>(stack.value()).getShape();
      Sharding split = concrete.getSplit(stack.index());
      return !shape.empty() && split.dims[0] == split.getSplitAxes() &&
             shape[0] == getNumShards(split.dims[0]);
    });
  };
  auto isNotMean = [](auto concrete) {
    return concrete.getReduction() != Reduction::Mean;
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case<AllReduceOp>(isNotMean)
      .Case([&](AllGatherOp op) {
        return splitsOnlyStack(op, op.getResultTypes());
      })
      .Case([&](ReduceScatterOp op) {
        return isNotMean(op) && splitsOnlyStack(op, op.getOperandTypes());
      })
      .Case([](AllToAllOp op) {
        ArrayRef<int64_t> from = op.getInput().getType().getShape();
        return op.getSplitDim() == 0 && op.getConcatDim() == 1 &&
               from[1] == 1 && from[0] == op.getType().getDimSize(1) &&
               from[0] == op.getDeviceGroups().getGroupSize();
      })
      .Default([](Operation *op) { return !isa<AllScatterOp>(op); });
}

LogicalResult Lowering::lower(Operation *op) {
  if (!isPerDeviceOp(op))
    return success();
  auto isStatic = [](Type type) {
    return cast<ShapedType>(type).hasStaticShape();
  };
  if (!llvm::all_of(op->getOperandTypes(), isStatic) || !isFlat(op))
    return op->emitOpError("is not flat; run --dtensor-flatten-collectives");
  for (StringRef peer : {"source", "target"})
    if (auto mesh = op->getAttrOfType<MeshAttr>(peer);
        mesh && !ranks.contains(mesh))
      return op->emitOpError("has no function on ")
             << mesh << " in its program; run --dtensor-split-meshes";

  rewriter.setInsertionPoint(op);
  TypeSwitch<Operation *>(op)
      .Case<CoordinateOp, AllReduceOp, AllGatherOp, ReduceScatterOp, AllToAllOp,
            BroadcastOp, CollectivePermuteOp, SendBlockOp, RecvBlockOp>(
          [&](auto concrete) { lower(concrete); });
  return success();
}

/// An op that is not yet flat becomes one that is, which comes here in turn.
static LogicalResult lowerOrFlatten(RewriterBase &rewriter, Operation *op) {
  if (failed(verifyLowerable(op)))
    return failure();
  splitMean(rewriter, op);
  if (!isFlat(op)) {
    flattenCollective(rewriter, op);
    return success();
  }
  auto function = op->getParentOfType<func::FuncOp>();
  FailureOr<Ranks> ranks =
      function && function->hasAttr(DTensorDialect::kProgramAttr)
          ? Ranks::get(function)
          : Ranks(getOwnMesh(op));
  return failed(ranks) ? failure() : Lowering(rewriter, *ranks).lower(op);
}

void dtensor::attachCollectiveBufferization(MLIRContext *context) {
  attachBufferization<lowerOrFlatten, AllGatherOp, AllReduceOp, AllToAllOp,
                      BroadcastOp, CollectivePermuteOp, OpaqueOp, RecvBlockOp,
                      ReduceScatterOp, SendBlockOp>(context);
  AllScatterOp::attachInterface<
      BufferizedByLowering<AllScatterOp, lowerOrFlatten, /*MayBeView=*/true>>(
      *context);
}

namespace {
struct DTensorToLMHLOPass
    : dtensor::impl::DTensorToLMHLOBase<DTensorToLMHLOPass> {
  void runOnOperation() override {
    // Lowering a function can remove the last trace of its mesh.
    SmallVector<std::pair<func::FuncOp, Ranks>> functions;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      FailureOr<Ranks> ranks = Ranks::get(function);
      if (failed(ranks))
        return signalPassFailure();
      functions.emplace_back(function, std::move(*ranks));
    }
    for (auto &[function, ranks] : functions) {
      IRRewriter rewriter(&getContext());
      Lowering lowering(rewriter, ranks);
      auto lower = [&](Operation *op) {
        return WalkResult(lowering.lower(op));
      };
      if (function.walk(lower).wasInterrupted())
        return signalPassFailure();
    }
  }
};
} // namespace
