//===- CostModel.h - What layouts and relayouts cost ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_COSTMODEL_H
#define DTENSOR_ANALYSIS_COSTMODEL_H

#include "dtensor/Analysis/Machine.h"
#include "dtensor/Planner/RelayoutPlanner.h"

#include <deque>

namespace mlir::dtensor {

/// Prices in bytes sent, or in seconds if there is a machine. It numbers the
/// layouts that it has seen, so that equal questions are answered once.
class CostModel {
public:
  using LayoutId = unsigned;

  CostModel(MeshAttr mesh, Machine machine = {});

  LayoutId intern(const Layout &layout);
  const Layout &getLayout(LayoutId id) const { return layouts[id]; }

  /// The steps of a relayout, and what a device sends in them. The planner
  /// knows one reduction at a time, so between two the plan ends with a value
  /// that is not partial. To make that partial again is free.
  const RelayoutPlan &getPlan(ArrayRef<int64_t> shape, const Layout &from,
                              Layout to);
  double getBytesSent(Type globalType, const Layout &from, const Layout &to);

  /// A relayout that `isBatched` shares the latency of its steps with others.
  double getRelayoutCost(RankedTensorType type, LayoutId from, LayoutId to,
                         bool isBatched = false);
  /// The cost of one collective that sends `bytes` along `axes`.
  double getExchangeCost(double bytes, ArrayRef<Axis> axes, bool isRing = true);

  bool isTimed() const { return static_cast<bool>(machine); }
  /// The cost of `flops` of the matrix work that `op` does.
  double getWorkCost(Operation *op, double flops) const;
  /// The cost of reading or writing `bytes` of a device's memory.
  double getTrafficCost(double bytes) const {
    return machine.getTrafficSeconds(bytes);
  }
  /// What sending one byte costs at least.
  double getByteCost() const { return byteCost; }

private:
  /// A relayout costs `perByte` for each byte of the whole tensor, and `fixed`.
  struct Price {
    double perByte = 0, fixed = 0;
  };
  Price getPrice(ArrayRef<int64_t> shape, const Layout &from, const Layout &to);

  MeshAttr mesh;
  Machine machine;
  double byteCost = 1;
  LinkCache links;

  std::deque<Layout> layouts;
  std::unordered_multimap<size_t, LayoutId> ids;
  RelayoutPlanner planner;
  /// Where both ends are even, the price does not depend on the shape.
  DenseMap<std::pair<LayoutId, LayoutId>, Price> evenPrices;
};

/// The bytes of one device's block.
double getLocalBytes(Type type, const Sharding &sharding);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_COSTMODEL_H
