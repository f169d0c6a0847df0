//===- TensorSpec.h - How an array lies on devices ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_TENSORSPEC_H
#define DTENSOR_RUNTIME_TENSORSPEC_H

#include "dtensor/Runtime/HostArray.h"
#include "dtensor/Runtime/Reduce.h"

namespace dtensor_runtime {

/// How an argument or a result lies on the devices of its mesh.
struct TensorSpec {
  struct Shard {
    /// Where the block starts in the whole array.
    Shape offset;
    /// Which of the parts of a partial value the block belongs to.
    int64_t part = 0;

    bool operator==(const Shard &other) const {
      return offset == other.offset && part == other.part;
    }
  };

  /// Whether the two cut one type into the same blocks, on whatever devices.
  bool isCompatible(const TensorSpec &other) const {
    return type == other.type && shape == other.shape &&
           blockShape == other.blockShape && shards == other.shards &&
           identity == other.identity;
  }
  size_t getBlockBytes() const { return getNumBytes(type, blockShape); }

  ElementType type;
  Shape shape;
  Shape blockShape;
  /// The block and the device at each position of the mesh.
  std::vector<Shard> shards;
  std::vector<int64_t> devices;

  /// How the parts of a partial value combine, and the bytes of that
  /// reduction's identity.
  ReduceOp reduction = ReduceOp::Sum;
  bool reducesUnsigned = false;
  std::vector<std::byte> identity;

  /// The layout, as text for people.
  std::string layout;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_TENSORSPEC_H
