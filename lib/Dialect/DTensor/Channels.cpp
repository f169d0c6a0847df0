//===- Channels.cpp - Pairs sends with receives ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/Channels.h"
#include "dtensor/Dialect/DTensor/Functions.h"

using namespace mlir;
using namespace mlir::dtensor;

/// An error at the receive of `channel`, with a note at its send.
static InFlightDiagnostic emitMismatch(const Channel &channel) {
  InFlightDiagnostic error = channel.recv->emitOpError();
  error.attachNote(channel.send->getLoc()) << "the send is here";
  return error;
}

/// Reports an end with no partner. A misspelt key leaves two, so the note
/// points at one of the other kind.
static LogicalResult reportLoneEnd(TransferOpInterface op,
                                   const Channels &channels) {
  InFlightDiagnostic error = op->emitOpError("has no ")
                             << (op.isSend() ? "receive" : "send")
                             << " with the key " << op.getKeyAttr();
  for (const auto &[key, other] : channels)
    if (op.isSend() ? !other.send : !other.recv) {
      error.attachNote((other.send ? other.send : other.recv)->getLoc())
          << "this one has the key " << key << ", and no partner either";
      break;
    }
  return error;
}

static LogicalResult verifyEndsAgree(Channel channel) {
  Type sent = channel.send.getPayload().getType();
  Type awaited = channel.recv.getPayload().getType();
  if (sent != awaited)
    return emitMismatch(channel)
           << "awaits " << awaited << ", but " << sent << " is sent";
  if (isPerDeviceOp(channel.send) != isPerDeviceOp(channel.recv))
    return emitMismatch(channel)
           << "cannot be paired with a " << channel.send->getName();
  return success();
}

FailureOr<Channels> dtensor::findChannels(ModuleOp module) {
  Channels channels;
  auto add = [&](TransferOpInterface op) -> WalkResult {
    Channel &channel = channels[op.getKeyAttr()];
    TransferOpInterface first =
        std::exchange(op.isSend() ? channel.send : channel.recv, op);
    if (!first)
      return WalkResult::advance();
    InFlightDiagnostic error = op->emitOpError("repeats the key ")
                               << op.getKeyAttr();
    error.attachNote(first->getLoc()) << "it is first used here";
    return error;
  };
  for (auto function : module.getOps<func::FuncOp>())
    if (function.walk(add).wasInterrupted())
      return failure();

  for (const auto &[key, channel] : channels) {
    if (!channel.send || !channel.recv)
      return reportLoneEnd(channel.send ? channel.send : channel.recv,
                           channels);
    if (failed(verifyEndsAgree(channel)))
      return failure();
  }
  return channels;
}

static LogicalResult verifyMeshes(const Channel &channel, MeshAttr source) {
  MeshAttr own = getOwnMesh(channel.recv);
  auto target = channel.send->getAttrOfType<MeshAttr>("target");
  if (!source)
    return channel.send->emitOpError("is on no mesh; give its function a ")
           << DTensorDialect::kMeshAttr;
  if (own != target)
    return emitMismatch(channel)
           << "is on " << own << ", but the value is sent to " << target;
  if (own == source)
    return emitMismatch(channel)
           << "is on the mesh of its send; use dtensor.relayout within a mesh, "
              "or give the send another dtensor.mesh";
  auto recv = dyn_cast<RecvBlockOp>(*channel.recv);
  if (recv &&
      (recv.getSource() != source ||
       resolveTransfers(recv.getPairs()) !=
           resolveTransfers(cast<SendBlockOp>(*channel.send).getPairs())))
    return emitMismatch(channel)
           << "differs from its send in the source mesh or the pairs";
  return success();
}

FailureOr<Routes> dtensor::findRoutes(const Channels &channels) {
  Routes routes;
  DenseMap<func::FuncOp, MeshAttr> meshes;
  for (const auto &[key, channel] : channels) {
    auto function = channel.send->getParentOfType<func::FuncOp>();
    auto [source, isNew] = meshes.try_emplace(function);
    if (isNew) {
      FailureOr<MeshAttr> mesh = findMesh(function);
      if (failed(mesh))
        return failure();
      source->second = *mesh;
    }
    if (failed(verifyMeshes(channel, source->second)))
      return failure();
    if (auto send = dyn_cast<SendOp>(*channel.send)) {
      Layout whole(getRank(send.getInput().getType()));
      routes[key] = {
          send.getLayout().value_or(LayoutAttr::get(source->second, whole)),
          cast<RecvOp>(*channel.recv).getLayout()};
    }
  }
  return routes;
}
