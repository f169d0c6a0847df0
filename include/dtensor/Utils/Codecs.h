//===- Codecs.h - Numbers as a reduction sends them -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_CODECS_H
#define DTENSOR_UTILS_CODECS_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// Turns signless scalars into others for the wire, and back.
struct Codec {
  using Convert = std::function<Value(ImplicitLocOpBuilder &, Value)>;

  /// Null if elements travel as they are.
  Type wireType;
  Convert encode, decode;
};

/// The codec between `elementType` and its `getWireType`. Reducing the encoded
/// values gives the encoded reduction.
Codec getCodec(Reduction reduction, Type elementType);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_CODECS_H
