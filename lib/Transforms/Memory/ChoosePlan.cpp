//===- ChoosePlan.cpp - Finishing several plans, to keep one --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// The solver's model cannot know all that expansion and the passes on
// collectives will make of its choices, and it has no peak. So plans are
// finished and compared, with that of propagation alone as the one to beat:
//
//   propagation         sends 1.0 GB, peak  3.7 GB   so the limit is 4.07 GB
//   solver              sends 0.7 GB, peak 12.5 GB   does not fit
//   growth priced 0.03  sends 0.9 GB, peak  3.7 GB   chosen
//
//===----------------------------------------------------------------------===//

#include "dtensor/Transforms/ChoosePlan.h"
#include "Levers.h"
#include "Plan.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Support/Debug.h"
#include "dtensor/Utils/Tensors.h"

#include "llvm/Support/InterleavedRange.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

/// Without a limit, how far a peak may exceed that of propagation alone. A
/// small program is allowed the bytes, as no device would miss them.
static constexpr double kMaxGrowth = 0.1, kFreeBytes = 1 << 20;
/// A price of memory that only decides ties: 16 MiB weigh as much as a
/// collective does.
static constexpr double kTiePrice = 0x1p-27;
/// How often, and by what factor at least, the price of growth is raised.
static constexpr unsigned kNumRaises = 3;
static constexpr double kRaise = 16;
/// The prices of memory to try, in bytes sent for each byte held.
static constexpr double kPrices[] = {0, 1.0 / 16, 1, 16};
/// How often the range of the share to gather again is halved.
static constexpr unsigned kNumBisections = 4;

namespace {
/// Looks for the best plan for some functions.
class Chooser {
public:
  Chooser(const PlanSearch &search, const Machine &machine,
          ArrayRef<func::FuncOp> functions, RunPipeline runPipeline)
      : search(search), machine(machine), functions(functions),
        runPipeline(runPipeline), limit(search.memoryLimit) {
    if (limit && search.memoryMargin != 0)
      limit = static_cast<int64_t>(static_cast<double>(*limit) /
                                   (1 + search.memoryMargin));
  }

  /// Replaces the functions by the best plan.
  LogicalResult run();

private:
  using Plans = SmallVector<std::shared_ptr<Plan>, 2>;

  ModuleOp getModule() const {
    return functions.front()->getParentOfType<ModuleOp>();
  }
  /// After an error these return no plan.
  Plans finishAll(ArrayRef<PlanSettings> all, const Machine &timer);
  std::shared_ptr<Plan> finish(const PlanSettings &settings,
                               const Machine &timer) {
    Plans plans = finishAll(settings, timer);
    return plans.empty() ? nullptr : plans.front();
  }
  std::shared_ptr<Plan> finish(const PlanSettings &settings) {
    return finish(settings, machine);
  }
  /// Keeps `plan` if it is the best so far, and returns whether it fits.
  bool consider(const std::shared_ptr<Plan> &plan);
  FailureOr<bool> attempt(const PlanSettings &settings);
  LogicalResult finishPlainPlans();
  LogicalResult findCheapest();
  LogicalResult tradeBytesForMemory();
  LogicalResult pullLevers();
  int64_t confirmPeak(const Plan &plan) const;
  LogicalResult refuse(int64_t peakBytes) const;

  const PlanSearch &search;
  const Machine &machine;
  ArrayRef<func::FuncOp> functions;
  RunPipeline runPipeline;
  /// On the predicted peak.
  std::optional<int64_t> limit;
  /// The plans of the default settings and of propagation alone.
  std::shared_ptr<Plan> solved, propagated;
  std::shared_ptr<Plan> cheapest, smallest;
  unsigned numPlans = 0;
};
} // namespace

