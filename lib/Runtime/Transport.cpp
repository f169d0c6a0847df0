//===- Transport.cpp - Moves data between ranks ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Transport.h"

using namespace dtensor_runtime;

const char *Call::getName() const {
  static constexpr const char *names[] = {
      "all_reduce", "reduce_scatter", "all_gather", "all_to_all",
      "broadcast",  "send",           "recv"};
  return names[static_cast<size_t>(kind)];
}

std::string Call::describe(const std::string &peers) const {
  return std::string(getName()) + " with " + peers + " (call " +
         std::to_string(number) + " of the step)";
}

std::string dtensor_runtime::describeRanks(const std::vector<int64_t> &ranks) {
  constexpr size_t limit = 16;
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t index = 0; index < std::min(ranks.size(), limit); ++index)
    text += (index == 0 ? "" : ", ") + std::to_string(ranks[index]);
  return ranks.size() > limit ? text + ", ..." : text;
}

std::optional<Membership> dtensor_runtime::findMembership(const Groups &groups,
                                                          int64_t rank) {
  for (size_t group = 0; group < groups.size(); ++group)
    for (size_t member = 0; member < groups[group].size(); ++member)
      if (groups[group][member] == rank)
        return Membership{group, member};
  return std::nullopt;
}
