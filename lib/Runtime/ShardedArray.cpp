//===- ShardedArray.cpp - Arrays that lie on devices ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ShardedArray.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <map>

namespace dtensor_runtime {

bool TensorSpec::isCompatible(const TensorSpec &other) const {
  return type == other.type && shape == other.shape &&
         blockShape == other.blockShape && shards == other.shards &&
         identity == other.identity;
}

/// Calls `action(wholeOffset, blockOffset, size)`, all in bytes, on each
/// contiguous run of the block at `offset` that is not padding.
template <typename Action>
static void forEachRun(const TensorSpec &spec, const Shape &offset,
                       Action action) {
  // Inner dims that are not split belong to one run.
  size_t rank = spec.shape.size(), unit = getSize(spec.type);
  for (; rank > 0 && spec.shape[rank - 1] == spec.blockShape[rank - 1] &&
         offset[rank - 1] == 0;
       --rank)
    unit *= spec.shape[rank - 1];
  if (rank == 0)
    return action(0, 0, unit);

  auto walk = [&](auto &self, size_t dim, size_t whole, size_t block) -> void {
    int64_t size =
        std::min(spec.blockShape[dim], spec.shape[dim] - offset[dim]);
    whole = whole * spec.shape[dim] + offset[dim];
    block *= spec.blockShape[dim];
    if (dim + 1 < rank) {
      for (int64_t i = 0; i < size; ++i)
        self(self, dim + 1, whole + i, block + i);
    } else if (size > 0) {
      action(whole * unit, block * unit, size * unit);
    }
  };
  walk(walk, 0, 0, 0);
}

static bool hasPadding(const TensorSpec &spec, const Shape &offset) {
  for (size_t dim = 0; dim < offset.size(); ++dim)
    if (offset[dim] + spec.blockShape[dim] > spec.shape[dim])
      return true;
  return false;
}

ShardedArray::ShardedArray(std::shared_ptr<const TensorSpec> spec)
    : spec(std::move(spec)) {
  for (size_t shard = 0; shard < this->spec->shards.size(); ++shard)
    blocks.emplace_back(this->spec->getBlockBytes());
}

ShardedArray::ShardedArray(std::shared_ptr<const TensorSpec> owner,
                           const std::byte *data)
    : ShardedArray(std::move(owner)) {
  size_t bytes = spec->getBlockBytes();
  for (size_t shard = 0; shard < blocks.size() && bytes != 0; ++shard) {
    std::byte *block = blocks[shard].data();
    const auto &[offset, part] = spec->shards[shard];
    if (part != 0) {
      for (size_t at = 0; at < bytes; at += spec->identity.size())
        std::copy(spec->identity.begin(), spec->identity.end(), block + at);
      continue;
    }
    if (hasPadding(*spec, offset))
      std::memset(block, spec->type == ElementType::Bool ? 1 : 0xff, bytes);
    forEachRun(*spec, offset, [&](size_t from, size_t to, size_t size) {
      std::memcpy(block + to, data + from, size);
    });
  }
}

std::byte *ShardedArray::getBlock(size_t shard) const {
  if (isDeleted())
    throw Error("this array was donated, and can no longer be used");
  if (shard >= blocks.size())
    throw Error("there is no shard " + std::to_string(shard));
  return blocks[shard].data();
}

ShardedArray ShardedArray::copy() const {
  ShardedArray result(spec);
  for (size_t shard = 0; shard < spec->shards.size(); ++shard)
    std::memcpy(result.getBlock(shard), getBlock(shard), spec->getBlockBytes());
  return result;
}

/// The type that the parts of a partial value are reduced in.
static ElementType getReductionType(const TensorSpec &spec) {
  if (spec.type == ElementType::Bool || spec.type >= ElementType::Float16)
    return spec.type;
  auto first = spec.reducesUnsigned ? ElementType::Uint8 : ElementType::Int8;
  return static_cast<ElementType>(static_cast<int>(first) +
                                  __builtin_ctzl(getSize(spec.type)));
}

/// For each shard, the first one that holds the same block of the same part.
static std::vector<size_t> findOriginals(const TensorSpec &spec) {
  std::map<std::pair<int64_t, Shape>, size_t> first;
  std::vector<size_t> originals;
  for (const auto &[offset, part] : spec.shards)
    originals.push_back(
        first.try_emplace({part, offset}, originals.size()).first->second);
  return originals;
}

void ShardedArray::gather(std::byte *data) const {
  // A device of part 0 comes before those of the other parts of its block.
  std::vector<size_t> originals = findOriginals(*spec);
  for (size_t shard = 0; shard < originals.size(); ++shard) {
    const std::byte *block = getBlock(shard);
    if (originals[shard] != shard || spec->getBlockBytes() == 0)
      continue;
    forEachRun(*spec, spec->shards[shard].offset,
               [&](size_t to, size_t from, size_t size) {
                 if (spec->shards[shard].part == 0)
                   std::memcpy(data + to, block + from, size);
                 else
                   reduce(getReductionType(*spec), spec->reduction,
                          size / getSize(spec->type), {data + to, block + from},
                          {data + to});
               });
  }
}

HostArray ShardedArray::gather() const {
  HostArray array(spec->type, spec->shape);
  gather(array.buffer.data());
  return array;
}

std::string ShardedArray::findDrift() const {
  std::vector<size_t> originals = findOriginals(*spec);
  for (size_t shard = 0; shard < originals.size(); ++shard) {
    const std::byte *own = getBlock(shard),
                    *original = getBlock(originals[shard]);
    bool differs = false;
    forEachRun(*spec, spec->shards[shard].offset,
               [&](size_t, size_t at, size_t size) {
                 differs |= std::memcmp(own + at, original + at, size) != 0;
               });
    if (differs)
      return "differs between the devices at positions " +
             std::to_string(originals[shard]) + " and " +
             std::to_string(shard) + ", which should hold copies";
  }
  return "";
}

} // namespace dtensor_runtime
