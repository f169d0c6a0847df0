//===- Report.cpp - What a per-device program costs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Report.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Reductions.h"

#include <map>

using namespace mlir;
using namespace mlir::dtensor;

static double getFlops(linalg::LinalgOp op) {
  double flops = 2;
  for (int64_t size : op.getStaticLoopRanges())
    flops *= ShapedType::isDynamic(size) ? 1 : static_cast<double>(size);
  return flops;
}

/// The positions whose piece goes to another device than their own.
static SmallVector<int64_t> getRemoteSenders(SendBlockOp op) {
  MeshAttr source = op.getMesh(), target = op.getTarget();
  SmallVector<int64_t> senders;
  for (auto [sender, receiver] : resolveTransfers(op.getPairs()))
    if (source.getKind() != target.getKind() ||
        source.getDeviceId(sender) != target.getDeviceId(receiver))
      senders.push_back(sender);
  return senders;
}

namespace {
/// Sums what each position sends in permutes, as none need take part in all.
class PermuteTally {
public:
  void add(CollectivePermuteOp op, double bytes) {
    AxisList axes = op.getPairAxes();
    auto *found = llvm::find_if(
        tallies, [&](const auto &tally) { return tally.first == axes; });
    if (found == tallies.end())
      found = &tallies.emplace_back(axes, DenseMap<int64_t, double>());
    for (auto [sender, receiver] : resolveTransfers(op.getPairs()))
      found->second[sender] += sender == receiver ? 0 : bytes;
  }

  /// The bytes of the busiest device; an upper bound if lists of axes overlap.
  double getMost() const {
    double total = 0;
    for (const auto &[axes, sent] : tallies)
      total += sent.empty() ? 0 : *llvm::max_element(sent.values());
    return total;
  }

private:
  SmallVector<std::pair<AxisList, DenseMap<int64_t, double>>, 2> tallies;
};
} // namespace

Report::Report(ArrayRef<func::FuncOp> functions) : functions(functions) {
  // The bytes and the flops of each kind and id, as meshes may overlap.
  std::map<std::pair<StringRef, int64_t>, std::pair<double, double>> devices;
  auto add = [&](MeshAttr mesh, int64_t position, double bytes, double work) {
    auto &total = devices[{mesh.getKind(), mesh.getDeviceId(position)}];
    bytesSent = std::max(bytesSent, total.first += bytes);
    flops = std::max(flops, total.second += work);
  };

  for (func::FuncOp function : functions) {
    double ownBytes = 0, ownFlops = 0;
    PermuteTally permutes;
    function.walk([&](Operation *op) {
      if (auto collective = dyn_cast<CollectiveOpInterface>(op)) {
        Collective entry{op, collective.getBytesSent(), getFrequency(op)};
        if (auto permute = dyn_cast<CollectivePermuteOp>(op))
          permutes.add(permute, entry.bytes * entry.frequency.times);
        else
          ownBytes += entry.bytes * entry.frequency.times;
        collectives.push_back(entry);
      } else if (auto send = dyn_cast<SendBlockOp>(op)) {
        Collective entry{op, getTensorBytes(send.getInput().getType()),
                         getFrequency(op)};
        SmallVector<int64_t> senders = getRemoteSenders(send);
        for (int64_t sender : senders)
          add(send.getMesh(), sender, entry.bytes * entry.frequency.times, 0);
        if (!senders.empty())
          collectives.push_back(entry);
      } else if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
        if (structured.getNumReductionLoops() != 0 &&
            isSumOfProducts(structured))
          ownFlops += getFlops(structured) * getFrequency(op).times;
      }
    });
    ownBytes += permutes.getMost();
    bytesSent = std::max(bytesSent, ownBytes);
    flops = std::max(flops, ownFlops);
    if (MeshAttr mesh = getOwnMesh(function); mesh && functions.size() > 1)
      for (int64_t position : llvm::seq(mesh.getNumDevices()))
        add(mesh, position, ownBytes, ownFlops);
  }

  for (func::FuncOp function : functions)
    if (std::optional<double> slack = getSlack(function))
      lowerBound = std::max(0.0, lowerBound.value_or(bytesSent) - *slack);
}
