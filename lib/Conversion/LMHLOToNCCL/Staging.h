//===- Staging.h - Buffers as NCCL needs them -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_LMHLOTONCCL_STAGING_H
#define DTENSOR_LIB_CONVERSION_LMHLOTONCCL_STAGING_H

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// `count` blocks side by side along `dim` of a buffer.
struct Blocks {
  uint64_t dim = 0;
  int64_t count = 1;
};

/// Gives NCCL buffers in which each block is one contiguous run. Where the
/// user's buffer is not like that, data passes through a temporary.
class Staging {
public:
  Staging(OpBuilder &builder, Location loc) : builder(builder), loc(loc) {}

  /// A buffer to send the contents of `buffer` from.
  Value stageInput(Value buffer, Blocks blocks = {});

  /// A buffer to receive into; `finish` brings its contents to `buffer`.
  Value stageOutput(Value buffer, Blocks blocks = {});

  /// A temporary for `count` buffers of the shape of `block`.
  Value createStack(MemRefType block, int64_t count);

  void finish();

private:
  struct Pending {
    Value stack, buffer;
    Blocks blocks;
  };

  Value createStackFor(Value buffer, Blocks blocks);

  OpBuilder &builder;
  Location loc;
  SmallVector<Pending> pending;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CONVERSION_LMHLOTONCCL_STAGING_H
