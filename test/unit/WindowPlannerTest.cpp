//===- WindowPlannerTest.cpp - Tests of the window planner ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/WindowPlanner.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

using namespace mlir::dtensor;

/// For each device, the indices in the whole dim of the elements that it has.
using Holdings = std::vector<std::vector<int64_t>>;
static constexpr int64_t kJunk = -1;

static Sharding getSplit(int64_t numShards) {
  Sharding split(1);
  split.dims[0] = {{/*stride=*/1, numShards, /*meshAxis=*/0}};
  return split;
}

/// What each device has once the pieces of `round` have been cut and passed on.
static void exchange(const WindowPlan::Round &round, const Holdings &blocks,
                     Holdings &pieces) {
  pieces.clear();
  for (size_t shard = 0; shard < blocks.size(); ++shard) {
    int64_t cut = round.cuts[shard];
    ASSERT_GE(cut, 0);
    ASSERT_LE(cut + round.width, static_cast<int64_t>(blocks[shard].size()));
    pieces.emplace_back(blocks[shard].begin() + cut,
                        blocks[shard].begin() + cut + round.width);
  }
  if (round.pairs.empty())
    return;
  Holdings received(blocks.size(), std::vector<int64_t>(round.width, kJunk));
  std::set<int64_t> senders, receivers;
  for (auto [sender, receiver] : round.pairs) {
    ASSERT_NE(sender, receiver);
    ASSERT_TRUE(senders.insert(sender).second);
    ASSERT_TRUE(receivers.insert(receiver).second);
    received[receiver] = pieces[sender];
  }
  pieces = received;
}

/// Carries out the plan for a dim of `size`, and checks each element that
/// matters and the count of those sent.
static void simulate(int64_t size, bool isSplit, const Window &window) {
  auto numShards = static_cast<int64_t>(window.starts.size());
  int64_t block = isSplit ? getBlockSize(size, numShards) : size;
  Holdings held(numShards);
  for (int64_t shard = 0; shard < numShards; ++shard) {
    int64_t start = isSplit ? shard * block : 0;
    for (int64_t index = start; index < start + block; ++index)
      held[shard].push_back(index < size ? index : kJunk);
  }

  WindowPlan plan =
      planWindows(block, isSplit ? getSplit(numShards) : Sharding(1), window);
  int64_t sent = 0;
  for (const WindowPlan::Step &step : plan.steps) {
    Holdings built(numShards, std::vector<int64_t>(window.width, kJunk)),
        pieces;
    for (const WindowPlan::Round &round : step.rounds) {
      ASSERT_NO_FATAL_FAILURE(exchange(round, held, pieces));
      sent += round.pairs.empty() ? 0 : round.width;
      for (int64_t shard = 0; shard < numShards; ++shard)
        for (int64_t index = 0; index < round.width; ++index)
          if (int64_t at = round.places[shard] + index;
              at >= 0 && at < window.width)
            built[shard][at] = pieces[shard][index];
    }
    held = built;
  }

  for (int64_t shard = 0; shard < numShards; ++shard) {
    for (int64_t at = 0; at < window.width; ++at) {
      int64_t index = window.starts[shard] + at;
      if (index >= window.begin && index < window.end) {
        ASSERT_EQ(held[shard][at], index) << "on device " << shard;
      }
    }
  }
  ASSERT_EQ(plan.elementsSent, sent);
  ASSERT_TRUE(isSplit || sent == 0);
}

TEST(WindowPlanner, BuildsRandomWindows) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    auto draw = [&](int64_t least, int64_t most) {
      return least + static_cast<int64_t>(random() % (most - least + 1));
    };
    int64_t numShards = draw(2, 7), size = draw(1, 30);
    Window window{{}, draw(1, size + 2), 0, size};
    if (draw(0, 1)) {
      window.begin = draw(0, size);
      window.end = draw(window.begin, size);
    }
    // Shifts, strides and reversals have evenly spaced starts.
    bool isRegular = draw(0, 2) != 0;
    int64_t first = draw(-5, size), step = draw(-8, 8);
    for (int64_t shard = 0; shard < numShards; ++shard)
      window.starts.push_back(isRegular ? first + shard * step
                                        : draw(-5, size));
    ASSERT_NO_FATAL_FAILURE(simulate(size, draw(0, 4) != 0, window));
  }
}

TEST(WindowPlanner, SendsOnlyWhatCrossesABoundary) {
  Sharding split = getSplit(2);
  // {012}{345} becomes {0123}{45}.
  EXPECT_EQ(planWindows(3, split, Window::getBlocks(6, 2, 4)).elementsSent, 1);
  // A halo of one on each side.
  EXPECT_EQ(planWindows(3, split, Window{{-1, 2}, 5, 0, 6}).elementsSent, 1);
  // The devices swap their blocks in one round.
  EXPECT_EQ(planWindows(3, split, Window{{3, 0}, 3, 0, 6}).elementsSent, 3);
}

TEST(WindowPlanner, LeavesBlocksAsTheyAre) {
  EXPECT_TRUE(
      planWindows(3, getSplit(2), Window::getBlocks(5, 2, 3)).steps.empty());
}

TEST(WindowPlanner, SendsCornersWithTheEdgesOfTheLaterDim) {
  Sharding grid(2);
  grid.dims = {{{3, 3, 0}}, {{1, 3, 1}}};
  Window halo{{-1, 3, 7}, 6, 0, 12};
  EXPECT_EQ(planWindows({4, 4}, grid, {halo, halo}).elementsSent,
            2 * 4 + 2 * 6);
}

TEST(WindowPlanner, ShrinksBeforeItSendsAndGrowsAfter) {
  Sharding split(3);
  split.dims[1] = getSplit(2).dims[0];
  Window grown{{-2}, 12, 0, 8}, shifted{{1, 5}, 4, 0, 8}, shrunk{{3}, 2, 0, 8};
  EXPECT_EQ(
      planWindows({8, 4, 8}, split, {grown, shifted, shrunk}).elementsSent,
      8 * 1 * 2);
}
