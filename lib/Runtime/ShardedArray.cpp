//===- ShardedArray.cpp - An array on a mesh ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ShardedArray.h"
#include "Runs.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <cstring>
#include <map>

using namespace dtensor_runtime;

static constexpr size_t kStreamPieceBytes = 1 << 20;

ShardedArray::ShardedArray(World &world, std::shared_ptr<const TensorSpec> spec)
    : world(&world), spec(std::move(spec)) {
  for (int64_t device : this->spec->devices)
    blocks.push_back(world.holds(device)
                         ? world.allocate(this->spec->getBlockBytes())
                         : Buffer());
}

ShardedArray::ShardedArray(World &world, std::shared_ptr<const TensorSpec> spec,
                           const std::byte *data)
    : ShardedArray(world, std::move(spec)) {
  fill(SIZE_MAX, [&](size_t offset, size_t) { return data + offset; });
}

ShardedArray::ShardedArray(World &world, std::shared_ptr<const TensorSpec> spec,
                           const ArrayStream &stream)
    : ShardedArray(world, std::move(spec)) {
  Buffer piece(kStreamPieceBytes);
  fill(kStreamPieceBytes, [&](size_t, size_t size) {
    stream.read(piece.data(), size);
    return piece.data();
  });
}

/// Writes what a block holds besides the elements of the array.
static void fillRest(const TensorSpec &spec, const TensorSpec::Shard &shard,
                     std::byte *block) {
  size_t bytes = spec.getBlockBytes();
  if (shard.part != 0) {
    for (size_t at = 0; at < bytes; at += spec.identity.size())
      std::copy(spec.identity.begin(), spec.identity.end(), block + at);
    return;
  }
  for (size_t dim = 0; dim < shard.offset.size(); ++dim)
    if (shard.offset[dim] + spec.blockShape[dim] > spec.shape[dim])
      return void(
          std::memset(block, spec.type == ElementType::Bool ? 1 : 0xff, bytes));
}

/// Copies what remains of `runs` within `piece`, which is `begin` to `end` of
/// the array.
static void copyRuns(Runs &runs, std::byte *block, const std::byte *piece,
                     size_t begin, size_t end) {
  for (; !runs.isDone() && runs.inArray < end; runs.advance()) {
    size_t from = std::max(runs.inArray, begin);
    size_t to = std::min(runs.inArray + runs.size, end);
    std::memcpy(block + runs.inBlock + (from - runs.inArray),
                piece + (from - begin), to - from);
    if (to < runs.inArray + runs.size)
      return;
  }
}

void ShardedArray::fill(
    size_t pieceBytes,
    const std::function<const std::byte *(size_t, size_t)> &getPiece) {
  origin = world->numberPlacement();
  Device &device = world->getDevice();
  std::map<size_t, Buffer> staged;
  std::vector<std::pair<Runs, std::byte *>> targets;
  for (size_t shard = 0; shard < blocks.size(); ++shard) {
    std::byte *block = blocks[shard].data();
    if (!block)
      continue;
    if (!device.isHost())
      block = (staged[shard] = Buffer(spec->getBlockBytes())).data();
    fillRest(*spec, spec->shards[shard], block);
    if (spec->shards[shard].part == 0)
      targets.emplace_back(Runs(*spec, spec->shards[shard].offset), block);
  }

  size_t total = getNumBytes(spec->type, spec->shape);
  for (size_t begin = 0, end = 0; begin < total; begin = end) {
    end = begin + std::min(pieceBytes, total - begin);
    const std::byte *piece = getPiece(begin, end - begin);
    for (auto &[runs, block] : targets)
      copyRuns(runs, block, piece, begin, end);
  }
  for (const auto &[shard, buffer] : staged)
    device.copy(blocks[shard].data(), buffer.data(), spec->getBlockBytes());
}

bool ShardedArray::fits(const World &otherWorld,
                        const TensorSpec &other) const {
  return world == &otherWorld && spec->isCompatible(other) &&
         (!world->isDistributed() || spec->devices == other.devices);
}

static void verifyAlive(const ShardedArray &array) {
  if (array.isDeleted())
    throw Error("this array was donated, and can no longer be used");
}

