//===- NpyTest.cpp - Tests of the .npy format -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Npy.h"
#include "dtensor/Runner/Difference.h"
#include "dtensor/Runtime/Error.h"

#include <gtest/gtest.h>

using namespace dtensor_runtime;

static std::string makeFile(const std::string &header,
                            const std::string &data) {
  return "\x93NUMPY" + std::string{1, 0, static_cast<char>(header.size()), 0} +
         header + data;
}

TEST(Npy, EveryTypeComesBack) {
  std::mt19937_64 engine;
  for (int type = 0; type <= static_cast<int>(ElementType::Complex128);
       ++type) {
    HostArray array(
        ArrayStream::random(static_cast<ElementType>(type), {2, 3}, engine));
    EXPECT_EQ(findDifference(parseNpy(formatNpy(array)), array), "");
  }
}

TEST(Npy, ReadsBigEndianFortranOrder) {
  HostArray array = parseNpy(
      makeFile("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}",
               {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6}));
  EXPECT_EQ(format(array), "[[1, 2, 3], [4, 5, 6]]");
}

TEST(Npy, RefusesEveryTruncation) {
  std::string file = makeFile(
      "{'descr': '|u1', 'fortran_order': False, 'shape': (3,)}", "abc");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THROW(parseNpy(file.substr(0, size)), Error) << size;
}

TEST(Npy, RefusesBadHeaders) {
  for (const char *header :
       {"{'descr': '|O', 'fortran_order': False, 'shape': ()}",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (-1,)}",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (4294967296, "
        "4294967296)}",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (1,",
        "{'descr': '|u1'}"})
    EXPECT_THROW(parseNpy(makeFile(header, "a")), Error) << header;
}
