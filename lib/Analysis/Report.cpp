//===- Report.cpp - What a per-device program costs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Report.h"

#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::dtensor;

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

/// What the busiest device sends, if each op runs as often as `count` says.
static double
countBytes(ArrayRef<Report::Collective> collectives,
           function_ref<double(Operation *, const Frequency &)> count) {
  DeviceTally devices;
  llvm::MapVector<func::FuncOp, std::pair<double, PermuteTally>> functions;
  for (auto [op, once, frequency] : collectives) {
    double bytes = once * count(op, frequency);
    auto &[shared, permutes] = functions[op->getParentOfType<func::FuncOp>()];
    if (auto permute = dyn_cast<CollectivePermuteOp>(op))
      permutes.add(permute, bytes);
    else if (auto send = dyn_cast<SendBlockOp>(op))
      for (int64_t sender : getRemoteSenders(send))
        devices.add(send.getMesh(), sender, bytes);
    else
      shared += bytes;
  }
  for (const auto &[function, sent] : functions)
    devices.add(function, sent.first + sent.second.getMost());
  return devices.getMost();
}

Report::Report(ArrayRef<func::FuncOp> functions) : functions(functions) {
  for (func::FuncOp function : functions)
    function.walk([&](Operation *op) {
      if (auto collective = dyn_cast<CollectiveOpInterface>(op))
        collectives.push_back(
            {op, collective.getBytesSent(), getFrequency(op)});
      else if (auto send = dyn_cast<SendBlockOp>(op);
               send && !getRemoteSenders(send).empty())
        collectives.push_back(
            {op, getTensorBytes(send.getInput().getType()), getFrequency(op)});
    });
  bytesSent =
      countBytes(collectives, [](Operation *, const Frequency &frequency) {
        return frequency.times;
      });
  expectedBytes =
      countBytes(collectives, [](Operation *op, const Frequency &frequency) {
        return frequency.getExpected() *
               (op->getNumOperands() == 0
                    ? 1
                    : getExpectedGrowth(op->getOperand(0).getType()));
      });

  for (func::FuncOp function : functions)
    if (auto gap =
            function->getAttrOfType<FloatAttr>(DTensorDialect::kSearchGapAttr))
      lowerBound = std::max(0.0, lowerBound.value_or(bytesSent) -
                                     gap.getValueAsDouble());
}

double Report::getFlops() const {
  DeviceTally devices;
  for (func::FuncOp function : functions) {
    double flops = 0;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (double own = getMatrixFlops(op); own != 0)
        flops += own * getFrequency(op).times;
      return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                       : WalkResult::advance();
    });
    devices.add(function, flops);
  }
  return devices.getMost();
}
