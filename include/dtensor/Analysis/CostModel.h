//===- CostModel.h - What layouts and relayouts cost ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_COSTMODEL_H
#define DTENSOR_ANALYSIS_COSTMODEL_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"
#include "dtensor/Planner/RelayoutPlanner.h"

#include "llvm/ADT/StringMap.h"

#include <deque>

namespace mlir::dtensor {

/// The speeds of a cluster. Links are given by the name of their mesh axis; the
/// empty name stands for all the others.
struct Machine {
  /// Checks that it is no model at all, or a whole one for `op` on `mesh`.
  LogicalResult verifyFor(Operation *op, MeshAttr mesh) const;
  /// Checks that each axis that is named belongs to one of `meshes`.
  LogicalResult verifyAxes(Operation *op, ArrayRef<MeshAttr> meshes) const;

  /// Zero if there is no model, and bytes are to be minimized.
  double flopsPerSecond = 0;
  llvm::StringMap<double> bytesPerSecond, latencies;
};

/// Prices in bytes sent, or in seconds if there is a machine. It numbers the
/// layouts that it has seen, so that equal questions are answered once.
class CostModel {
public:
  using LayoutId = unsigned;

  CostModel(MeshAttr mesh, const Machine &machine = {});

  LayoutId intern(const Layout &layout);
  const Layout &getLayout(LayoutId id) const { return layouts[id]; }

  /// The steps of a relayout, and what a device sends in them. The planner
  /// knows one reduction at a time, so between two the plan ends with a value
  /// that is not partial. To make that partial again is free.
  const RelayoutPlan &getPlan(ArrayRef<int64_t> shape, const Layout &from,
                              Layout to);
  double getBytesSent(Type globalType, const Layout &from, const Layout &to);

  double getRelayoutCost(RankedTensorType type, LayoutId from, LayoutId to);
  /// The cost of one collective that sends `bytes` along `axes`.
  double getExchangeCost(double bytes, ArrayRef<Axis> axes) const;

  bool isTimed() const { return flopsPerSecond != 0; }
  double getWorkCost(double flops) const {
    return isTimed() ? flops / flopsPerSecond : 0;
  }
  /// What sending one byte costs at least.
  double getByteCost() const { return *llvm::min_element(byteCosts); }

private:
  /// A relayout costs `perByte` for each byte of the whole tensor, and `fixed`.
  struct Price {
    double perByte = 0, fixed = 0;
  };
  Price getPrice(ArrayRef<int64_t> shape, const Layout &from, const Layout &to);

  int64_t numDevices;
  double flopsPerSecond;
  /// For each mesh axis: the cost of a byte, and of starting a collective.
  SmallVector<double> byteCosts, startCosts;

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
