//===- RelayoutBuilder.h - Relayouts as collectives -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_EXPANSION_RELAYOUTBUILDER_H
#define DTENSOR_LIB_TRANSFORMS_EXPANSION_RELAYOUTBUILDER_H

#include "dtensor/Analysis/CostModel.h"

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// Builds the ops that a `RelayoutPlanner` asks for.
class RelayoutBuilder {
public:
  RelayoutBuilder(OpBuilder &builder, MeshAttr mesh, CostModel &model)
      : builder(builder), mesh(mesh), model(model) {}

  /// Turns `local`, a block under `from`, into a block under `to`. Each
  /// collective gets the reason `why`.
  Value create(Location loc, function_ref<std::string()> why, Value local,
               Type globalType, const Layout &from, const Layout &to);

  /// Whether some relayout was past a limit, which has been reported.
  bool hasFailed() const { return isRefused; }

private:
  Value createStep(Location loc, Value local, ArrayRef<int64_t> shape,
                   const Sharding &from, const RelayoutStep &step,
                   Reduction reduction);
  LogicalResult verifyFewDevices(Location loc, ArrayRef<Axis> axes);
  Value createReblock(Location loc, Value local, ArrayRef<int64_t> shape,
                      const Sharding &sharding, ArrayRef<int64_t> blockShape);
  Value createPermute(Location loc, Value local, const Sharding &from,
                      const Sharding &to);

  OpBuilder &builder;
  MeshAttr mesh;
  CostModel &model;
  bool isRefused = false;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_EXPANSION_RELAYOUTBUILDER_H
