//===- RelayoutPlannerTest.cpp - Tests of the relayout planner ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/RelayoutPlanner.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

using namespace mlir::dtensor;
using Kind = RelayoutStep::Kind;

// The mesh x = 4, y = 2.
static constexpr Axis kX{2, 4, 0}, kY{1, 2, 1};

static Sharding make(std::initializer_list<AxisList> dims,
                     AxisList partial = {}) {
  Sharding sharding;
  sharding.dims = dims;
  sharding.partial = std::move(partial);
  return sharding;
}

static std::vector<Kind> getKinds(const RelayoutPlan &plan) {
  std::vector<Kind> kinds;
  for (const RelayoutStep &step : plan.steps)
    kinds.push_back(step.kind);
  return kinds;
}

/// Every way to put some of `axes` on three dims.
static std::vector<Sharding> getAllShardings(AxisList axes) {
  std::vector<Sharding> all{Sharding(3)};
  for (size_t i = 0; i < all.size(); ++i) {
    for (Axis axis : axes) {
      for (size_t dim = 0; dim < 3 && all[i].isFree(axis); ++dim) {
        Sharding next = all[i];
        appendAxes(next.dims[dim], axis);
        if (!llvm::is_contained(all, next))
          all.push_back(next);
      }
    }
  }
  return all;
}

TEST(RelayoutPlanner, MovesTwoAxesWithoutAFullCopy) {
  RelayoutPlanner planner;
  const RelayoutPlan &plan =
      planner.plan({8, 8, 8}, make({{kY}, {}, {kX}}), make({{}, {kX, kY}, {}}));
  EXPECT_EQ(getKinds(plan), (std::vector{Kind::AllToAll, Kind::AllToAll}));
  EXPECT_EQ(plan.elementsSent, 80);
}

TEST(RelayoutPlanner, SlicesBeforeItReduces) {
  RelayoutPlanner planner;
  const RelayoutPlan &plan =
      planner.plan({8, 8}, make({{}, {}}, {kX}), make({{kY}, {kX}}));
  EXPECT_EQ(getKinds(plan), (std::vector{Kind::Slice, Kind::ReduceScatter}));
  EXPECT_EQ(plan.elementsSent, 24);
}

TEST(RelayoutPlanner, ReducesSeveralAxesInOneStep) {
  RelayoutPlanner planner;
  EXPECT_EQ(getKinds(planner.plan({16}, make({{}}, {kX, kY}), make({{}}))),
            std::vector{Kind::Reduce});
}

TEST(RelayoutPlanner, SwapsTheOrderOfAxesByAPermute) {
  RelayoutPlanner planner;
  EXPECT_EQ(getKinds(planner.plan({16}, make({{kX, kY}}), make({{kY, kX}}))),
            std::vector{Kind::Permute});
}

TEST(RelayoutPlanner, SlicingCostsOnlyWhereBlocksDoNotNest) {
  Axis x{2, 2, 0};
  RelayoutPlanner planner;
  EXPECT_EQ(planner.plan({7}, make({{x}}), make({{x, kY}})).elementsSent, 0);
  EXPECT_EQ(planner.plan({6}, make({{x}}), make({{x, kY}})).elementsSent, 1);
}

TEST(RelayoutPlanner, NoStepHoldsMoreThanTheLargerEnd) {
  RelayoutPlanner planner;
  std::vector<Sharding> all =
      getAllShardings({{4, 2, 0}, {2, 2, 1}, {1, 2, 2}});
  ASSERT_EQ(all.size(), 106U);
  auto getShards = [](const Sharding &sharding) {
    return getNumShards(sharding.getSplitAxes());
  };
  for (const Sharding &from : all) {
    for (const Sharding &to : all) {
      const RelayoutPlan &plan = planner.plan({8, 8, 8}, from, to);
      ASSERT_EQ(plan.steps.empty() ? from : plan.steps.back().result, to);
      for (const RelayoutStep &step : plan.steps)
        ASSERT_GE(getShards(step.result),
                  std::min(getShards(from), getShards(to)));
    }
  }
}

TEST(RelayoutPlanner, ANormalFormCostsWhatItsOwnSearchWould) {
  // A dynamic dim changes no cost, but a relayout with one has no normal form.
  auto extend = [](Sharding sharding) {
    sharding.dims.emplace_back();
    return sharding;
  };
  std::vector<Sharding> all =
      getAllShardings({{6, 2, 0}, {2, 3, 1}, {1, 2, 2}});
  RelayoutPlanner planner;
  for (const Sharding &from : all) {
    for (const Sharding &to : all) {
      const RelayoutPlan &plan = planner.plan({12, 24, 36}, from, to);
      ASSERT_DOUBLE_EQ(plan.elementsSent,
                       planner.plan({12, 24, 36, -1}, extend(from), extend(to))
                           .elementsSent);
      double sent = 0;
      const Sharding *current = &from;
      for (const RelayoutStep &step : plan.steps)
        sent += getStepCost(step.kind, {12, 24, 36},
                            *std::exchange(current, &step.result), step.result);
      ASSERT_EQ(*current, to);
      ASSERT_DOUBLE_EQ(sent, plan.elementsSent);
    }
  }
}
