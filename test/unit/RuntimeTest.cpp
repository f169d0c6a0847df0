//===- RuntimeTest.cpp - Tests of the runtime, with no compiler -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ABI.h"
#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/Executable.h"

#include <gtest/gtest.h>

using namespace dtensor_runtime;

static constexpr int64_t kFloat32 = 7, kSum = 0, kMax = 2;

/// Runs `entry` on four ranks that each hold one float of `input`, with the one
/// communicator `[[2, 0], [1, 3]]`. Gives the result, or the error.
static std::string run(void (*entry)(std::byte **),
                       std::vector<float> input = {1, 2, 3, 4}) {
  auto spec = std::make_shared<TensorSpec>();
  spec->type = ElementType::Float32;
  spec->shape = {4};
  spec->blockShape = {1};
  spec->shards = {{{0}}, {{1}}, {{2}}, {{3}}};
  spec->devices = {0, 1, 2, 3};

  Image image;
  image.arguments = {{spec}};
  image.results = {{spec, std::nullopt}};
  image.devices = {0, 1, 2, 3};
  image.stages = {{entry, image.devices, {0}, {0}}};
  image.init = [](std::byte **) {
    static constexpr int64_t groups[] = {2, 0, 1, 3};
    dtensorCommSplit(groups, 2, 2);
  };
  ShardedArray argument(World::get(), spec,
                        reinterpret_cast<const std::byte *>(input.data()));
  try {
    return format(Executable(image).run({&argument}).front().gather());
  } catch (const Error &error) {
    return error.what();
  }
}

TEST(Runtime, ReducesWithinGroups) {
  EXPECT_EQ(run([](std::byte **b) {
              dtensorAllReduce(b[0], b[1], 1, kFloat32, kSum, 0);
            }),
            "[4, 6, 4, 6]");
}

TEST(Runtime, MaxPassesNaNOn) {
  EXPECT_EQ(run(
                [](std::byte **b) {
                  dtensorAllReduce(b[0], b[1], 1, kFloat32, kMax, 0);
                },
                {NAN, 2, 3, 4}),
            "[nan, 4, nan, 4]");
}

TEST(Runtime, BroadcastsFromTheFirstOfARow) {
  EXPECT_EQ(
      run([](std::byte **b) { dtensorBroadcast(b[0], b[1], 1, kFloat32, 0); }),
      "[3, 2, 3, 2]");
}

TEST(Runtime, AGroupSendsAndReceivesAtOnce) {
  auto rotate = [](std::byte **b) {
    dtensorGroupStart();
    dtensorSend(b[0], 1, kFloat32, (dtensorRank() + 1) % 4);
    dtensorRecv(b[1], 1, kFloat32, (dtensorRank() + 3) % 4);
    dtensorGroupEnd();
  };
  EXPECT_EQ(run(rotate), "[4, 1, 2, 3]");
}

TEST(Runtime, ACycleOfSendsIsAnErrorAndNoHang) {
  auto rotate = [](std::byte **b) {
    dtensorSend(b[0], 1, kFloat32, (dtensorRank() + 1) % 4);
    dtensorRecv(b[1], 1, kFloat32, (dtensorRank() + 3) % 4);
  };
  EXPECT_EQ(run(rotate).rfind("deadlock: rank", 0), 0U);
}

TEST(Runtime, AMemberThatNeverComesIsAnError) {
  auto skip = [](std::byte **b) {
    if (dtensorRank() != 2)
      dtensorAllReduce(b[0], b[1], 1, kFloat32, kSum, 0);
  };
  EXPECT_EQ(run(skip), "deadlock: rank 0 waits in all_reduce for a rank that "
                       "will never get there");
}

TEST(Runtime, MembersMustMakeTheSameCall) {
  auto differ = [](std::byte **b) {
    dtensorAllReduce(b[0], b[1], 1, kFloat32, dtensorRank() == 0 ? kMax : kSum,
                     0);
  };
  EXPECT_NE(run(differ).find("makes a different call"), std::string::npos);
}

TEST(Reduce, NarrowFloatsRoundOnce) {
  std::vector<BFloat16> terms{BFloat16(256), BFloat16(1), BFloat16(1)};
  auto *bytes = reinterpret_cast<std::byte *>(terms.data());
  reduce(ElementType::BFloat16, ReduceOp::Sum, 1, {bytes, bytes + 2, bytes + 4},
         {bytes});
  EXPECT_EQ(static_cast<float>(terms[0]), 258);
}
