//===- Time.cpp - How long a call takes -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Time.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Analysis/Memory.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <set>

using namespace mlir;
using namespace mlir::dtensor;
using Span = Schedule::Span;

/// The scalar operations that a division or a function like `exp` counts as.
static constexpr double kCostlyOpWeight = 8;

void TimeSplit::add(const TimeSplit &other, double times) {
  compute += times * other.compute;
  memory += times * other.memory;
  communication += times * other.communication;
  ideal += times * other.ideal;
}

//===----------------------------------------------------------------------===//
// The work of one op
//===----------------------------------------------------------------------===//

std::pair<MatrixWork, Type> dtensor::classifyWork(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  bool slides =
      structured &&
      llvm::any_of(structured.getIndexingMapsArray(), [](AffineMap map) {
        return !map.isProjectedPermutation(/*allowZeroInResults=*/true);
      });
  if (isa<OpaqueOp>(op)) {
    // Masks and statistics may come before the queries.
    auto narrow = llvm::find_if(op->getOperandTypes(), [](Type type) {
      return isNarrowFloat(getElementTypeOrSelf(type));
    });
    return {MatrixWork::Attention, narrow == op->operand_type_end()
                                       ? Float32Type::get(op->getContext())
                                       : getElementTypeOrSelf(*narrow)};
  }
  return {slides ? MatrixWork::Convolution : MatrixWork::Product,
          getElementTypeOrSelf(op->getOperand(0))};
}

double dtensor::getMatrixFlops(Operation *op) {
  if (auto opaque = dyn_cast<OpaqueOp>(op))
    return opaque.getAttentionFlops().value_or(0);
  // Most ops are of this kind, and their rules take time to make.
  if (auto structured = dyn_cast<linalg::LinalgOp>(op);
      structured ? structured.getNumReductionLoops() == 0
                 : op->hasTrait<OpTrait::Elementwise>())
    return 0;
  std::optional<OpRule> rule = findRule(op);
  return rule ? rule->getFlops() : 0;
}

static double getBytes(Value value) {
  return isa<RankedTensorType>(value.getType()) && !matchSplat(value)
             ? getTensorBytes(value.getType())
             : 0;
}

/// The scalar operations of an op that does no matrix work.
static double countScalarOps(Operation *op) {
  auto weigh = [](Operation &scalar) {
    return isa_and_present<math::MathDialect>(scalar.getDialect()) ||
                   isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(scalar)
               ? kCostlyOpWeight
               : 1;
  };
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    double count = 0;
    for (Operation &scalar : structured.getBlock()->without_terminator())
      count += weigh(scalar);
    for (int64_t size : structured.getStaticLoopRanges())
      count *= static_cast<double>(size);
    return count;
  }
  auto type = op->hasTrait<OpTrait::Elementwise>()
                  ? dyn_cast<RankedTensorType>(op->getResult(0).getType())
                  : nullptr;
  return type ? weigh(*op) * static_cast<double>(type.getNumElements()) : 0;
}

/// Whether `op` only adds, drops or moves dims of size 1, and writes no stack.
static bool isBitcast(Operation *op) {
  AffineMap map = getCopyMap(op);
  if (!map || !map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      llvm::any_of(op->getUsers(), llvm::IsaPred<tensor::InsertSliceOp>))
    return false;
  ArrayRef<int64_t> shape = getTensorType(op->getResult(0)).getShape();
  auto isLong = [&](unsigned dim) { return shape[dim] != 1; };
  SmallVector<unsigned> read;
  for (AffineExpr index : map.getResults())
    if (auto dim = dyn_cast<AffineDimExpr>(index))
      read.push_back(dim.getPosition());
  return llvm::equal(
      llvm::make_filter_range(read, isLong),
      llvm::make_filter_range(llvm::seq<unsigned>(shape.size()), isLong));
}

