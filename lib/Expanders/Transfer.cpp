//===- Transfer.cpp - Expanders for send and recv -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Both ends plan the same transfer from the same two layouts, and each builds
// its half of every round.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Planner/TransferPlanner.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Offers `to` the axes of `from` that its mesh has too, by name and size. With
/// those, equal shards go one to one.
static void offerAcross(TransferOpInterface from, TransferOpInterface to,
                        PropagationContext &context) {
  const Sharding *sharding = context.getSharding(from.getPayload());
  if (!sharding)
    return;
  MeshAttr source = context.getMesh(from), target = context.getMesh(to);
  Sharding offer(sharding->dims.size());
  for (auto [axes, offered] : llvm::zip_equal(sharding->dims, offer.dims)) {
    for (auto [axis, attr] : llvm::zip_equal(axes, source.getAxisAttrs(axes))) {
      if (target.getAxisSize(attr.getName()) !=
          source.getAxisSizes()[axis.meshAxis])
        break;
      appendAxes(offered, target.resolve(attr));
    }
  }
  context.propose(to.getPayload(), offer);
}

/// A scalar travels as a tensor of rank 0.
static RankedTensorType getAsTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor : RankedTensorType::get({}, type);
}

static TransferPlan plan(Type type, Route route) {
  MeshAttr source = route.from.getMesh(), target = route.to.getMesh();
  TransferProblem problem{Shape(getAsTensor(type).getShape()),
                          route.from.resolve(getRank(type)),
                          route.to.resolve(getRank(type)),
                          source.getAllAxes(),
                          target.getAllAxes(),
                          source.locateDevices(target)};
  return planTransfer(problem);
}

static StringAttr getKey(StringAttr key, size_t round) {
  return StringAttr::get(key.getContext(), key.getValue() + "#" + Twine(round));
}

static ArrayAttr getPairs(MLIRContext *context,
                          const TransferPlan::Round &round) {
  auto pairs = llvm::map_to_vector(round.pieces, [](const auto &piece) {
    return Transfer(piece.sender, piece.receiver);
  });
  llvm::sort(pairs);
  return getTransfersAttr(context, pairs);
}

/// Cuts the piece of `round` out of `block`. A device that has no part in the
/// round cuts where the first that has one does.
static tensor::ExtractSliceOp createPiece(ExpansionContext &context,
                                          Location loc, Value block,
                                          const TransferPlan::Round &round,
                                          bool isSender) {
  OpBuilder &builder = context.getBuilder();
  MeshAttr mesh = context.getMesh();
  Value position = CoordinateOp::create(builder, loc, mesh, mesh.getAllAxes());
  SmallVector<OpFoldResult> offsets;
  for (size_t dim : llvm::seq(round.shape.size())) {
    auto getOffset = [&](const TransferPlan::Piece &piece) {
      return (isSender ? piece.senderOffset : piece.receiverOffset)[dim];
    };
    SmallVector<int64_t> table(mesh.getNumDevices(),
                               getOffset(round.pieces.front()));
    for (const TransferPlan::Piece &piece : round.pieces)
      table[isSender ? piece.sender : piece.receiver] = getOffset(piece);
    offsets.push_back(
        getAsOpFoldResult(createLookup(builder, loc, table, position)));
  }
  return tensor::ExtractSliceOp::create(
      builder, loc, block, offsets,
      getAsIndexOpFoldResult(builder.getContext(), round.shape),
      SmallVector<OpFoldResult>(offsets.size(), builder.getIndexAttr(1)));
}

namespace {
struct SendExpander : SpmdExpander::ExternalModel<SendExpander, SendOp> {
  void constrainLayouts(Operation *op, PropagationContext &context) const {
    auto send = cast<SendOp>(op);
    if (LayoutAttr layout = send.getLayoutAttr())
      context.propose(send.getInput(),
                      layout.resolve(getRank(send.getInput().getType())));
  }

