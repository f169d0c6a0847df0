//===- Memory.cpp - What a device holds, and when -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Memory.h"
#include "dtensor/Analysis/Liveness.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Support/Debug.h"
#include "dtensor/Support/Limits.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using namespace mlir::dtensor;

static constexpr size_t kNumLargest = 8;

static double getBytes(Type type) {
  return isa<ShapedType>(type) ? getTensorBytes(type)
                               : static_cast<double>(getElementBytes(type));
}

MemoryProfile::MemoryProfile(func::FuncOp function) {
  std::multimap<int64_t, Tensor, std::greater<>> atPeak;
  SmallVector<Value> boundary(function.getArguments());
  for (auto [returned, donor] :
       llvm::zip_equal(function.front().getTerminator()->getOperands(),
                       getDonors(function)))
    if (!donor)
      boundary.push_back(returned);
  for (Value value : boundary) {
    auto bytes = static_cast<int64_t>(getBytes(value.getType()));
    boundaryBytes += bytes;
    atPeak.emplace(bytes, Tensor{value, bytes, /*isBoundary=*/true});
  }

  SmallVector<LiveRange, 0> ranges = findLiveRanges(function);
  std::multimap<int64_t, int64_t> releases;
  int64_t bytes = boundaryBytes, most = 0, peakTime = 0;
  for (auto [value, lifetime] : ranges) {
    for (; !releases.empty() && releases.begin()->first <= lifetime.begin;
         releases.erase(releases.begin()))
      bytes -= releases.begin()->second;
    bytes += releases.emplace(lifetime.end, lifetime.bytes)->second;
    samples.push_back({value.getLoc(), bytes});
    if (bytes > most)
      std::tie(most, peakTime) = std::pair(bytes, lifetime.begin);
    DTENSOR_DEBUG(Memory) << "the " << value.getType() << " of "
                          << describeLocation(value.getLoc())
                          << " lives from op " << lifetime.begin << " to "
                          << lifetime.end << ", with " << bytes
                          << " bytes in use";
  }
  peakBytes =
      boundaryBytes +
      planArena(llvm::map_to_vector(ranges, std::mem_fn(&LiveRange::lifetime)))
          .size;

  for (auto [value, lifetime] : ranges)
    if (lifetime.begin <= peakTime && peakTime < lifetime.end)
      atPeak.emplace(lifetime.bytes,
                     Tensor{value, lifetime.bytes, /*isBoundary=*/false});
  for (auto [index, entry] : llvm::zip(llvm::seq(kNumLargest), atPeak))
    largest.push_back(entry.second);
}

/// The op that keeps `function` from having a peak, and how it does.
static std::optional<std::pair<Operation *, StringRef>>
findUnknown(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return {{function, "its body is not one block"}};
  double total = 0;
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    if (auto shaped = dyn_cast<ShapedType>(type);
        shaped && !shaped.hasStaticShape())
      return {{function, "it needs scalars and tensors of static shape"}};
    total += getBytes(type);
  }
  Operation *call = nullptr;
  function.walk([&](Operation *op) {
    call = isa<func::CallOp>(op) ? op : call;
    for (Type type : op->getResultTypes())
      if (isa<RankedTensorType>(type))
        total += getTensorBytes(type);
  });
  if (call)
    return {{call, "its callee is recursive or has no body"}};
  if (total > 4 * static_cast<double>(limits::kBytes))
    return {{function, "it needs more memory than can be addressed"}};
  return std::nullopt;
}

std::optional<ProgramMemory>
ProgramMemory::get(ArrayRef<func::FuncOp> functions) {
  if (llvm::any_of(functions, [](func::FuncOp each) {
        return findUnknown(each).has_value();
      }))
    return std::nullopt;
  ProgramMemory memory;
  DeviceTally devices;
  for (func::FuncOp function : functions)
    devices.add(function, static_cast<double>(
                              memory.stages.emplace_back(function).peakBytes));
  memory.peakBytes = static_cast<int64_t>(devices.getMost());
  return memory;
}

FailureOr<ProgramMemory>
ProgramMemory::getChecked(ArrayRef<func::FuncOp> functions) {
  for (func::FuncOp function : functions)
    if (auto unknown = findUnknown(function))
      return emitError(unknown->first->getLoc())
             << "'" << unknown->first->getName()
             << "' has no known peak memory: " << unknown->second;
  return *get(functions);
}

llvm::json::Value dtensor::toJSON(const ProgramMemory &memory) {
  using llvm::json::Array;
  using llvm::json::Object;
  Array stages;
  for (const MemoryProfile &profile : memory.stages) {
    Array timeline, largest;
    for (auto [loc, bytes] : profile.samples)
      timeline.push_back(withLocation(Object{{"bytes", bytes}}, loc));
    for (auto [value, bytes, isBoundary] : profile.largest)
      largest.push_back(withLocation(
          Object{{"type", llvm::formatv("{0}", value.getType()).str()},
                 {"bytes", bytes},
                 {"boundary", isBoundary}},
          value.getLoc()));
    stages.push_back(Object{{"peak_memory", profile.peakBytes},
                            {"boundary_bytes", profile.boundaryBytes},
                            {"timeline", std::move(timeline)},
                            {"largest", std::move(largest)}});
  }
  return Object{{"peak_memory", memory.peakBytes},
                {"meshes", std::move(stages)}};
}
