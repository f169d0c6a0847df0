//===- ShardedArray.h - An array on a mesh --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_SHARDEDARRAY_H
#define DTENSOR_RUNTIME_SHARDEDARRAY_H

#include "dtensor/Runtime/TensorSpec.h"
#include "dtensor/Runtime/World.h"

namespace dtensor_runtime {

/// One block for each device of a mesh. A process holds those of its own
/// devices only.
class ShardedArray {
public:
  /// Leaves the blocks uninitialized.
  ShardedArray(World &world, std::shared_ptr<const TensorSpec> spec);

  /// Cut up a row-major array. Padding gets all bits set, which for floats is
  /// NaN, so that a program that reads it shows. Of `data`, only what this
  /// process holds is touched; a stream is read a piece at a time.
  ShardedArray(World &world, std::shared_ptr<const TensorSpec> spec,
               const std::byte *data);
  ShardedArray(World &world, std::shared_ptr<const TensorSpec> spec,
               const ArrayStream &stream);

  /// Takes the blocks of `donor`, which is left deleted.
  ShardedArray(std::shared_ptr<const TensorSpec> spec, ShardedArray &donor)
      : world(donor.world), spec(std::move(spec)),
        blocks(std::exchange(donor.blocks, {})) {}

  const TensorSpec &getSpec() const { return *spec; }

  /// Whether the array can stand for one of `other` in `otherWorld`.
  bool fits(const World &otherWorld, const TensorSpec &other) const;

  /// Whether the array has been donated.
  bool isDeleted() const { return blocks.empty(); }

  /// In the memory of the world's device. Throws if the array is deleted, or if
  /// another process holds the block.
  std::byte *getBlock(size_t shard) const;
  void readBlock(size_t shard, std::byte *data) const;

  ShardedArray copy() const;

  // All processes must call the following together, unless each of them holds
  // the whole array.

  /// Writes the whole array to `data`, in row-major order. A process that does
  /// not want it passes null.
  void gather(std::byte *data) const;
  HostArray gather() const;

  /// Describes two devices that should hold equal bits and do not, if any.
  std::string findDrift() const;

private:
  friend class Executable;

  /// `getPiece(offset, size)` gives some of the array's bytes, in order.
  void fill(size_t pieceBytes,
            const std::function<const std::byte *(size_t, size_t)> &getPiece);
  /// The block in host memory, on every process, from any one of `copies`.
  const std::byte *fetch(const std::vector<size_t> &copies,
                         Buffer &scratch) const;

  World *world;
  std::shared_ptr<const TensorSpec> spec;
  std::vector<Buffer> blocks;
  /// Tells arrays apart, in the same way in every process.
  uint64_t origin = 0;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_SHARDEDARRAY_H