Chooser::Plans Chooser::finishAll(ArrayRef<PlanSettings> all,
                                  const Machine &timer) {
  SmallVector<OpPassManager, 2> pipelines;
  for (const PlanSettings &settings : all)
    search.buildPlan(pipelines.emplace_back(ModuleOp::getOperationName()),
                     settings);
  Plans plans =
      Plan::create(getModule(), functions, timer, pipelines, runPipeline);
  numPlans += plans.size();
  for (auto [plan, settings] : llvm::zip(plans, all))
    DTENSOR_DEBUG(Plans) << "solve=" << settings.solves
                         << " growth-price=" << settings.growthPrice
                         << " memory-price=" << settings.memoryPrice
                         << " share=" << settings.regatheredShare
                         << " combine=" << settings.batches << " chunks="
                         << llvm::interleaved(settings.chunks, ",") << ": "
                         << formatCount(plan->bytesSent)
                         << " bytes sent, and a peak of "
                         << formatCount(
                                static_cast<double>(plan->memory.peakBytes));
  return plans;
}

bool Chooser::consider(const std::shared_ptr<Plan> &plan) {
  bool fits = !limit || plan->memory.peakBytes <= *limit;
  if (!smallest || plan->memory.peakBytes < smallest->memory.peakBytes)
    smallest = plan;
  if (fits && (!cheapest || plan->beats(*cheapest)))
    cheapest = plan;
  return fits;
}

FailureOr<bool> Chooser::attempt(const PlanSettings &settings) {
  std::shared_ptr<Plan> plan = finish(settings);
  if (!plan)
    return failure();
  return consider(plan);
}

/// At the lowest price that lets anything fit, gathers again as little as will.
LogicalResult Chooser::tradeBytesForMemory() {
  for (double price :
       ArrayRef(kPrices).take_front(search.solves ? std::size(kPrices) : 1)) {
    auto attemptShare = [&](double share) {
      return attempt(
          {search.solves, std::nullopt, price, share, /*batches=*/false});
    };
    if (FailureOr<bool> fits = attemptShare(0); failed(fits) || *fits)
      return fits;
    FailureOr<bool> fitsAtAll = attemptShare(1);
    if (failed(fitsAtAll))
      return failure();
    if (!*fitsAtAll)
      continue;
    double low = 0, high = 1;
    for (unsigned step = 0; step < kNumBisections; ++step) {
      double share = (low + high) / 2;
      FailureOr<bool> fits = attemptShare(share);
      if (failed(fits))
        return failure();
      (*fits ? high : low) = share;
    }
    break;
  }
  return success();
}

/// Recomputes and works in chunks, where that costs least time.
LogicalResult Chooser::pullLevers() {
  FailureOr<Machine> timer =
      Machine::parseOrTypical(search.machine, functions.front()->getLoc());
  if (failed(timer))
    return failure();
  auto finishTimed = [&](const PlanSettings &settings) {
    std::shared_ptr<Plan> plan = finish(settings, *timer);
    if (plan && settings.solves)
      for (auto function : plan->module->getOps<func::FuncOp>())
        function->setAttr(
            DTensorDialect::kMemoryPriceAttr,
            Builder(function).getF64FloatAttr(settings.memoryPrice));
    return plan;
  };
  auto recompute =
      [&](const std::shared_ptr<Plan> &base, double price, bool batches) {
        OpPassManager pm(ModuleOp::getOperationName());
        search.buildRecomputation(pm, price, batches);
        Plans plans = Plan::create(
            getModule(), llvm::to_vector(base->module->getOps<func::FuncOp>()),
            *timer, pm, runPipeline);
        if (plans.empty())
          return std::shared_ptr<Plan>();
        std::shared_ptr<Plan> plan = plans.front();
        plan->base = base;
        DTENSOR_DEBUG(Plans)
            << "  recomputing at " << price << ": " << plan->roughSeconds
            << " s, and a peak of "
            << formatCount(static_cast<double>(plan->memory.peakBytes));
        return plan;
      };
  LeverSearch levers(search, limit.value_or(INT64_MAX), finishTimed, recompute);
  if (!search.chunks.empty()) {
    if (failed(levers.attempt(search.chunks, search.memoryPrice)))
      return failure();
  } else {
    std::shared_ptr<Plan> plain =
        machine ? solved : finish({search.solves}, *timer);
    if (!plain || failed(levers.run(functions, *plain, *timer)))
      return failure();
  }
  consider(levers.fastest ? levers.fastest : levers.smallest);
  return success();
}

