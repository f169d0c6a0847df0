//===- ShardedArray.h - Arrays that lie on devices ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_SHARDEDARRAY_H
#define DTENSOR_RUNTIME_SHARDEDARRAY_H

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

  /// Whether an array of either spec can stand for one of the other.
  bool isCompatible(const TensorSpec &other) const;

  size_t getBlockBytes() const { return getNumBytes(type, blockShape); }

  ElementType type;
  Shape shape;
  Shape blockShape;
  /// One for each position of the mesh.
  std::vector<Shard> shards;
  /// How the parts of a partial value combine, and the bytes of that
  /// reduction's identity.
  ReduceOp reduction = ReduceOp::Sum;
  bool reducesUnsigned = false;
  std::vector<std::byte> identity;
  /// The layout, as text for people.
  std::string layout;
};

/// One block for each device of a mesh.
class ShardedArray {
public:
  /// Leaves the blocks uninitialized.
  explicit ShardedArray(std::shared_ptr<const TensorSpec> spec);

  /// Cuts up the row-major array `data`. Padding gets all bits set, which for
  /// floats is NaN, so that a program that reads it shows.
  ShardedArray(std::shared_ptr<const TensorSpec> spec, const std::byte *data);

  /// Takes the blocks of `donor`, which is left deleted.
  ShardedArray(std::shared_ptr<const TensorSpec> spec, ShardedArray &donor)
      : spec(std::move(spec)), blocks(std::exchange(donor.blocks, {})) {}

  const TensorSpec &getSpec() const { return *spec; }

  /// Whether the array has been donated.
  bool isDeleted() const { return blocks.empty(); }

  /// Throws if the array is deleted.
  std::byte *getBlock(size_t shard) const;

  ShardedArray copy() const;

  /// Writes the whole array to `data`, in row-major order.
  void gather(std::byte *data) const;
  HostArray gather() const;

  /// Describes two devices that should hold equal bits and do not, if any.
  std::string findDrift() const;

private:
  std::shared_ptr<const TensorSpec> spec;
  std::vector<Buffer> blocks;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_SHARDEDARRAY_H