/// Whether `op` starts no kernel: it is a constant, a scalar, or another way to
/// index its operand, or a product writes its result transposed.
static bool isFree(Operation *op) {
  return op->hasTrait<OpTrait::ConstantLike>() ||
         getTransposedContraction(op) ||
         op->hasTrait<OpTrait::IsTerminator>() || isReindexing(op) ||
         isa<tensor::EmptyOp, tensor::ExtractOp>(op) ||
         (isMemoryEffectFree(op) &&
          llvm::all_of(op->getResults(),
                       [](Value result) { return getBytes(result) == 0; }));
}

//===----------------------------------------------------------------------===//
// Scheduling
//===----------------------------------------------------------------------===//

namespace {
class Scheduler {
public:
  Scheduler(func::FuncOp function, const Machine &machine)
      : machine(machine), oneHost(machine), fusion(function) {
    oneHost.devicesPerHost = 0;
  }

  /// Returns the time of `block`, and adds its ops to `spans`.
  TimeSplit schedule(Block &block, std::vector<Span> &spans);

  bool isExact = true;

private:
  /// What an op does alone. A kernel's time includes that of its fused ops.
  TimeSplit price(Operation *op, std::vector<Span> &body);
  TimeSplit priceKernel(Operation *root);
  /// What a collective takes from the kernels that run beside it.
  double getDrag(CollectiveOpInterface op);
  TimeSplit priceAttention(Operation *loop, double share);
  TimeSplit getRoofline(double arithmeticSeconds, double bytes) const;

  const Machine &machine;
  /// The same, but with no network.
  Machine oneHost;
  Fusion fusion;
  LinkCache links, nearLinks;
};
} // namespace

TimeSplit Scheduler::getRoofline(double arithmeticSeconds, double bytes) const {
  double traffic = machine.getTrafficSeconds(bytes);
  TimeSplit time;
  (arithmeticSeconds >= traffic ? time.compute : time.memory) =
      std::max(arithmeticSeconds, traffic) + machine.kernelLatency;
  return time;
}

TimeSplit Scheduler::priceKernel(Operation *root) {
  // An update in place touches only what it writes. The kernel that makes the
  // piece writes it there itself, if nothing else needs it.
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(root)) {
    Value piece = insert.getSource();
    bool isWritten =
        piece.hasOneUse() && isStructuredOrElementwise(piece.getDefiningOp());
    return isWritten ? TimeSplit() : getRoofline(0, 2 * getBytes(piece));
  }
  if (auto scatter = dyn_cast<ScatterOp>(root))
    return getRoofline(0, 3 * getBytes(scatter.getUpdates()));

  double flops = getMatrixFlops(root), numScalarOps = 0, bytes = 0;
  SetVector<Operation *> members;
  llvm::SmallDenseSet<Value> loaded;
  members.insert(root);
  for (size_t next = 0; next < members.size(); ++next) {
    Operation *op = members[next];
    if (op != root || flops == 0)
      numScalarOps += countScalarOps(op);
    for (OpOperand &use : op->getOpOperands()) {
      if (isa<GatherOp>(op) && use.getOperandNumber() == 0)
        bytes += getBytes(op->getResult(0));
      else if (fusion.isInlined(use))
        members.insert(use.get().getDefiningOp());
      else if (readsElements(use) && loaded.insert(use.get()).second)
        bytes += getBytes(use.get());
    }
  }
  for (Value result : root->getResults())
    bytes += getBytes(result);

  if (members.size() == 1 && isBitcast(root))
    return {};
  if (flops == 0)
    return getRoofline(
        machine.vectorFlops == 0 ? 0 : numScalarOps / machine.vectorFlops,
        bytes);
  auto [kind, type] = classifyWork(root);
  TimeSplit time = getRoofline(flops / machine.getRate(kind, type), bytes);
  time.ideal = flops / machine.getPeakRate(type);
  return time;
}