std::byte *ShardedArray::getBlock(size_t shard) const {
  verifyAlive(*this);
  if (shard >= blocks.size())
    throw Error("there is no shard " + std::to_string(shard));
  if (!blocks[shard].data())
    throw Error(world->getLabel() + "shard " + std::to_string(shard) +
                " is held by rank " + std::to_string(spec->devices[shard]));
  return blocks[shard].data();
}

void ShardedArray::readBlock(size_t shard, std::byte *data) const {
  world->getDevice().copy(data, getBlock(shard), spec->getBlockBytes());
}

ShardedArray ShardedArray::copy() const {
  verifyAlive(*this);
  ShardedArray result(*world, spec);
  result.origin = origin;
  for (size_t shard = 0; shard < blocks.size(); ++shard)
    if (blocks[shard].data())
      readBlock(shard, result.getBlock(shard));
  return result;
}

/// The shards that hold each block of each part, part 0 first.
static auto findCopies(const TensorSpec &spec) {
  std::map<std::pair<int64_t, Shape>, std::vector<size_t>> copies;
  for (size_t shard = 0; shard < spec.shards.size(); ++shard)
    copies[{spec.shards[shard].part, spec.shards[shard].offset}].push_back(
        shard);
  return copies;
}

static bool isHeldByAll(const std::vector<size_t> &copies, const World &world) {
  return static_cast<int64_t>(copies.size()) >= world.getNumProcesses();
}

const std::byte *ShardedArray::fetch(const std::vector<size_t> &copies,
                                     Buffer &scratch) const {
  verifyAlive(*this);
  auto own = std::find_if(copies.begin(), copies.end(),
                          [&](size_t shard) { return blocks[shard].data(); });
  bool allHoldIt = isHeldByAll(copies, *world);
  if (allHoldIt && world->getDevice().isHost())
    return getBlock(*own);

  if (!scratch.data())
    scratch = Buffer(spec->getBlockBytes());
  if (own != copies.end())
    readBlock(*own, scratch.data());
  if (!allHoldIt)
    world->broadcast(scratch.data(), spec->getBlockBytes(),
                     spec->devices[copies.front()]);
  return scratch.data();
}

/// The type that the parts of a partial value are reduced in.
static ElementType getReductionType(const TensorSpec &spec) {
  if (spec.type == ElementType::Bool || spec.type >= ElementType::Float16)
    return spec.type;
  auto first = spec.reducesUnsigned ? ElementType::Uint8 : ElementType::Int8;
  return static_cast<ElementType>(static_cast<int>(first) +
                                  __builtin_ctzl(getSize(spec.type)));
}

void ShardedArray::gather(std::byte *data) const {
  verifyAlive(*this);
  auto holders = findCopies(*spec);
  if (!isHeldByAll(holders.begin()->second, *world))
    world->agreeOnCall(extendToken(origin, spec->getBlockBytes() + 1));
  Buffer scratch;
  for (const auto &[key, copies] : holders) {
    const auto &[part, offset] = key;
    const std::byte *block = fetch(copies, scratch);
    for (Runs runs(*spec, offset); data && !runs.isDone(); runs.advance()) {
      std::byte *target = data + runs.inArray;
      if (part == 0)
        std::memcpy(target, block + runs.inBlock, runs.size);
      else
        reduce(getReductionType(*spec), spec->reduction,
               runs.size / getSize(spec->type), {target, block + runs.inBlock},
               {target});
    }
  }
}

HostArray ShardedArray::gather() const {
  HostArray array(spec->type, spec->shape);
  gather(array.buffer.data());
  return array;
}

std::string ShardedArray::findDrift() const {
  Buffer first, second;
  for (const auto &[key, copies] : findCopies(*spec)) {
    const std::byte *original = fetch({copies.front()}, first);
    for (size_t index = 1; index < copies.size(); ++index) {
      const std::byte *other = fetch({copies[index]}, second);
      for (Runs runs(*spec, key.second); !runs.isDone(); runs.advance())
        if (std::memcmp(original + runs.inBlock, other + runs.inBlock,
                        runs.size) != 0)
          return "differs between the devices at positions " +
                 std::to_string(copies.front()) + " and " +
                 std::to_string(copies[index]) + ", which should hold copies";
    }
  }
  return "";
}
