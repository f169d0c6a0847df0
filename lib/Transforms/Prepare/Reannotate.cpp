//===- Reannotate.cpp - Another mesh, or fewer layouts --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_REANNOTATE
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static MeshAttr parseMesh(ArrayRef<std::string> axes, Location loc) {
  SmallVector<StringAttr> names;
  SmallVector<int64_t> sizes;
  for (StringRef axis : axes) {
    auto [name, size] = axis.rsplit(':');
    names.push_back(StringAttr::get(loc.getContext(), name));
    if (size.getAsInteger(10, sizes.emplace_back())) {
      emitError(loc) << "mesh takes axes like x:2, but has '" << axis << "'";
      return {};
    }
  }
  return MeshAttr::getCanonical(
      [&] { return emitError(loc); }, loc.getContext(),
      /*name=*/"", names, sizes, /*devices=*/{}, /*kind=*/"");
}

static LogicalResult replaceMesh(func::FuncOp function, MeshAttr mesh) {
  if (getNamedMeshes(function).size() > 1)
    return emitError(function.getLoc(),
                     "one mesh cannot take the place of several");
  AttrTypeWalker axes;
  axes.addWalk([&](AxisAttr axis) -> WalkResult {
    return mesh.verifyAxes([&] { return emitError(function.getLoc()); }, axis);
  });
  if (function
          .walk(
              [&](Operation *op) { return axes.walk(op->getAttrDictionary()); })
          .wasInterrupted())
    return failure();
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](MeshAttr) { return std::pair(Attribute(mesh), WalkResult::skip()); });
  replacer.recursivelyReplaceElementsIn(function);
  function->setAttr(DTensorDialect::kMeshAttr, mesh);
  return verify(function);
}

static LogicalResult openLayouts(func::FuncOp function,
                                 ArrayRef<std::string> keys) {
  SmallVector<LayoutOp> pins;
  function.walk([&](LayoutOp op) { pins.push_back(op); });
  if (NamedMeshes meshes = getNamedMeshes(function); meshes.size() == 1)
    function->setAttr(DTensorDialect::kMeshAttr, meshes.front().first);
  BoundaryAttrs boundary(function);
  SetVector<Operation *> dropped;
  for (StringRef key : keys) {
    StringRef kind = key.take_front();
    size_t index = 0, count = kind == "a"   ? boundary.arguments.size()
                              : kind == "r" ? boundary.results.size()
                              : kind == "c" ? pins.size()
                                            : 0;
    if (count == 0 || key.drop_front().getAsInteger(10, index) ||
        index >= count)
      return emitError(function.getLoc())
             << "there is no annotation '" << key << "' to leave open";
    if (kind == "c")
      dropped.insert(pins[index]);
    else
      (kind == "a" ? boundary.arguments : boundary.results)[index].erase(
          DTensorDialect::kLayoutAttr);
  }
  for (Operation *pin : dropped) {
    pin->replaceAllUsesWith(pin->getOperands());
    pin->erase();
  }
  boundary.applyTo(function);
  return success();
}

namespace {
struct ReannotatePass : dtensor::impl::ReannotateBase<ReannotatePass> {
  using Base::Base;

  void runOnOperation() override {
    MeshAttr given;
    if (!mesh.empty() && !(given = parseMesh(mesh, getOperation().getLoc())))
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isExternal() || isPerDevice(function) ||
          (!function.isPublic() && getNamedMeshes(function).empty()))
        continue;
      if ((function.isPublic() && failed(openLayouts(function, leaveOpen))) ||
          (given && failed(replaceMesh(function, given))))
        return signalPassFailure();
    }
  }
};
} // namespace