/// A fused kernel does `share` of the products of `loop`, and keeps all else on
/// the chip.
TimeSplit Scheduler::priceAttention(Operation *loop, double share) {
  double seconds = 0, ideal = 0, bytes = 0, times = getFrequency(loop).times;
  loop->walk([&](linalg::LinalgOp op) {
    double flops = getMatrixFlops(op);
    if (flops == 0)
      return;
    flops *= share * getFrequency(op).times / std::max(times, 1.0);
    Type type = classifyWork(op).second;
    seconds += flops / machine.getRate(MatrixWork::Attention, type);
    ideal += flops / machine.getPeakRate(type);
  });
  // It reads about as much as it writes.
  for (Value result : loop->getResults())
    bytes += 2 * getBytes(result);
  TimeSplit time = getRoofline(seconds, bytes);
  time.ideal = ideal;
  return time;
}

static double getSeconds(CollectiveOpInterface op, const Machine &machine,
                         LinkCache &links) {
  auto permute = dyn_cast<CollectivePermuteOp>(op.getOperation());
  AxisList axes =
      permute
          ? permute.getPairAxes()
          : op.getDeviceGroups().getAxes().value_or(op.getMesh().getAllAxes());
  bool isRing = !permute && !isa<AllToAllOp>(op);
  return links.get(machine, op.getMesh(), axes, isRing)
      .getSeconds(op.getBytesSent());
}

/// A collective is busy for as long as it would take inside a host. It spends
/// the rest in waiting for the network, which costs the device nothing.
double Scheduler::getDrag(CollectiveOpInterface op) {
  return (1 - machine.overlap) * getSeconds(op, oneHost, nearLinks);
}

TimeSplit Scheduler::price(Operation *op, std::vector<Span> &body) {
  if (auto collective = dyn_cast<CollectiveOpInterface>(op))
    return {/*compute=*/0, /*memory=*/0,
            getSeconds(collective, machine, links)};
  if (!isLoopOrBranch(op) && !isa<LoopLikeOpInterface>(op))
    return isFree(op) || fusion.isFused(op) ? TimeSplit() : priceKernel(op);
  if (auto share = op->getAttrOfType<FloatAttr>(DTensorDialect::kAttentionAttr);
      share && !share.getValue().isZero() && machine.attentionEfficiency != 0)
    return priceAttention(op, share.getValueAsDouble());

  // A loop runs all its regions, and a branch is taken to run its slowest.
  TimeSplit total;
  for (Region &region : op->getRegions()) {
    Frequency frequency = getRegionFrequency(&region);
    if (region.empty() || frequency.times == 0)
      continue;
    std::vector<Span> spans;
    TimeSplit once = schedule(region.front(), spans);
    bool isSlowest = frequency.times * once.getTotal() > total.getTotal();
    // Beside a guard that never fires, the other arm is certain.
    isExact &= frequency.isExact || once.getTotal() == 0 ||
               getRegionFrequency(&op->getRegion(0)).times == 0;
    if (isSlowest)
      body = std::move(spans);
    if (isa<LoopLikeOpInterface>(op))
      total.add(once, frequency.times);
    else if (isSlowest)
      total = once;
  }
  return total;
}

