//===- WindowBuilder.h - Builds halo exchanges ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_EXPANSION_WINDOWBUILDER_H
#define DTENSOR_LIB_TRANSFORMS_EXPANSION_WINDOWBUILDER_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"
#include "dtensor/Planner/WindowPlanner.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::dtensor {

/// Builds `windows`, which are split by `wanted`, of a tensor whose block under
/// `held` is `local`.
Value createWindows(OpBuilder &builder, Location loc, MeshAttr mesh,
                    Value local, const Sharding &held, const Sharding &wanted,
                    const Windows &windows);

/// Holds back the windows that need an exchange until a function is expanded,
/// so that those of one value can share it, and unused ones do not widen it.
class WindowBuilder {
public:
  explicit WindowBuilder(MeshAttr mesh) : mesh(mesh) {}

  /// Like `createWindows`, but may return a placeholder.
  Value request(OpBuilder &builder, Location loc, Value local,
                const Sharding &held, const Sharding &wanted,
                const Windows &windows);

  /// Replaces the placeholders under `root`.
  void finish(Operation *root);

private:
  struct Request {
    Sharding held, wanted;
    Windows windows;
    double cost;
  };
  /// Placeholders that one exchange serves, in order.
  struct Group {
    Request hull;
    SmallVector<UnrealizedConversionCastOp, 1> members;
  };

  const Request *getRequest(Operation *op) const;
  bool tryJoin(Group &group, UnrealizedConversionCastOp op) const;
  void build(const Group &group) const;

  MeshAttr mesh;
  SmallVector<Request, 0> requests;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_EXPANSION_WINDOWBUILDER_H
