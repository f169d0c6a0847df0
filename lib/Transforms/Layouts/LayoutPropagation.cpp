//===- LayoutPropagation.cpp - A layout for every tensor ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "MergedDims.h"
#include "Propagator.h"
#include "Solver.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Transforms/Prepare.h"

#include <cmath>

namespace mlir::dtensor {
#define GEN_PASS_DEF_LAYOUTPROPAGATION
#define GEN_PASS_DEF_SOLVELAYOUTS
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

  /// Closes the layouts of the arguments, the results and the ops that have
  /// one.
  void completeConstraints(bool evenSignature);
  /// Pins every other value. This comes second, as constraints look up the
  /// operands that they were given.
  void annotateValues();

private:
  Sharding getSharding(Value value);
  LayoutAttr complete(LayoutAttr given, Value value, bool isEven = false);
  LayoutAttr completeRelayout(RelayoutOp op);
  void completeAll(MutableArrayRef<NamedAttrList> allAttrs, ValueRange values,
                   bool isEven);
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
LayoutAttr LayoutWriter::complete(LayoutAttr given, Value value, bool isEven) {
  if (given && given.isClosed() && !given.steersPropagation())
    return given;
  Sharding sharding = getSharding(propagator.getLeader(value));
  sharding.partial.clear();
  if (isEven)
    sharding = getEvenPart(mesh, value.getType(), sharding);
  return LayoutAttr::get(mesh,
                         given ? given.complete(sharding) : Layout(sharding));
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
                               ValueRange values, bool isEven) {
  for (auto [attrs, value] : llvm::zip_equal(allAttrs, values)) {
    auto given =
        cast_if_present<LayoutAttr>(attrs.get(DTensorDialect::kLayoutAttr));
    attrs.set(DTensorDialect::kLayoutAttr, complete(given, value, isEven));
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

void LayoutWriter::completeConstraints(bool evenSignature) {
  BoundaryAttrs boundary(function);
  completeAll(boundary.arguments, function.getArguments(), evenSignature);
  SmallVector<Value> results(function.front().getTerminator()->getOperands());
  for (auto [result, donor] : llvm::zip_equal(results, getTiedDonors(function)))
    result = donor ? donor : result;
  completeAll(boundary.results, results, evenSignature);
  boundary.applyTo(function);

  function.walk([&](SendOp op) {
    op.setLayoutAttr(complete(op.getLayoutAttr(), op.getInput()));
  });

  for (Value value : propagator.getValues(function)) {
    if (auto op = value.getDefiningOp<LayoutOp>())
      op.setLayoutAttr(complete(op.getLayout(), value));
    else if (auto op = value.getDefiningOp<RecvOp>())
      op.setLayoutAttr(complete(op.getLayout(), value));
    else if (auto op = value.getDefiningOp<RelayoutOp>())
      op.setLayoutAttr(completeRelayout(op));
  }
}

void LayoutWriter::annotateValues() {
  for (Value value : propagator.getValues(function))
    if (Operation *op = value.getDefiningOp();
        op ? !isa<LayoutOp, RecvOp, RelayoutOp>(op)
           : value.getParentBlock() != &function.front())
      annotate(value);
}

/// Propagates layouts, and improves on them if there are `options`.
static LogicalResult chooseLayouts(ModuleOp module, bool evenSignature,
                                   const SolverOptions *options) {
  if (failed(inlineCalls(module)))
    return failure();
  SmallVector<std::pair<func::FuncOp, MeshAttr>> functions;
  auto add = [&](func::FuncOp function, MeshAttr mesh) {
    if (function.isExternal())
      return success();
    if (failed(verifyGroups(function)))
      return failure();
    normalizeOps(function);
    if (mesh.getNumDevices() > 1)
      exposeStructure(function);
    shareDonatedLayouts(function);
    functions.emplace_back(function, mesh);
    return options ? options->machine.verifyFor(function, mesh) : success();
  };
  if (failed(forEachGlobalFunction(module, add)))
    return failure();
  if (options &&
      failed(options->machine.verifyAxes(
          module, llvm::to_vector(llvm::make_second_range(functions)))))
    return failure();

  FailureOr<Channels> channels = findChannels(module);
  if (failed(channels) || failed(findRoutes(*channels)))
    return failure();

  // All functions at once, since layouts pass from a send to its receive.
  Propagator::Places keptWhole;
  auto propagate = [&] {
    std::unique_ptr<Propagator> fresh;
    keptWhole.clear();
    do {
      fresh = std::make_unique<Propagator>(*channels, keptWhole);
      for (auto [function, mesh] : functions)
        fresh->addFunction(function, mesh);
      fresh->run();
    } while (fresh->findUnknownSizes(keptWhole));
    return fresh;
  };
  std::unique_ptr<Propagator> propagator = propagate();
  bool isReordered = false;
  for (auto [function, mesh] : functions)
    isReordered |= reorderMergedDims(function, *propagator);
  if (isReordered)
    propagator = propagate();

  for (auto [function, mesh] : functions) {
    std::optional<Solver> solver;
    if (options && mesh.getNumDevices() > 1 &&
        mesh.getAllAxes().size() <= Solver::kMaxAxes)
      solver.emplace(function, mesh, *propagator, *options);
    bool isImproved = solver && solver->run();
    LayoutWriter writer(function, mesh, *propagator);
    writer.completeConstraints(evenSignature);
    if (isImproved)
      solver->write();
    else
      writer.annotateValues();
    function->removeAttr(DTensorDialect::kSearchGapAttr);
    if (std::optional<double> gap =
            solver ? solver->getSearchGap() : std::nullopt)
      function->setAttr(DTensorDialect::kSearchGapAttr,
                        Builder(function).getF64FloatAttr(std::floor(*gap)));
  }
  return success();
}

namespace {
struct LayoutPropagationPass
    : dtensor::impl::LayoutPropagationBase<LayoutPropagationPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(chooseLayouts(getOperation(), evenSignature, nullptr)))
      signalPassFailure();
  }
};

struct SolveLayoutsPass : dtensor::impl::SolveLayoutsBase<SolveLayoutsPass> {
  using Base::Base;

  void runOnOperation() override {
    Location loc = getOperation().getLoc();
    for (const Option<double> *price : {&memoryPrice, &growthPrice}) {
      if (!std::isfinite(price->getValue()) || *price < 0) {
        emitError(loc) << price->getArgStr()
                       << " must be a number that is not negative";
        return signalPassFailure();
      }
    }
    FailureOr<Machine> parsed = Machine::parse(
        joinMachineOptions(machine, deviceFlops, bandwidth, latency), loc);
    if (failed(parsed))
      return signalPassFailure();
    SolverOptions options{std::move(*parsed), reorderFloatSums, memoryPrice,
                          growthPrice, evenSignature};
    if (failed(chooseLayouts(getOperation(), evenSignature, &options)))
      signalPassFailure();
  }
};
} // namespace
