//===- GatherAgain.cpp - Trades bytes sent for memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Batches.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>
#include <map>

namespace mlir::dtensor {
#define GEN_PASS_DEF_GATHERAGAIN
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// A shorter wait than this many ops is not worth a second gather.
static constexpr int64_t kMinWait = 16;
/// Bounds the search for what only rearranges or converts a gathered value.
static constexpr size_t kMaxForms = 16;

namespace {
/// A gathered value, and the longest stretch in which nothing reads it.
struct Idle {
  OpResult gathered;
  /// It and the values made from it alone, in order.
  SetVector<Value> forms;
  /// The first op after the stretch.
  Operation *end = nullptr;
  int64_t length = 0;
};
} // namespace

/// Whether `op` makes one tensor of the size of `value` from it and numbers
/// alone.
static bool isAnotherForm(Operation *op, Value value) {
  if (op->getNumResults() != 1 || !isPure(op) ||
      op->getBlock() != value.getParentBlock())
    return false;
  auto from = cast<ShapedType>(value.getType());
  auto to = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<Value> inputs(structured ? structured.getDpsInputs()
                                       : SmallVector<Value>(op->getOperands()));
  if (op->hasTrait<OpTrait::Elementwise>())
    llvm::erase_if(inputs, matchSplat);
  return to && to.hasStaticShape() &&
         to.getNumElements() == from.getNumElements() &&
         inputs == ArrayRef(value);
}

static Idle findIdle(OpResult gathered,
                     const DenseMap<Operation *, int64_t> &positions) {
  Idle idle{gathered, {}};
  idle.forms.insert(gathered);
  std::map<int64_t, Operation *> readers;
  for (size_t next = 0; next < idle.forms.size(); ++next) {
    for (Operation *user : idle.forms[next].getUsers()) {
      if (idle.forms.size() < kMaxForms &&
          isAnotherForm(user, idle.forms[next]))
        idle.forms.insert(user->getResult(0));
      else if (Operation *reader =
                   gathered.getParentBlock()->findAncestorOpInBlock(*user))
        readers[positions.at(reader)] = reader;
    }
  }
  for (auto [earlier, later] :
       llvm::zip(readers, llvm::drop_begin(readers, !readers.empty()))) {
    if (later.first - earlier.first > idle.length) {
      idle.length = later.first - earlier.first;
      idle.end = later.second;
    }
  }
  return idle;
}

static void gatherAgain(const Idle &idle, int64_t number) {
  OpBuilder builder(idle.end);
  Operation *again = createBatch(builder, idle.gathered);
  ReasonAttr first = getShownReason(again, 0);
  again->setAttr(DTensorDialect::kReasonsAttr,
                 builder.getArrayAttr(builder.getAttr<ReasonAttr>(
                     "keeping the gathered value would take too much memory",
                     first.getFrom(), first.getTo())));
  again->setAttr(DTensorDialect::kRepeatAttr,
                 builder.getI64IntegerAttr(number));

  IRMapping mapping;
  mapping.map(idle.gathered, again->getResult(0));
  // A form that is made later anyway reads the new value like any other op.
  auto early =
      llvm::filter_to_vector(llvm::drop_begin(idle.forms), [&](Value form) {
        return form.getDefiningOp()->isBeforeInBlock(idle.end);
      });
  for (Value form : early)
    builder.clone(*form.getDefiningOp(), mapping);
  early.push_back(idle.gathered);
  for (Value form : early)
    form.replaceUsesWithIf(mapping.lookup(form), [&](OpOperand &use) {
      return !idle.end->getBlock()
                  ->findAncestorOpInBlock(*use.getOwner())
                  ->isBeforeInBlock(idle.end);
    });
}

namespace {
struct GatherAgainPass : dtensor::impl::GatherAgainBase<GatherAgainPass> {
  using Base::Base;

  void runOnOperation() override {
    DenseMap<Operation *, int64_t> positions;
    getOperation().walk([&](Operation *op) {
      if (!isa<linalg::LinalgOp>(op->getParentOp()))
        positions.try_emplace(op, positions.size());
    });

    // Those that idle longest are the likeliest to be live at the peak.
    std::multimap<int64_t, Idle, std::greater<>> candidates;
    double total = 0;
    getOperation().walk([&](AllGatherOp op) {
      for (OpResult result : op->getResults()) {
        if (!cast<ShapedType>(result.getType()).hasStaticShape())
          continue;
        if (Idle idle = findIdle(result, positions); idle.length >= kMinWait) {
          total += getTensorBytes(result.getType());
          candidates.emplace(idle.length, std::move(idle));
        }
      }
    });

    double wanted = share * total;
    for (auto [number, entry] : llvm::enumerate(candidates)) {
      if (wanted <= 0)
        break;
      wanted -= getTensorBytes(entry.second.gathered.getType());
      gatherAgain(entry.second, number);
      // The solver knows only plans that gather once.
      getOperation()->removeAttr(DTensorDialect::kSearchGapAttr);
    }
  }
};
} // namespace
