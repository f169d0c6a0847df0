//===- Report.cpp - What a per-device program costs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Report.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Reductions.h"

#include <map>

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

/// The trips of a `while` whose counter has a constant start, step and bound.
/// The count is exact if nothing else can end the loop.
static std::optional<Frequency> getTripBound(scf::WhileOp loop) {
  Value condition = loop.getConditionOp().getCondition();
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::slt)
    return std::nullopt;
  auto counter = dyn_cast<BlockArgument>(compare.getLhs());
  if (!counter || counter.getOwner() != loop.getBeforeBody())
    return std::nullopt;

  unsigned slot = counter.getArgNumber();
  auto next = loop.getYieldedValues()[slot].getDefiningOp<arith::AddIOp>();
  auto forwarded = next ? dyn_cast<BlockArgument>(next.getLhs()) : nullptr;
  if (!forwarded || forwarded.getOwner() != loop.getAfterBody() ||
      loop.getConditionOp().getArgs()[forwarded.getArgNumber()] != counter)
    return std::nullopt;

  std::optional<int64_t> start = getConstantIntValue(loop.getInits()[slot]);
  std::optional<int64_t> step = getConstantIntValue(next.getRhs());
  std::optional<int64_t> bound = getConstantIntValue(compare.getRhs());
  if (!start || !step || !bound || *step <= 0)
    return std::nullopt;
  double span = static_cast<double>(*bound) - static_cast<double>(*start);
  return Frequency{std::max(0.0, std::ceil(span / static_cast<double>(*step)))};
}

/// How often `region` runs each time that its op does.
static Frequency getRegionFrequency(Region *region) {
  Operation *parent = region->getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(parent))
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      return {trips->roundToDouble()};
  if (auto loop = dyn_cast<scf::WhileOp>(parent))
    if (std::optional<Frequency> trips = getTripBound(loop))
      return {trips->times + (region == &loop.getBefore()), trips->isExact};
  return {1, /*isExact=*/false};
}

Frequency dtensor::getFrequency(Operation *op) {
  Frequency total;
  for (; !isa<func::FuncOp>(op->getParentOp()); op = op->getParentOp()) {
    Frequency inner = getRegionFrequency(op->getParentRegion());
    total = {total.times * inner.times, total.isExact && inner.isExact};
  }
  return total;
}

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

Report::Report(ArrayRef<func::FuncOp> functions) {
  // The bytes and the flops of each kind and id, as meshes may overlap.
  std::map<std::pair<StringRef, int64_t>, std::pair<double, double>> devices;
  auto add = [&](MeshAttr mesh, int64_t position, double bytes, double work) {
    auto &total = devices[{mesh.getKind(), mesh.getDeviceId(position)}];
    bytesSent = std::max(bytesSent, total.first += bytes);
    flops = std::max(flops, total.second += work);
  };

  for (func::FuncOp function : functions) {
    double ownBytes = 0, ownFlops = 0;
    function.walk([&](Operation *op) {
      if (auto collective = dyn_cast<CollectiveOpInterface>(op)) {
        Collective entry{op, collective.getBytesSent(), getFrequency(op)};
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
    bytesSent = std::max(bytesSent, ownBytes);
    flops = std::max(flops, ownFlops);
    if (MeshAttr mesh = getOwnMesh(function); mesh && functions.size() > 1)
      for (int64_t position : llvm::seq(mesh.getNumDevices()))
        add(mesh, position, ownBytes, ownFlops);
  }
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

/// A whole number, unless `number` is too large for one.
static llvm::json::Value toCount(double number) {
  if (number >= 0x1p63)
    return number;
  return static_cast<int64_t>(std::llround(number));
}

static std::string describeLocation(Location loc) {
  auto file = loc->findInstanceOf<FileLineColLoc>();
  if (!file)
    return "unknown";
  std::string text = llvm::formatv("{0}:{1}:{2}", file.getFilename().getValue(),
                                   file.getLine(), file.getColumn());
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

static std::string describeAxes(const DeviceGroups &groups) {
  std::optional<AxisList> axes = groups.getAxes();
  if (!axes)
    return "groups";
  std::string text;
  llvm::raw_string_ostream os(text);
  printAxisList(os, groups.getMesh().getAxisAttrs(*axes));
  return text;
}

static llvm::json::Value describe(const Report::Collective &collective) {
  Operation *op = collective.op;
  std::optional<DeviceGroups> groups;
  if (auto grouped = dyn_cast<CollectiveOpInterface>(op))
    groups = grouped.getDeviceGroups();
  auto reduction = TypeSwitch<Operation *, StringRef>(op)
                       .Case<AllReduceOp, ReduceScatterOp>([](auto concrete) {
                         return stringifyReduction(concrete.getReduction());
                       })
                       .Default(StringRef());
  std::string types;
  llvm::raw_string_ostream os(types);
  llvm::interleaveComma(op->getOperandTypes(), os);
  return llvm::json::Object{
      {"kind", groups ? op->getName().stripDialect() : "send"},
      {"reduction", reduction},
      {"axes", groups ? describeAxes(*groups) : ""},
      {"group_size", groups ? groups->getGroupSize() : 1},
      {"type", types},
      {"bytes", toCount(collective.bytes)},
      {"times", toCount(collective.frequency.times)},
      {"times_known", collective.frequency.isExact},
      {"location", describeLocation(op->getLoc())}};
}

llvm::json::Value dtensor::toJSON(const Report &report) {
  llvm::json::Array collectives(llvm::map_range(report.collectives, describe));
  return llvm::json::Object{{"bytes_sent", toCount(report.bytesSent)},
                            {"flops", toCount(report.flops)},
                            {"collectives", std::move(collectives)}};
}