  void computeLayoutsForward(Operation *op, PropagationContext &context) const {
    Channel channel = context.getChannel(cast<SendOp>(op).getKeyAttr());
    offerAcross(channel.send, channel.recv, context);
  }

  LogicalResult expand(Operation *op, ExpansionContext &context) const {
    auto send = cast<SendOp>(op);
    OpBuilder &builder = context.getBuilder();
    Location loc = op->getLoc();
    Type type = send.getInput().getType();
    Route route = context.getRoute(send.getKeyAttr());
    Value block =
        context.getLocal(send.getInput(), route.from.resolve(getRank(type)));
    if (!isa<RankedTensorType>(type))
      block = tensor::FromElementsOp::create(builder, loc, getAsTensor(type),
                                             block);

    ReasonScope reason(builder, "another mesh needs the value", route.from,
                       route.to);
    TransferPlan transfer = plan(type, route);
    for (auto [index, round] : llvm::enumerate(transfer.rounds)) {
      Value piece = block;
      if (getTensorType(block).getShape() != ArrayRef(round.shape))
        piece = createPiece(context, loc, block, round, /*isSender=*/true);
      SendBlockOp::create(builder, loc, piece, getKey(send.getKeyAttr(), index),
                          context.getMesh(), send.getTarget(),
                          getPairs(op->getContext(), round));
    }
    return success();
  }
};

struct RecvExpander : SpmdExpander::ExternalModel<RecvExpander, RecvOp> {
  void constrainLayouts(Operation *op, PropagationContext &context) const {
    context.pin(op->getResult(0), cast<RecvOp>(op).getLayout());
  }

  void computeLayoutsBackward(Operation *op,
                              PropagationContext &context) const {
    Channel channel = context.getChannel(cast<RecvOp>(op).getKeyAttr());
    offerAcross(channel.recv, channel.send, context);
  }

  LogicalResult expand(Operation *op, ExpansionContext &context) const {
    auto recv = cast<RecvOp>(op);
    OpBuilder &builder = context.getBuilder();
    Location loc = op->getLoc();
    MeshAttr mesh = context.getMesh();
    Route route = context.getRoute(recv.getKeyAttr());
    Layout layout = route.to.resolve(getRank(recv.getType()));
    RankedTensorType type = getAsTensor(getLocalType(recv.getType(), layout));
    Value block = tensor::EmptyOp::create(builder, loc, type, ValueRange());

    TransferPlan transfer = plan(recv.getType(), route);
    for (auto [index, round] : llvm::enumerate(transfer.rounds)) {
      StringAttr key = getKey(recv.getKeyAttr(), index);
      ArrayAttr pairs = getPairs(op->getContext(), round);
      auto receive = [&](Value fallback) -> Value {
        return RecvBlockOp::create(builder, loc, fallback, key, mesh,
                                   route.from.getMesh(), pairs);
      };
      if (type.getShape() == ArrayRef(round.shape)) {
        block = receive(block);
        continue;
      }
      auto old = createPiece(context, loc, block, round, /*isSender=*/false);
      block = tensor::InsertSliceOp::create(
          builder, loc, receive(old), block, old.getMixedOffsets(),
          old.getMixedSizes(), old.getMixedStrides());
    }
    ReasonScope reason(builder,
                       "one device receives each block for all that hold it",
                       route.from, route.to);
    block = builder.createOrFold<BroadcastOp>(
        loc, block, mesh, getAxesAttr(mesh, transfer.broadcastAxes),
        /*root=*/0);

    if (!isa<RankedTensorType>(recv.getType()))
      block = tensor::ExtractOp::create(builder, loc, block, ValueRange());
    context.setLocal(recv, block, layout);
    return success();
  }
};
} // namespace

void dtensor::registerTransferExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, DTensorDialect *) {
    SendOp::attachInterface<SendExpander>(*context);
    RecvOp::attachInterface<RecvExpander>(*context);
  });
}