LogicalResult Chooser::findCheapest() {
  cheapest = nullptr;
  if (!search.chunks.empty())
    return pullLevers();
  if (propagated)
    consider(propagated);
  if (consider(solved))
    return success();
  if (machine && search.memoryLimit)
    return pullLevers();
  // The solver is indifferent to memory that saves it nothing, so that is
  // priced first. It may also have bought its savings with memory, which is
  // then priced at least at what it bought, and ever higher, until the plan
  // fits.
  std::shared_ptr<Plan> last = solved;
  std::optional<double> price;
  for (unsigned step = 0;
       step <= kNumRaises && propagated && last->beats(*propagated) &&
       last->memory.peakBytes > propagated->memory.peakBytes;
       ++step) {
    auto growth = static_cast<double>(last->memory.peakBytes -
                                      propagated->memory.peakBytes);
    double savedBytes = machine
                            ? (propagated->roughSeconds - last->roughSeconds) *
                                  machine.getBestBandwidth()
                            : propagated->expectedBytes - last->expectedBytes;
    if (step != 0)
      price = std::max(kRaise * price.value_or(0), savedBytes / growth);
    if (!(last = finish({/*solves=*/true, price, kTiePrice})))
      return failure();
    if (consider(last))
      break;
  }
  if (!search.memoryLimit)
    return success();
  if (failed(tradeBytesForMemory()))
    return failure();
  // Bytes are all that is minimized here, so time is spent only if it must be.
  return cheapest ? success() : pullLevers();
}

/// The greater of the predicted peak, with its margin, and the real one.
int64_t Chooser::confirmPeak(const Plan &plan) const {
  auto margin = static_cast<int64_t>(
      search.memoryMargin * static_cast<double>(plan.memory.peakBytes));
  return std::max(plan.memory.peakBytes + margin,
                  search.buildLowering ? plan.measurePeak(search.buildLowering)
                                       : 0);
}

LogicalResult Chooser::refuse(int64_t peakBytes) const {
  auto format = [](int64_t bytes) {
    return formatCount(static_cast<double>(bytes));
  };
  InFlightDiagnostic error =
      emitError(smallest->largest->getLoc())
      << "no plan fits the memory limit of " << format(*search.memoryLimit)
      << " bytes; the smallest peak found is " << format(peakBytes) << " bytes";
  if (search.memoryMargin != 0)
    error << ", which includes a margin of "
          << std::lround(100 * search.memoryMargin) << "%";
  const MemoryProfile &worst = *llvm::max_element(
      smallest->memory.stages, [](const auto &lhs, const auto &rhs) {
        return lhs.peakBytes < rhs.peakBytes;
      });
  for (auto [value, bytes, isBoundary] : worst.largest) {
    // An argument of a traced function has a name, and no line.
    auto name = dyn_cast<NameLoc>(value.getLoc());
    bool hasOnlyName = name && isa<UnknownLoc>(name.getChildLoc());
    Diagnostic &note = error.attachNote(
        hasOnlyName ? smallest->largest->getLoc() : value.getLoc());
    note << "live at the peak: " << format(bytes) << " bytes of ";
    if (hasOnlyName)
      note << name.getName().getValue() << ", ";
    else if (isBoundary)
      note << "an argument or a result, ";
    else if (static_cast<double>(bytes) > 2 * getTensorBytes(value.getType()))
      note << "scratch space, to make ";
    note << value.getType();
  }
  return error;
}

