//===- SpmdExpansion.cpp - Global to per-device functions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "BlockExpander.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SPMDEXPANSION
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// The arguments, or the results, of a function as a device sees them.
struct LocalBoundary {
  SmallVector<Layout> layouts;
  SmallVector<Type> types;
};
} // namespace

/// Reads the layouts of `globalTypes` from `attrs`, and records there what the
/// local types no longer say. What is left open is whole.
static LocalBoundary localize(MeshAttr mesh, TypeRange globalTypes,
                              MutableArrayRef<NamedAttrList> allAttrs) {
  LocalBoundary boundary;
  for (auto [type, attrs] : llvm::zip_equal(globalTypes, allAttrs)) {
    auto given =
        cast_if_present<LayoutAttr>(attrs.get(DTensorDialect::kLayoutAttr));
    Layout layout =
        given ? given.resolve(getRank(type)) : Layout(getRank(type));
    if (!given || !given.isClosed())
      attrs.set(DTensorDialect::kLayoutAttr, LayoutAttr::get(mesh, layout));
    if (getLocalType(type, layout) != type ||
        (!layout.getSplitAxes().empty() &&
         cast<ShapedType>(type).hasStaticShape()))
      attrs.set(DTensorDialect::kGlobalShapeAttr,
                DenseI64ArrayAttr::get(mesh.getContext(),
                                       cast<ShapedType>(type).getShape()));
    boundary.types.push_back(getLocalType(type, layout));
    boundary.layouts.push_back(std::move(layout));
  }
  return boundary;
}

/// Replaces the body of `function` by its local form.
static LogicalResult expandBody(func::FuncOp function, MeshAttr mesh,
                                const LocalBoundary &arguments,
                                const LocalBoundary &results,
                                SymbolTableCollection &symbols,
                                const Routes &routes) {
  Block *global = &function.front();
  BlockExpander expander(mesh, symbols, routes);
  OpBuilder &builder = expander.getBuilder();
  Block *local = builder.createBlock(
      &function.getBody(), function.end(), arguments.types,
      llvm::map_to_vector(global->getArguments(),
                          [](Value argument) { return argument.getLoc(); }));
  for (auto [index, layout] : llvm::enumerate(arguments.layouts))
    expander.setLocal(global->getArgument(index), local->getArgument(index),
                      layout);
  if (failed(expander.expandBlock(*global))) {
    local->erase();
    return failure();
  }

  Operation *terminator = global->getTerminator();
  SmallVector<Value> returned;
  for (auto [value, layout] :
       llvm::zip_equal(terminator->getOperands(), results.layouts)) {
    expander.setUser(terminator, value.getDefiningOp() ? value.getLoc()
                                                       : terminator->getLoc());
    returned.push_back(expander.getLocal(value, layout));
  }
  builder.insert(terminator->clone())->setOperands(returned);
  global->erase();
  return expander.finish(function);
}

namespace {
struct SpmdExpansionPass : dtensor::impl::SpmdExpansionBase<SpmdExpansionPass> {
  void runOnOperation() override {
    FailureOr<Channels> channels = findChannels(getOperation());
    if (failed(channels))
      return signalPassFailure();
    FailureOr<Routes> routes = findRoutes(*channels);
    if (failed(routes))
      return signalPassFailure();

    SymbolTableCollection symbols;
    auto expand = [&](func::FuncOp function, MeshAttr mesh) {
      BoundaryAttrs attrs(function);
      LocalBoundary arguments =
          localize(mesh, function.getArgumentTypes(), attrs.arguments);
      LocalBoundary results =
          localize(mesh, function.getResultTypes(), attrs.results);
      if (!function.isExternal() &&
          failed(
              expandBody(function, mesh, arguments, results, symbols, *routes)))
        return failure();

      Builder builder(function);
      function.setType(builder.getFunctionType(arguments.types, results.types));
      attrs.applyTo(function);
      markPerDevice(function, mesh);
      return success();
    };

    // Later passes may remove all the ops that make a function per-device.
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!isPerDevice(function))
        continue;
      FailureOr<MeshAttr> mesh = findMesh(function);
      if (failed(mesh))
        return signalPassFailure();
      if (*mesh)
        markPerDevice(function, *mesh);
    }
    if (failed(forEachGlobalFunction(getOperation(), expand)))
      signalPassFailure();
  }
};
} // namespace
