//===- Opaque.cpp - The expander for ops that cannot be looked into -------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Dialect/DTensor/Manual.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

/// The axes along which the devices share out `op`.
static AxisList getFreeAxes(Operation *op, MeshAttr mesh) {
  return subtractAxes(mesh.getAllAxes(), getManualAxes(op))
      .value_or(AxisList());
}

/// The rule is stated in global sizes, so the copy has its layouts instead.
static OpaqueOp createCopy(LocalOp &local) {
  MeshAttr mesh = local.context.getMesh();
  SmallVector<Attribute> layouts;
  for (const OpRule::Tensor &tensor : llvm::concat<const OpRule::Tensor>(
           local.rule.operands, local.rule.results))
    layouts.push_back(
        LayoutAttr::get(mesh, local.rule.getSharding(tensor, local.split)));

  auto copy = cast<OpaqueOp>(local.clone());
  copy.removeFactorsAttr();
  copy.removeDimsAttr();
  copy.removeSummedAttr();
  copy.removeWholeAttr();
  copy->removeDiscardableAttr(DTensorDialect::kBatchAttr);
  copy->removeDiscardableAttr(DTensorDialect::kTriangularAttr);
  if (copy.getAttentionFlops() && local.rule.isHeavy)
    copy.setAttentionFlops(local.rule.getFlops(local.split));
  copy.removeDeviceAttr();
  copy.setLayoutsAttr(ArrayAttr::get(mesh.getContext(), layouts));
  return copy;
}

/// Has only the device with the coordinate `device` along `axes` run the op.
///
///     %own = scf.if %isDevice { dtensor.opaque ... } else { tensor.empty }
///     %all = dtensor.broadcast %own on #mesh [x, y] root = 0
static SmallVector<Value> createOnDevice(LocalOp &local, const AxisList &axes,
                                         int64_t device) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = local.global->getLoc();
  MeshAttr mesh = local.context.getMesh();
  Value coordinate = CoordinateOp::create(builder, loc, mesh, ArrayRef(axes));
  Value isDevice = createIsBelow(
      builder, loc, createAffine(builder, loc, coordinate, 1, -device), 1);
  auto branch = scf::IfOp::create(
      builder, loc, isDevice,
      [&](OpBuilder &nested, Location) {
        scf::YieldOp::create(nested, loc, createCopy(local).getResults());
      },
      [&](OpBuilder &nested, Location) {
        auto createEmpty = [&](Type type) -> Value {
          return tensor::EmptyOp::create(nested, loc, type, ValueRange());
        };
        scf::YieldOp::create(
            nested, loc, llvm::map_to_vector(local.resultTypes, createEmpty));
      });

  ReasonScope reason(builder, "one device runs '" +
                                  cast<OpaqueOp>(local.global).getCallee() +
                                  "', and the others need its results");
  return llvm::map_to_vector(branch.getResults(), [&](Value own) -> Value {
    return BroadcastOp::create(builder, loc, own, mesh, getAxesAttr(mesh, axes),
                               device);
  });
}

namespace {
struct OpaqueExpander : RuleExpander<OpaqueExpander, OpaqueOp> {
  static OpRule createRule(OpaqueOp op) {
    OpRule rule(op);
    if (!op.getFactors())
      return rule;
    for (auto [tensor, dims] : llvm::zip_equal(
             llvm::concat<OpRule::Tensor>(rule.operands, rule.results),
             op.getDims()->getAsRange<ArrayAttr>()))
      for (auto [factors, given] :
           llvm::zip_equal(tensor.dims, dims.getAsRange<DenseI64ArrayAttr>()))
        llvm::append_range(factors, given.asArrayRef());

    for (auto [index, size] : llvm::enumerate(*op.getFactors())) {
      auto isListed = [index = index](std::optional<ArrayRef<int64_t>> list) {
        return list && llvm::is_contained(*list, index);
      };
      // A result with no elements, like a kernel's scratch space, suits any
      // split.
      auto hasIt = [index = index](auto result) {
        return std::get<0>(result).hasFactor(index) ||
               cast<ShapedType>(std::get<1>(result)).getNumElements() == 0;
      };
      auto canSum = [&](auto result) {
        return hasIt(result) ||
               isDefinedOn(Reduction::Sum,
                           getElementTypeOrSelf(std::get<1>(result)));
      };
      auto results = llvm::zip_equal(rule.results, op.getResultTypes());
      FactorKind kind = FactorKind::Whole;
      if (llvm::all_of(results, hasIt))
        kind = FactorKind::Parallel;
      else if (isListed(op.getSummed()) && llvm::all_of(results, canSum))
        kind = FactorKind::Reduced;
      rule.addFactor(size, isListed(op.getWhole()) ? FactorKind::Whole : kind);
      rule.factors.back().needsEvenSplit = true;
      rule.factors.back().isTriangular = isListed(op.getTriangular());
    }
    // Even where a kernel's work is unknown, it is too much to repeat.
    rule.isHeavy = true;
    rule.flopsPerPoint =
        op.getAttentionFlops().value_or(0) / std::max(rule.getNumPoints(), 1.0);
    return rule;
  }

  static SmallVector<Value> createLocal(OpaqueOp op, LocalOp &local) {
    AxisList axes = getFreeAxes(op, local.context.getMesh());
    if (op.getDevice() && !axes.empty())
      return createOnDevice(local, axes, *op.getDevice());
    return createCopy(local).getResults();
  }

  LogicalResult expand(Operation *op, ExpansionContext &context) const {
    auto opaque = cast<OpaqueOp>(op);
    uint64_t numDevices = getNumShards(getFreeAxes(op, context.getMesh()));
    if (opaque.getDevice() >= numDevices)
      return op->emitError("'")
             << opaque.getCallee() << "' is to run on device "
             << *opaque.getDevice() << ", but there are only " << numDevices;
    if (numDevices > 1 && !opaque.getFactors() && !opaque.getDevice())
      emitWarning(op->getLoc())
          << "'" << opaque.getCallee()
          << "' has no sharding rule, so every device runs all of it";
    // Such is `ragged_all_to_all`, whose sizes are data.
    if (opaque.getOpAttrs().contains("replica_groups = "))
      emitWarning(op->getLoc())
          << "'" << opaque.getCallee()
          << "' communicates, and the plan does not count what it sends";
    return RuleExpander::expand(op, context);
  }
};
} // namespace

void dtensor::registerOpaqueExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, DTensorDialect *) {
    OpaqueOp::attachInterface<OpaqueExpander>(*context);
  });
}
