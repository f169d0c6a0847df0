//===- Staging.h - Buffers that NCCL can use ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_LMHLOTONCCL_STAGING_H
#define DTENSOR_LIB_CONVERSION_LMHLOTONCCL_STAGING_H

#include "dtensor/Utils/Codecs.h"

namespace mlir::dtensor {

/// `count` blocks side by side along `dim` of a buffer.
struct Blocks {
  uint64_t dim = 0;
  int64_t count = 1;
};

/// Passes between an integer with a sign and its signless form.
Value createSignCast(OpBuilder &builder, Location loc, Value scalar, Type type);

/// Gives the NCCL calls of one op buffers in which each block is one contiguous
/// run. Where the user's buffer is not like that, data passes through a
/// temporary.
class Staging {
public:
  /// `outputs` are all the buffers that the op writes.
  Staging(OpBuilder &builder, Location loc, ValueRange outputs);

  /// Applies to the buffers staged from now on.
  void setCodec(Codec given) { codec = std::move(given); }

  /// A buffer to send the contents of `buffer` from. It overlaps no output, but
  /// may be `inPlace` itself.
  Value stageInput(Value buffer, Blocks blocks = {}, Value inPlace = {});

  /// A buffer to receive into; `finish` brings its contents to `buffer`.
  Value stageOutput(Value buffer, Blocks blocks = {});

  /// A temporary for `count` buffers of the shape of `block`.
  Value createStack(MemRefType block, int64_t count);

  /// Waits for the calls, and unpacks what they received.
  void finish();

private:
  struct Pending {
    Value stack, buffer;
    Blocks blocks;
  };
  bool canUse(Value buffer, Blocks blocks) const;
  Value createStackFor(Value buffer, Blocks blocks);

  OpBuilder &builder;
  Location loc;
  /// How many outputs lie in each buffer.
  DenseMap<Value, int64_t> outputRoots;
  Codec codec;
  /// The buffers that the calls use.
  SetVector<Value> inFlight;
  SmallVector<Pending> pending;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CONVERSION_LMHLOTONCCL_STAGING_H