/// Finishes the plans that pull no lever.
LogicalResult Chooser::finishPlainPlans() {
  SmallVector<PlanSettings, 2> settings{{search.solves}};
  if (search.solves && llvm::any_of(functions, [](func::FuncOp function) {
        return !isPerDevice(function) &&
               llvm::any_of(getNamedMeshes(function).keys(), [](MeshAttr mesh) {
                 return mesh.getNumDevices() > 1;
               });
      }))
    settings.push_back({/*solves=*/false});
  Plans plans = finishAll(settings, machine);
  if (plans.empty())
    return failure();
  solved = plans.front();
  for (ArrayRef<func::FuncOp> program : getPrograms(*solved->module))
    if (limit && failed(ProgramMemory::getChecked(program)))
      return failure();
  // A plan that the solver made has a time, or else a bound on its bytes.
  if (plans.size() > 1 &&
      (solved->seconds || llvm::any_of(solved->lowerBounds, [](auto bound) {
         return bound.has_value();
       }))) {
    propagated = plans.back();
    int64_t peakBytes = propagated->memory.peakBytes;
    double growth =
        std::max(kMaxGrowth * static_cast<double>(peakBytes), kFreeBytes);
    limit = limit.value_or(peakBytes + static_cast<int64_t>(growth));
  }
  return success();
}

LogicalResult Chooser::run() {
  if (search.chunks.empty() && failed(finishPlainPlans()))
    return failure();
  if (failed(findCheapest()))
    return failure();

  // Where the prediction was too low, the search is repeated with that margin.
  while (search.memoryLimit) {
    Plan &plan = cheapest ? *cheapest : *smallest;
    int64_t peakBytes = confirmPeak(plan);
    if (peakBytes <= *search.memoryLimit ||
        (search.keepsSmallest && !cheapest)) {
      cheapest = cheapest ? cheapest : smallest;
      break;
    }
    if (!cheapest)
      return refuse(peakBytes);
    limit = std::min(*limit, plan.memory.peakBytes) -
            (peakBytes - *search.memoryLimit);
    if (failed(findCheapest()))
      return failure();
  }

  assert(cheapest && "without a limit, propagation's plan fits");
  if (solved && (!search.memoryLimit || solved->memory.peakBytes <= *limit))
    cheapest->inheritBound(*solved);
  DTENSOR_DEBUG(Plans) << "chose the plan that sends "
                       << formatCount(cheapest->bytesSent) << " bytes";
  DTENSOR_DEBUG(Statistics) << "plans: " << numPlans << " finished";
  cheapest->commit(functions);
  return success();
}

/// Each program gets its own choice, unless calls or a limit tie them together.
static SmallVector<SmallVector<func::FuncOp>> groupFunctions(ModuleOp module,
                                                             bool hasLimit) {
  bool areTied =
      hasLimit || module
                      .walk([](Operation *op) {
                        return isa<func::CallOp, func::ConstantOp>(op)
                                   ? WalkResult::interrupt()
                                   : WalkResult::advance();
                      })
                      .wasInterrupted();
  llvm::MapVector<StringRef, SmallVector<func::FuncOp>> groups;
  for (auto function : module.getOps<func::FuncOp>())
    groups[areTied ? "" : getProgramName(function)].push_back(function);
  return llvm::to_vector(llvm::make_second_range(groups));
}

LogicalResult dtensor::choosePlans(ModuleOp module, const PlanSearch &search,
                                   RunPipeline runPipeline) {
  FailureOr<Machine> machine = Machine::parse(search.machine, module.getLoc());
  if (failed(machine))
    return failure();
  if (!std::isfinite(search.memoryMargin) || search.memoryMargin < 0)
    return emitError(module.getLoc(),
                     "memory-margin must be a number that is not negative");
  if (search.memoryPrice != 0 && search.chunks.empty())
    return emitError(module.getLoc(),
                     "memory-price goes with chunks; for none, say chunks=1");
  bool hasFailed = false;
  for (ArrayRef<func::FuncOp> group :
       groupFunctions(module, search.memoryLimit.has_value()))
    hasFailed |= failed(Chooser(search, *machine, group, runPipeline).run());
  return failure(hasFailed);
}
