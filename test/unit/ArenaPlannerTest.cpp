//===- ArenaPlannerTest.cpp - Tests of the arena planner ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/ArenaPlanner.h"

#include <gtest/gtest.h>

#include <random>

using namespace mlir::dtensor;

TEST(ArenaPlanner, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain;
  for (int64_t time = 0; time < 100; ++time)
    chain.push_back({time, time + 2, 1000});
  EXPECT_EQ(planArena(chain).size, 2 * 1024);
}

TEST(ArenaPlanner, FreedNeighboursMakeOneGap) {
  EXPECT_EQ(planArena({{0, 1, 64}, {0, 2, 64}, {0, 3, 64}, {2, 3, 128}}).size,
            192);
}

TEST(ArenaPlanner, LiveBuffersNeverOverlap) {
  std::mt19937 engine(1);
  auto draw = [&](int64_t bound) {
    return static_cast<int64_t>(engine() % bound);
  };
  std::vector<Lifetime> buffers(500);
  for (Lifetime &buffer : buffers) {
    int64_t begin = draw(200);
    buffer = {begin, begin + 1 + draw(30), 1 + draw(5000)};
  }
  ArenaPlan plan = planArena(buffers);
  for (size_t i = 0; i < buffers.size(); ++i) {
    ASSERT_EQ(plan.offsets[i] % ArenaPlan::kAlignment, 0);
    ASSERT_LE(plan.offsets[i] + buffers[i].bytes, plan.size);
    for (size_t j = 0; j < i; ++j)
      ASSERT_TRUE(buffers[i].end <= buffers[j].begin ||
                  buffers[j].end <= buffers[i].begin ||
                  plan.offsets[i] + buffers[i].bytes <= plan.offsets[j] ||
                  plan.offsets[j] + buffers[j].bytes <= plan.offsets[i]);
  }
}
