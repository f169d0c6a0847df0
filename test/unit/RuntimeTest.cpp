//===- RuntimeTest.cpp - Tests of the runtime, with no compiler -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/ABI.h"
#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/Executable.h"

#include <gtest/gtest.h>
#include <numeric>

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

/// Makes collectives of sizes on both sides of what goes by mail, with no pause
/// between them, and throws unless each gives the right elements.
template <int64_t NumRanks>
static void mixCollectives(std::byte **) {
  std::minstd_rand engine;
  int64_t rank = dtensorRank();
  for (int64_t round = 0; round < 300; ++round) {
    auto count = static_cast<int64_t>(engine() % (round % 3 == 0 ? 1000 : 140));
    auto valueOf = [&](int64_t owner, int64_t index) {
      return static_cast<float>(owner * 1000 + index + round);
    };
    auto sumOf = [&](int64_t index) {
      return NumRanks * (valueOf(0, index) + valueOf(NumRanks - 1, index)) / 2;
    };
    std::vector<float> sent(count * NumRanks), got(sent.size());
    for (size_t index = 0; index < sent.size(); ++index)
      sent[index] = valueOf(rank, static_cast<int64_t>(index));
    auto expect = [&](int64_t size, auto wanted) {
      for (int64_t index = 0; index < size; ++index)
        if (got[index] != wanted(index))
          throw Error("wrong value in round " + std::to_string(round));
    };

    dtensorAllGather(sent.data(), got.data(), count, kFloat32, 0);
    expect(count * NumRanks,
           [&](int64_t i) { return valueOf(i / count, i % count); });
    dtensorAllToAll(sent.data(), got.data(), count, kFloat32, 0);
    expect(count * NumRanks, [&](int64_t i) {
      return valueOf(i / count, rank * count + i % count);
    });
    dtensorReduceScatter(sent.data(), got.data(), count, kFloat32, kSum, 0);
    expect(count, [&](int64_t i) { return sumOf(rank * count + i); });
    got = sent;
    dtensorAllReduce(got.data(), got.data(), count, kFloat32, kSum, 0);
    expect(count, sumOf);
  }
}

static Image getBareImage(Image::Function entry, int64_t numRanks) {
  Image image;
  image.devices.resize(numRanks);
  std::iota(image.devices.begin(), image.devices.end(), 0);
  image.stages = {{entry, image.devices, {}, {}}};
  image.init = [](std::byte **) { dtensorCommSplit(nullptr, 0, 0); };
  return image;
}

TEST(Runtime, CollectivesFollowEachOtherClosely) {
  // Two ranks poll, if there are two cores, and many sleep.
  Executable few(getBareImage(mixCollectives<2>, 2));
  EXPECT_NO_THROW(few.run({}));
  EXPECT_NO_THROW(few.run({}));
  EXPECT_NO_THROW(Executable(getBareImage(mixCollectives<5>, 5)).run({}));
}

TEST(Runtime, AFlagStopsAnEndlessStep) {
  static volatile int stop = 0;
  auto spin = [](std::byte **) {
    for (float value = 0;;) {
      dtensorAllReduce(&value, &value, 1, kFloat32, kSum, 0);
      if (dtensorRank() == 1)
        __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    }
  };
  try {
    Executable(getBareImage(spin, 2)).run({}, &stop);
    FAIL();
  } catch (const Error &error) {
    EXPECT_STREQ(error.what(), "the step was interrupted");
  }
}
