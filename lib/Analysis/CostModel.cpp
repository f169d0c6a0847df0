//===- CostModel.cpp - What layouts and relayouts cost --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/CostModel.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"

using namespace mlir;
using namespace mlir::dtensor;
using Kind = RelayoutStep::Kind;

/// In bytes. Between plans that send the same, fewer collectives win.
static constexpr double kCollectiveCost = 1.0 / 8;
/// In bytes. Making a value partial is local, but takes a pass over it.
static constexpr double kUnreduceCost = 1.0 / 64;
/// How many collectives that can be batched are taken to start as one.
static constexpr double kTypicalBatch = 16;

double dtensor::getLocalBytes(Type type, const Sharding &sharding) {
  auto bytes = static_cast<double>(getElementBytes(type));
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    for (int64_t size : sharding.getLocalShape(tensor.getShape()))
      bytes *= size < 0 ? 1 : static_cast<double>(size);
  return bytes;
}

CostModel::CostModel(MeshAttr mesh, Machine given)
    : mesh(mesh), machine(std::move(given)) {
  double fastest = 0;
  if (isTimed())
    for (Axis axis : mesh.getAllAxes())
      fastest = std::max(
          fastest,
          links.get(machine, mesh, axis, /*isRing=*/true).bytesPerSecond);
  byteCost = fastest == 0 ? 1 : 1 / fastest;
}

CostModel::LayoutId CostModel::intern(const Layout &layout) {
  size_t hash = layout.hash();
  for (const auto &[key, id] : llvm::make_range(ids.equal_range(hash)))
    if (layouts[id] == layout)
      return id;
  layouts.push_back(layout);
  return ids.emplace(hash, layouts.size() - 1)->second;
}

double CostModel::getExchangeCost(double bytes, ArrayRef<Axis> axes,
                                  bool isRing) {
  if (axes.empty())
    return 0;
  return kCollectiveCost * byteCost +
         (isTimed() ? links.get(machine, mesh, axes, isRing).getSeconds(bytes)
                    : bytes);
}

double CostModel::getWorkCost(Operation *op, double flops) const {
  if (!isTimed() || flops == 0)
    return 0;
  auto [kind, type] = classifyWork(op);
  return flops / machine.getRate(kind, type);
}

/// The axes along which a step between the two moves data.
static AxisList getMovedAxes(const Sharding &from, const Sharding &to) {
  AxisList moved = subtractAxes(from.partial, to.partial).value_or(AxisList());
  for (auto [before, after] : llvm::zip_equal(from.dims, to.dims)) {
    if (std::optional<AxisList> lost = stripPrefix(before, after))
      moved.append(*lost);
    else if (!stripPrefix(after, before))
      moved.append(before);
  }
  return moved;
}

const RelayoutPlan &CostModel::getPlan(ArrayRef<int64_t> shape,
                                       const Layout &from, Layout to) {
  if (!from.partial.empty() && from.reduction != to.reduction)
    to.partial.clear();
  return planner.plan(shape, from, to);
}

double CostModel::getBytesSent(Type globalType, const Layout &from,
                               const Layout &to) {
  if (from == to)
    return 0;
  return getPlan(cast<ShapedType>(globalType).getShape(), from, to)
             .elementsSent *
         static_cast<double>(getElementBytes(globalType));
}

CostModel::Price CostModel::getPrice(ArrayRef<int64_t> shape,
                                     const Layout &from, const Layout &to) {
  double numElements = 1;
  for (int64_t size : shape)
    numElements *= static_cast<double>(std::max<int64_t>(size, 1));

  Price price;
  const Sharding *current = &from;
  for (const RelayoutStep &step : getPlan(shape, from, to).steps) {
    if (double sent = getStepCost(step.kind, shape, *current, step.result);
        sent != 0) {
      AxisList axes = getMovedAxes(*current, step.result);
      if (axes.empty())
        axes = step.result.getSplitAxes();
      bool isRing = step.kind != Kind::AllToAll && step.kind != Kind::Permute;
      double start = getExchangeCost(0, axes, isRing);
      price.perByte +=
          (getExchangeCost(sent, axes, isRing) - start) / numElements;
      price.fixed += start;
    } else if (step.kind == Kind::Unreduce) {
      price.fixed += kUnreduceCost * getByteCost();
    }
    current = &step.result;
  }
  return price;
}

double CostModel::getRelayoutCost(RankedTensorType type, LayoutId from,
                                  LayoutId to, bool isBatched) {
  if (from == to)
    return 0;
  const Layout &source = layouts[from], &target = layouts[to];
  auto isEven = [&](const Layout &layout) {
    return llvm::all_of(
        llvm::zip_equal(type.getShape(), layout.dims), [](auto dim) {
          return std::get<0>(dim) % getNumShards(std::get<1>(dim)) == 0;
        });
  };
  Price price;
  if (isEven(source) && isEven(target)) {
    auto [entry, isNew] = evenPrices.try_emplace({from, to});
    if (isNew)
      entry->second =
          getPrice(Shape(type.getRank(), mesh.getNumDevices()), source, target);
    price = entry->second;
  } else {
    price = getPrice(type.getShape(), source, target);
  }
  return price.fixed / (isBatched ? kTypicalBatch : 1) +
         price.perByte * getTensorBytes(type) * getExpectedGrowth(type);
}