TimeSplit Scheduler::schedule(Block &block, std::vector<Span> &spans) {
  struct Task {
    Span span;
    TimeSplit time;
    SmallVector<unsigned, 2> successors;
    unsigned numWaits = 0;
    /// When its last operand is there.
    double readyAt = 0;
  };
  std::vector<Task> tasks;
  DenseMap<Operation *, unsigned> numbers;
  for (Operation &op : block) {
    unsigned number = numbers[&op] = tasks.size();
    Task &task = tasks.emplace_back();
    task.span.op = &op;
    task.time = price(&op, task.span.body);
    task.span.seconds = task.time.getTotal();
    if (op.hasAttr(DTensorDialect::kRecomputedAttr))
      task.time.ideal = 0;
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands()) {
        if (auto maker = numbers.find(operand.getDefiningOp());
            maker != numbers.end()) {
          tasks[maker->second].successors.push_back(number);
          ++task.numWaits;
        }
      }
    });
  }

  // Each stream has the tasks whose operands have been started, by when those
  // end, and then the ones that it could run at once, in program order.
  struct Stream {
    double getNextStart() const {
      return !ready.empty()    ? freeAt
             : pending.empty() ? INFINITY
                               : std::max(freeAt, pending.begin()->first);
    }
    unsigned takeNext() {
      for (double now = getNextStart();
           !pending.empty() && pending.begin()->first <= now;)
        ready.insert(pending.extract(pending.begin()).value().second);
      return ready.extract(ready.begin()).value();
    }

    std::set<std::pair<double, unsigned>> pending;
    std::set<unsigned> ready;
    double freeAt = 0;
  } kernels, collectives, instant;
  auto release = [&](unsigned number) {
    const Span &span = tasks[number].span;
    Stream &stream = span.seconds == 0                     ? instant
                     : isa<CollectiveOpInterface>(span.op) ? collectives
                                                           : kernels;
    stream.pending.emplace(tasks[number].readyAt, number);
  };
  for (auto [number, task] : llvm::enumerate(tasks))
    if (task.numWaits == 0)
      release(number);

  TimeSplit total;
  for (size_t count = 0; count < tasks.size(); ++count) {
    Stream *stream = &instant;
    for (Stream *other : {&collectives, &kernels})
      stream = other->getNextStart() < stream->getNextStart() ? other : stream;
    double start = stream->getNextStart();
    Task &task = tasks[stream->takeNext()];
    // A loop that communicates needs both streams.
    bool takesBoth = stream == &kernels && task.time.communication != 0;
    task.span.start = takesBoth ? std::max(start, collectives.freeAt) : start;
    stream->freeAt = task.span.start + task.span.seconds;
    if (takesBoth)
      collectives.freeAt = stream->freeAt;
    if (stream == &collectives)
      kernels.freeAt = std::max(kernels.freeAt, start) +
                       getDrag(cast<CollectiveOpInterface>(task.span.op));
    if (stream == &kernels)
      total.add(task.time);
    for (unsigned next : task.successors) {
      tasks[next].readyAt = std::max(tasks[next].readyAt, stream->freeAt);
      if (--tasks[next].numWaits == 0)
        release(next);
    }
    if (task.span.seconds != 0)
      spans.push_back(std::move(task.span));
  }
  if (collectives.freeAt != 0)
    total.communication =
        std::max(0.0, std::max(kernels.freeAt, collectives.freeAt) -
                          total.compute - total.memory);
  return total;
}

std::optional<Schedule> Schedule::get(ArrayRef<func::FuncOp> functions,
                                      const Machine &machine) {
  func::FuncOp function = functions.front();
  auto stopAtUnknown = [](Operation *op) {
    return isa<func::CallOp, TransferOpInterface>(op) || !hasStaticTensors(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (!machine || functions.size() != 1 || !function.getBody().hasOneBlock() ||
      function.walk(stopAtUnknown).wasInterrupted())
    return std::nullopt;
  Scheduler scheduler(function, machine);
  Schedule schedule;
  schedule.time = scheduler.schedule(function.front(), schedule.spans);
  schedule.isExact = scheduler.isExact;
  if (machine.allocationBandwidth != 0) {
    MemoryProfile memory(function);
    schedule.time.memory +=
        static_cast<double>(memory.peakBytes - memory.boundaryBytes) /
        machine.allocationBandwidth;
  }
  return schedule;
}

DenseMap<Operation *, double> dtensor::priceOps(func::FuncOp function,
                                                const Machine &machine) {
  std::vector<Span> pending;
  Scheduler(function, machine).schedule(function.front(), pending);
  DenseMap<Operation *, double> seconds;
  while (!pending.empty()) {
    Span span = std::move(pending.back());
    pending.pop_back();
    seconds[span.op] = span.seconds;
    llvm::move(span.body, std::back_inserter(pending));
  }
  return seconds;
}
