//===- ArenaPlanner.cpp - Buffers that share memory -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/ArenaPlanner.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <limits>
#include <map>
#include <set>

using namespace mlir::dtensor;

namespace {
/// The free gaps of an arena whose last gap has no end.
class Gaps {
public:
  Gaps() { add(0, std::numeric_limits<int64_t>::max()); }

  int64_t take(int64_t bytes) {
    auto [size, offset] = *bySize.lower_bound({bytes, 0});
    remove(offset);
    if (size > bytes)
      add(offset + bytes, size - bytes);
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (byOffset.count(offset + bytes))
      bytes += remove(offset + bytes);
    if (auto next = byOffset.lower_bound(offset); next != byOffset.begin()) {
      auto [before, size] = *std::prev(next);
      if (before + size == offset) {
        offset = before;
        bytes += remove(before);
      }
    }
    add(offset, bytes);
  }

private:
  void add(int64_t offset, int64_t size) {
    byOffset.emplace(offset, size);
    bySize.emplace(size, offset);
  }

  int64_t remove(int64_t offset) {
    int64_t size = byOffset.extract(offset).mapped();
    bySize.erase({size, offset});
    return size;
  }

  std::map<int64_t, int64_t> byOffset;
  std::set<std::pair<int64_t, int64_t>> bySize;
};
} // namespace

ArenaPlan mlir::dtensor::planArena(llvm::ArrayRef<Lifetime> buffers) {
  // Time, whether the buffer starts then, and the buffer. Ends come first.
  llvm::SmallVector<std::tuple<int64_t, bool, size_t>> events;
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    assert(buffer.begin < buffer.end && "a buffer is in use for some time");
    if (buffer.bytes != 0)
      events.append({{buffer.begin, true, index}, {buffer.end, false, index}});
  }
  llvm::sort(events);

  ArenaPlan plan;
  plan.offsets.resize(buffers.size());
  Gaps gaps;
  for (auto [time, starts, index] : events) {
    int64_t bytes = llvm::alignTo(buffers[index].bytes, ArenaPlan::kAlignment);
    if (starts) {
      plan.offsets[index] = gaps.take(bytes);
      plan.size = std::max(plan.size, plan.offsets[index] + bytes);
    } else {
      gaps.release(plan.offsets[index], bytes);
    }
  }
  return plan;
}
