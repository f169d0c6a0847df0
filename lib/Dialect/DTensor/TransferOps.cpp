//===- TransferOps.cpp - Ops that cross between meshes --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Pairs.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"

using namespace mlir;
using namespace mlir::dtensor;

LogicalResult
dtensor::verifyTransferable(function_ref<InFlightDiagnostic()> emitError,
                            Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  Type element = tensor ? tensor.getElementType() : type;
  if ((element.isIntOrIndexOrFloat() || isa<ComplexType>(element)) &&
      (!tensor || tensor.hasStaticShape()))
    return success();
  return emitError() << "cannot move " << type << " between meshes: it is not "
                     << "a number or a tensor of numbers of static shape";
}

static LogicalResult verifyEnd(TransferOpInterface op, LayoutAttr layout) {
  auto emitError = [&] { return op->emitOpError(); };
  Type type = op.getPayload().getType();
  if (layout && !layout.getPartialAxes().empty())
    return emitError() << "cannot move a partial value";
  return failure(failed(verifyTransferable(emitError, type)) ||
                 (layout && failed(layout.verifyFor(emitError, type))));
}

LogicalResult CopyToMeshOp::verify() {
  return getLayout().verifyFor([&] { return emitOpError(); }, getType());
}

LogicalResult SendOp::verify() { return verifyEnd(*this, getLayoutAttr()); }

LogicalResult RecvOp::verify() { return verifyEnd(*this, getLayout()); }

LogicalResult SendBlockOp::verify() {
  return verifyPairs(*this, getPairs(), getMesh().getNumDevices(),
                     getTarget().getNumDevices());
}

LogicalResult RecvBlockOp::verify() {
  return verifyPairs(*this, getPairs(), getSource().getNumDevices(),
                     getMesh().getNumDevices());
}
