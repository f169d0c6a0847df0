//===- WindowPlanner.cpp - Halos and moved boundaries ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/WindowPlanner.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <map>

using namespace mlir::dtensor;
using llvm::ArrayRef;
using llvm::SmallVector;
using Round = WindowPlan::Round;

namespace {
/// Elements of one block that one device needs.
struct Piece {
  int64_t sender, receiver;
  /// Where they start in the sender's block.
  int64_t offset;
  int64_t size;
  /// Which block that is. In a cyclic dim, blocks count on past both ends.
  int64_t block;
};
using Pieces = SmallVector<Piece, 0>;

class DimPlanner {
public:
  DimPlanner(int64_t block, bool isSplit, const Window &window)
      : block(block), isSplit(isSplit), window(window),
        numShards(static_cast<int64_t>(window.starts.size())) {}

  SmallVector<Round, 0> plan() const;

private:
  /// The elements that matter to `shard`.
  std::pair<int64_t, int64_t> getNeeds(int64_t shard) const {
    int64_t start = window.starts[shard];
    if (window.isCyclic)
      return {start, start + window.width};
    return {std::max(start, window.begin),
            std::min(start + window.width, window.end)};
  }
  SmallVector<Pieces, 0> packTightly(Pieces pieces) const;
  Round createRound(const Pieces &pieces) const;

  int64_t block;
  bool isSplit;
  const Window &window;
  int64_t numShards;
};
} // namespace

static int64_t getWidth(const Pieces &pieces) {
  int64_t width = 0;
  for (const Piece &piece : pieces)
    width = std::max(width, piece.size);
  return width;
}

static int64_t getTotalWidth(ArrayRef<Pieces> rounds) {
  return llvm::sum_of(llvm::map_range(rounds, getWidth), int64_t());
}

/// A round for each distance, which suits shifts.
static SmallVector<Pieces, 0> packByDistance(const Pieces &pieces) {
  std::map<int64_t, Pieces> rounds;
  for (const Piece &piece : pieces)
    rounds[piece.block - piece.receiver].push_back(piece);
  return llvm::to_vector<0>(llvm::make_second_range(rounds));
}

/// Puts each piece, largest first, in the first round that has both its ends
/// free.
SmallVector<Pieces, 0> DimPlanner::packTightly(Pieces pieces) const {
  llvm::sort(pieces, [](const Piece &lhs, const Piece &rhs) {
    return std::tie(rhs.size, lhs.receiver, lhs.sender) <
           std::tie(lhs.size, rhs.receiver, rhs.sender);
  });
  SmallVector<Pieces, 0> rounds;
  SmallVector<llvm::BitVector, 0> isBusy;
  for (const Piece &piece : pieces) {
    size_t index = llvm::find_if(isBusy,
                                 [&](const llvm::BitVector &ends) {
                                   return !ends.test(2 * piece.sender) &&
                                          !ends.test(2 * piece.receiver + 1);
                                 }) -
                   isBusy.begin();
    if (index == rounds.size()) {
      rounds.emplace_back();
      isBusy.emplace_back(2 * numShards);
    }
    isBusy[index].set(2 * piece.sender).set(2 * piece.receiver + 1);
    rounds[index].push_back(piece);
  }
  return rounds;
}

Round DimPlanner::createRound(const Pieces &pieces) const {
  int64_t width = getWidth(pieces);
  auto getCut = [&](const Piece &piece) {
    return std::min(piece.offset, block - width);
  };
  auto getPlace = [&](const Piece &piece) {
    return piece.block * block + getCut(piece) - window.starts[piece.receiver];
  };

  // Devices with no part do as the first with one, which often makes the
  // offsets constants, unless their junk would land on what matters.
  Round round{width,
              {},
              SmallVector<int64_t, 0>(numShards, getCut(pieces.front())),
              {}};
  round.places.reserve(numShards);
  round.pairs.reserve(pieces.size());
  int64_t usual = getPlace(pieces.front());
  for (int64_t shard : llvm::seq(numShards)) {
    auto [begin, end] = getNeeds(shard);
    int64_t landing = window.starts[shard] + usual;
    bool isHarmless =
        std::max(begin, landing) >= std::min(end, landing + width);
    round.places.push_back(isHarmless ? usual : window.width);
  }
  for (const Piece &piece : pieces) {
    round.cuts[piece.sender] = getCut(piece);
    round.places[piece.receiver] = getPlace(piece);
    if (piece.sender != piece.receiver)
      round.pairs.emplace_back(piece.sender, piece.receiver);
  }
  llvm::sort(round.pairs);
  return round;
}

SmallVector<Round, 0> DimPlanner::plan() const {
  Pieces own, others;
  others.reserve(numShards);
  for (int64_t shard : llvm::seq(numShards)) {
    auto [begin, end] = getNeeds(shard);
    for (int64_t at = begin; at < end; at += block - llvm::mod(at, block)) {
      int64_t index = llvm::divideFloorSigned(at, block),
              offset = llvm::mod(at, block);
      (!isSplit || index == shard ? own : others)
          .push_back({isSplit ? llvm::mod(index, numShards) : shard, shard,
                      offset, std::min(end - at, block - offset), index});
    }
  }

  SmallVector<Pieces, 0> remote = packByDistance(others);
  if (remote.size() > 1)
    if (auto tight = packTightly(others);
        getTotalWidth(tight) < getTotalWidth(remote))
      remote = std::move(tight);

  SmallVector<Round, 0> rounds;
  if (!own.empty())
    rounds.push_back(createRound(own));
  for (const Pieces &pieces : remote)
    rounds.push_back(createRound(pieces));
  return rounds;
}

static int64_t getWidthSent(const WindowPlan::Step &step) {
  int64_t width = 0;
  for (const Round &round : step.rounds)
    width += round.pairs.empty() ? 0 : round.width;
  return width;
}

WindowPlan mlir::dtensor::planWindows(ArrayRef<int64_t> blockShape,
                                      const Sharding &held,
                                      ArrayRef<Window> windows) {
  WindowPlan plan;
  for (auto [dim, block, window] : llvm::enumerate(blockShape, windows)) {
    bool isSplit = !held.dims[dim].empty();
    if (block >= 0 && !window.hasSamePlace(Window::getBlocks(
                          0, getNumShards(held.dims[dim]), block)))
      plan.steps.push_back({static_cast<unsigned>(dim),
                            DimPlanner(block, isSplit, window).plan()});
  }

  // What shrinks for free goes before the exchanges, and what grows after them.
  auto getRank = [&](const WindowPlan::Step &step) {
    bool grows = windows[step.dim].width > blockShape[step.dim];
    return std::pair(getWidthSent(step) != 0 ? 1 : grows ? 2 : 0, step.dim);
  };
  llvm::sort(plan.steps, [&](const auto &lhs, const auto &rhs) {
    return getRank(lhs) < getRank(rhs);
  });

  Shape shape(blockShape);
  for (const WindowPlan::Step &step : plan.steps) {
    shape[step.dim] = getWidthSent(step);
    double elements = 1;
    for (int64_t size : shape)
      elements *= size < 0 ? 1 : static_cast<double>(size);
    plan.elementsSent += elements;
    shape[step.dim] = windows[step.dim].width;
  }
  return plan;
}
