//===- Channels.h - Pairs sends with receives -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_CHANNELS_H
#define DTENSOR_DIALECT_DTENSOR_CHANNELS_H

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::dtensor {

/// The two ends of a transfer.
struct Channel {
  TransferOpInterface send, recv;
};

/// The transfers of a module by their keys, in the order of their first ends.
using Channels = llvm::MapVector<StringAttr, Channel>;

/// Fails unless each key has one send and one receive, which agree in type.
FailureOr<Channels> findChannels(ModuleOp module);

/// The layouts of a value on either side of a transfer.
struct Route {
  LayoutAttr from, to;
};

using Routes = DenseMap<StringAttr, Route>;

/// The routes of the `dtensor.send` ops of a module that has one function a
/// mesh. Fails unless the two ends of every transfer agree on the meshes.
FailureOr<Routes> findRoutes(const Channels &channels);

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_CHANNELS_H
