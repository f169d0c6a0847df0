//===- LayoutPropagation.cpp - A layout for every tensor ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Propagator.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Layouts/InlineCalls.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Normalize.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_LAYOUTPROPAGATION
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// Writes what a `Propagator` decided into its function.
class LayoutWriter {
public:
  LayoutWriter(func::FuncOp function, MeshAttr mesh, Propagator &propagator)
      : function(function), mesh(mesh), propagator(propagator) {}

  void write();

private:
  Sharding getSharding(Value value);
  LayoutAttr complete(LayoutAttr given, Value value);
  LayoutAttr completeRelayout(RelayoutOp op);
  void completeAll(MutableArrayRef<NamedAttrList> allAttrs, ValueRange values);
  void annotate(Value value);

  func::FuncOp function;
  MeshAttr mesh;
  Propagator &propagator;
};
} // namespace

Sharding LayoutWriter::getSharding(Value value) {
  const Sharding *sharding = propagator.getSharding(value);
  return sharding ? *sharding : Sharding(getRank(value.getType()));
}

/// `given`, which may be null, with what it leaves open taken from `value`. A
/// layout that leaves nothing open stays as the user wrote it.
LayoutAttr LayoutWriter::complete(LayoutAttr given, Value value) {
  if (given && given.isClosed())
    return given;
  Sharding sharding = getSharding(value);
  sharding.partial.clear();
  return LayoutAttr::get(mesh, given ? given.complete(sharding) : sharding);
}

/// A `match` dim follows the operand, and an open one the result.
LayoutAttr LayoutWriter::completeRelayout(RelayoutOp op) {
  if (op.getLayout().isClosed())
    return op.getLayout();
  Sharding sharding = getSharding(op);
  if (const Sharding *operand = propagator.getSharding(op.getInput()))
    for (size_t dim : llvm::seq(sharding.dims.size()))
      if (op.getLayout().getDimKind(dim) == DimKind::Match)
        sharding.dims[dim] = operand->dims[dim];
  return LayoutAttr::get(mesh, op.getLayout().complete(sharding));
}

void LayoutWriter::completeAll(MutableArrayRef<NamedAttrList> allAttrs,
                               ValueRange values) {
  for (auto [attrs, value] : llvm::zip_equal(allAttrs, values)) {
    auto given =
        cast_if_present<LayoutAttr>(attrs.get(DTensorDialect::kLayoutAttr));
    attrs.set(DTensorDialect::kLayoutAttr, complete(given, value));
  }
}

void LayoutWriter::annotate(Value value) {
  LayoutAttr layout = complete(nullptr, value);
  if (value.hasOneUse())
    if (auto user = dyn_cast<LayoutOp>(*value.user_begin()))
      if (user.getLayout() == layout)
        return;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  auto op = LayoutOp::create(builder, value.getLoc(), value, layout);
  value.replaceAllUsesExcept(op, op);
}

void LayoutWriter::write() {
  BoundaryAttrs boundary(function);
  completeAll(boundary.arguments, function.getArguments());
  completeAll(boundary.results,
              function.front().getTerminator()->getOperands());
  boundary.applyTo(function);

  // Constraints come first, as they look up the operands that they were given.
  function.walk([&](SendOp op) {
    op.setLayoutAttr(complete(op.getLayoutAttr(), op.getInput()));
  });
  SmallVector<Value> plain;
  for (Value value : propagator.getValues(function)) {
    if (auto op = value.getDefiningOp<LayoutOp>())
      op.setLayoutAttr(complete(op.getLayout(), value));
    else if (auto op = value.getDefiningOp<RecvOp>())
      op.setLayoutAttr(complete(op.getLayout(), value));
    else if (auto op = value.getDefiningOp<RelayoutOp>())
      op.setLayoutAttr(completeRelayout(op));
    else if (!isa<BlockArgument>(value) ||
             value.getParentBlock() != &function.front())
      plain.push_back(value);
  }
  for (Value value : plain)
    annotate(value);
}

namespace {
struct LayoutPropagationPass
    : dtensor::impl::LayoutPropagationBase<LayoutPropagationPass> {
  void runOnOperation() override {
    if (failed(inlineCalls(getOperation())))
      return signalPassFailure();
    SmallVector<std::pair<func::FuncOp, MeshAttr>> functions;
    auto add = [&](func::FuncOp function, MeshAttr mesh) {
      if (!function.isExternal()) {
        normalizeOps(function);
        functions.emplace_back(function, mesh);
      }
      return success();
    };
    if (failed(forEachGlobalFunction(getOperation(), add)))
      return signalPassFailure();
    FailureOr<Channels> channels = findChannels(getOperation());
    if (failed(channels) || failed(findRoutes(*channels)))
      return signalPassFailure();

    // All functions at once, since layouts pass from a send to its receive.
    Propagator propagator(*channels);
    for (auto [function, mesh] : functions)
      propagator.addFunction(function, mesh);
    propagator.run();
    for (auto [function, mesh] : functions)
      LayoutWriter(function, mesh, propagator).write();
  }
};
} // namespace
