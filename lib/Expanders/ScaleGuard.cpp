//===- ScaleGuard.cpp - Scaling the parts of a sum safely -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ScaleGuard.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

/// An infinite `f32` if `condition` holds, and else zero. A sum of such flags
/// is infinite if any is.
static Value createFlag(OpBuilder &builder, Location loc, Value condition) {
  auto create = [&](float number) -> Value {
    return arith::ConstantOp::create(builder, loc,
                                     builder.getF32FloatAttr(number));
  };
  Value set = create(INFINITY), clear = create(0);
  return arith::SelectOp::create(builder, loc, condition, set, clear);
}

/// A flag for whether operand `index` is unsafe on any device, so that all take
/// the same branch.
static Value createRisk(LocalOp &local, unsigned index) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = local.global->getLoc();
  const OpRule::Tensor &tensor = local.rule.operands[index];
  auto isUnsafe = [&](OpBuilder &at, Value element) -> Value {
    if (tensor.scaling == OpRule::Scaling::Multiplies)
      return math::IsInfOp::create(at, loc, element);
    return arith::CmpFOp::create(at, loc, arith::CmpFPredicate::OEQ, element,
                                 createZero(at, loc, element.getType()));
  };
  Value scale = local.operands[index];
  if (isRepeated(scale))
    return createFlag(
        builder, loc,
        isUnsafe(builder, createRepeatedScalar(builder, loc, scale)));

  SmallVector<std::tuple<unsigned, unsigned, Value>, 2> padded;
  for (auto [dim, factors] : llvm::enumerate(tensor.dims))
    if (!factors.empty() && local.isPadded(factors.front()))
      padded.emplace_back(factors.front(), dim,
                          local.createOffset(factors.front()));
  Type type = builder.getF32Type();
  Value flags = createElementwise(
      builder, loc, scale, type, [&](OpBuilder &nested, ValueRange elements) {
        Value condition = isUnsafe(nested, elements[0]);
        for (auto [factor, dim, offset] : padded)
          condition = arith::AndIOp::create(
              nested, loc, condition,
              local.createIsReal(nested, factor, dim, offset));
        return createFlag(nested, loc, condition);
      });
  Value zero = createFilled(builder, loc, {}, createZero(builder, loc, type));
  Value total =
      linalg::ReduceOp::create(
          builder, loc, flags, zero,
          llvm::to_vector(llvm::seq<int64_t>(tensor.dims.size())),
          [&](OpBuilder &nested, Location, ValueRange elements) {
            linalg::YieldOp::create(nested, loc,
                                    createCombine(nested, loc, Reduction::Sum,
                                                  elements[0], elements[1]));
          })
          .getResult(0);

  AxisList axes = local.rule.getSharding(tensor, local.split).getSplitAxes();
  ReasonScope reason(builder,
                     "the devices must agree whether a scale is infinite");
  if (!axes.empty())
    total = AllReduceOp::create(
                builder, loc, Reduction::Sum, total,
                DeviceGroups(local.context.getMesh(), sortAxes(axes)))
                .getResult(0);
  return tensor::ExtractOp::create(builder, loc, total, ValueRange());
}

SmallVector<Value> dtensor::createGuarded(
    LocalOp &local, const OpSplit &split,
    function_ref<SmallVector<Value>(LocalOp &)> createLocal) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = local.global->getLoc();
  MeshAttr mesh = local.context.getMesh();
  Value risk;
  for (unsigned index : local.rule.getRiskyScales(split)) {
    Value own = createRisk(local, index);
    risk = risk ? arith::AddFOp::create(builder, loc, risk, own) : own;
  }
  if (!risk)
    return createLocal(local);

  auto branch = scf::IfOp::create(builder, loc, local.resultTypes,
                                  math::IsInfOp::create(builder, loc, risk),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  LocalOp whole = local;
  for (unsigned index : local.rule.linearSets[split.linearSet]) {
    ReasonScope reason(builder, kInfiniteScaleReason);
    whole.operands[index] =
        AllReduceOp::create(builder, loc, Reduction::Sum, local.operands[index],
                            DeviceGroups(mesh, split.carried))
            .getResult(0);
  }
  scf::YieldOp::create(builder, loc,
                       createPart(builder, loc, createLocal(whole).front(),
                                  mesh, split.carried, Reduction::Sum));

  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, loc, createLocal(local));
  return branch.getResults();
}
