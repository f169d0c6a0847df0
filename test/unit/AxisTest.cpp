//===- AxisTest.cpp - Tests of axes as plain data -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Support/Sharding.h"

#include <gtest/gtest.h>

using namespace mlir::dtensor;

// The mesh x = 2, y = 6.
static constexpr Axis kX{6, 2, 0}, kY{1, 6, 1};

TEST(Axis, ConsecutivePartsOfOneAxisJoin) {
  AxisList list;
  appendAxes(list, {kX, kY.getMajor(2), Axis{1, 1, 1}, kY.getMinor(2)});
  EXPECT_EQ(list, (AxisList{kX, kY}));
}

TEST(Axis, PartsOfDifferentFactoringsDepend) {
  EXPECT_TRUE(isIndependent(kY.getMajor(2), {kX, kY.getMinor(2)}));
  EXPECT_FALSE(isIndependent(kY.getMajor(2), kY));
  EXPECT_FALSE(isIndependent(kY.getMajor(2), kY.getMinor(3)));
}

TEST(Axis, APrefixMayEndInsideAnAxis) {
  EXPECT_EQ(stripPrefix({kX, kY}, {kX, kY.getMajor(3)}),
            AxisList{kY.getMinor(3)});
  EXPECT_EQ(stripPrefix({kX, kY}, kY), std::nullopt);
  EXPECT_EQ(stripPrefix(kY, kY.getMinor(2)), std::nullopt);
}

TEST(Axis, SubtractionTreatsListsAsSets) {
  EXPECT_EQ(subtractAxes({kY, kX}, kY.getMajor(2)),
            (AxisList{kX, kY.getMinor(2)}));
  EXPECT_EQ(subtractAxes(kY.getMajor(2), kY), std::nullopt);
}

TEST(Axis, GroupsListMembersByCoordinate) {
  EXPECT_EQ(getGroups({kY.getMinor(3), kX}, 12),
            (GroupTable{{0, 6, 1, 7}, {2, 8, 3, 9}, {4, 10, 5, 11}}));
}

TEST(Sharding, BlocksRoundUpAndDynamicDimsStay) {
  Sharding sharding(3);
  sharding.dims[0] = {kX, kY};
  EXPECT_EQ(sharding.getLocalShape({13, -1, 0}), (Shape{2, -1, 0}));
}
