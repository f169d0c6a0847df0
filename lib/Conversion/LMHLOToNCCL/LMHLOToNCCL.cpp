//===- LMHLOToNCCL.cpp - Collectives to NCCL calls ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducers.h"
#include "Staging.h"
#include "Transfers.h"
#include "dtensor/Conversion/Passes.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_LMHLOTONCCL
#include "dtensor/Conversion/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static constexpr nccl::DataType kBytes = nccl::DataType::Uint8;

/// How `whole` is made of buffers like `block`.
static Blocks getBlocks(Value whole, Value block, uint64_t dim) {
  int64_t size = getBufferType(block).getDimSize(dim);
  return {dim, size == 0 ? 1 : getBufferType(whole).getDimSize(dim) / size};
}

namespace {
/// The buffers of one NCCL call.
struct Exchange {
  Value send, recv;
};

class Lowering {
public:
  /// `numReplicas` is zero if it is not known.
  Lowering(ModuleOp module, int64_t numReplicas)
      : rewriter(module.getContext()), symbols(module),
        numReplicas(numReplicas) {}

  LogicalResult lower(Operation *op);

private:
  LogicalResult lower(lmhlo::AllReduceOp op, Staging &staging);
  LogicalResult lower(lmhlo::ReduceScatterOp op, Staging &staging);
  LogicalResult lower(lmhlo::AllGatherOp op, Staging &staging);
  LogicalResult lower(lmhlo::AllToAllOp op, Staging &staging);
  LogicalResult lower(lmhlo::BroadcastOp op, Staging &staging);
  LogicalResult lowerByGathering(lmhlo::AllReduceOp op, Staging &staging);
  void lowerTuple(lmhlo::AllToAllOp op, Staging &staging);

  template <typename CallT, typename OpT, typename... ReduceOpT>
  void createCalls(OpT op, ArrayRef<Exchange> exchanges,
                   function_ref<int64_t(Exchange)> getCount,
                   nccl::DataType type, ReduceOpT... reduceOp);
  template <typename OpT>
  void reduceLocally(OpT op, ArrayRef<Exchange> exchanges, Value count = {});

  StringRef getComm(Location loc, DenseIntElementsAttr groups);
  FailureOr<int64_t> getLargestGroup(Operation *op,
                                     DenseIntElementsAttr groups);
  int64_t getNumReplicas(Operation *op);
  template <typename OpT>
  LogicalResult verifyMembers(OpT op, Value whole, int64_t members);
  Value createGroupSize(Location loc, DenseIntElementsAttr groups);

  IRRewriter rewriter;
  SymbolTable symbols;
  int64_t numReplicas;
  DenseMap<Attribute, StringAttr> comms;
};
} // namespace

StringRef Lowering::getComm(Location loc, DenseIntElementsAttr groups) {
  StringAttr &name = comms[groups];
  if (!name) {
    OpBuilder detached(rewriter.getContext());
    name = symbols.insert(nccl::CommOp::create(detached, loc, "comm", groups));
  }
  return name.getValue();
}

/// Zero if it is not known.
int64_t Lowering::getNumReplicas(Operation *op) {
  auto function = op->getParentOfType<func::FuncOp>();
  MeshAttr mesh = function ? getOwnMesh(function) : nullptr;
  return mesh && !function->hasAttr(DTensorDialect::kProgramAttr)
             ? mesh.getNumDevices()
             : numReplicas;
}

/// With empty groups, the verifier took the size of the group from the shapes.
template <typename OpT>
LogicalResult Lowering::verifyMembers(OpT op, Value whole, int64_t members) {
  int64_t count = getNumReplicas(op);
  if (!op.getReplicaGroups().empty() || count == 0 || count == members ||
      getNumBytes(whole) == 0)
    return success();
  return op.emitOpError() << "has buffers for " << members
                          << " replicas, but there are " << count;
}

FailureOr<int64_t> Lowering::getLargestGroup(Operation *op,
                                             DenseIntElementsAttr groups) {
  if (!groups.empty())
    return groups.getType().getDimSize(1);
  if (int64_t count = getNumReplicas(op); count > 0)
    return count;
  return op->emitOpError("needs the number of replicas, which its empty groups "
                         "do not give; set the option num-replicas");
}

/// The size of this rank's group; null if no group is padded.
Value Lowering::createGroupSize(Location loc, DenseIntElementsAttr groups) {
  auto ids = llvm::to_vector(groups.getValues<int64_t>());
  if (!llvm::is_contained(ids, -1))
    return {};
  int64_t columns = groups.getType().getDimSize(1);
  SmallVector<int64_t> sizes(*llvm::max_element(ids) + 1);
  for (auto [index, id] : llvm::enumerate(ids))
    if (id >= 0)
      sizes[id] =
          columns -
          llvm::count(ArrayRef(ids).slice(index - index % columns, columns),
                      -1);
  return createRankLookup(rewriter, loc, symbols, std::move(sizes));
}

template <typename CallT, typename OpT, typename... ReduceOpT>
void Lowering::createCalls(OpT op, ArrayRef<Exchange> exchanges,
                           function_ref<int64_t(Exchange)> getCount,
                           nccl::DataType type, ReduceOpT... reduceOp) {
  OpBuilder::InsertionGuard guard(rewriter);
  if (exchanges.size() > 1)
    rewriter.createBlock(
        &nccl::GroupOp::create(rewriter, op.getLoc()).getBodyRegion());
  StringRef comm = getComm(op.getLoc(), op.getReplicaGroups());
  for (Exchange exchange : exchanges)
    CallT::create(rewriter, op.getLoc(), reduceOp..., exchange.send,
                  exchange.recv, getCount(exchange), type, comm);
}

template <typename OpT>
void Lowering::reduceLocally(OpT op, ArrayRef<Exchange> exchanges,
                             Value count) {
  for (auto [exchange, output] : llvm::zip_equal(exchanges, op.getOutputs()))
    createLocalReduction(rewriter, op.getLoc(), op.getComputation(),
                         exchange.recv, output, count);
}

static int64_t getBytesSent(Exchange exchange) {
  return getNumBytes(exchange.send);
}

/// For an exchange that receives a stack of blocks.
static int64_t getBlockBytes(Exchange exchange) {
  return getNumBytes(exchange.recv) /
         getBufferType(exchange.recv).getDimSize(0);
}

/// Whether `buffer` is a temporary that `op` uses once, and that all its other
/// uses come before, or all after.
static bool isOnlyUsedOnOneSide(Value buffer, Operation *op, bool before) {
  Block *block = op->getBlock();
  auto alloc = buffer.getDefiningOp<memref::AllocOp>();
  if (!alloc || alloc->getBlock() != block)
    return false;
  return llvm::count_if(getAliasUses(buffer), [&](OpOperand *use) {
           Operation *user = block->findAncestorOpInBlock(*use->getOwner());
           return !user || user == op || user->isBeforeInBlock(op) != before ||
                  isa<memref::DeallocOp>(use->getOwner());
         }) == 1;
}

/// Has `op` overwrite each input that is not needed again.
static void reduceInPlace(RewriterBase &rewriter, lmhlo::AllReduceOp op) {
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    if (input.getType() == output.getType() &&
        isOnlyUsedOnOneSide(input, op, /*before=*/true) &&
        isOnlyUsedOnOneSide(output, op, /*before=*/false))
      rewriter.replaceOp(output.getDefiningOp(), input);
}

LogicalResult Lowering::lowerByGathering(lmhlo::AllReduceOp op,
                                         Staging &staging) {
  FailureOr<int64_t> members = getLargestGroup(op, op.getReplicaGroups());
  if (failed(members))
    return failure();
  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back({staging.stageInput(input, {}, output),
                         staging.createStack(getBufferType(output), *members)});
  createCalls<nccl::AllGatherOp>(op, exchanges, getBytesSent, kBytes);
  staging.finish();
  reduceLocally(op, exchanges,
                createGroupSize(op.getLoc(), op.getReplicaGroups()));
  return success();
}

LogicalResult Lowering::lower(lmhlo::AllReduceOp op, Staging &staging) {
  auto native = matchNativeReduction(op.getComputation());
  if (!native)
    return lowerByGathering(op, staging);
  staging.setCodec(native->codec);
  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back(
        {staging.stageInput(input, {}, output), staging.stageOutput(output)});
  auto getCount = [&](Exchange exchange) {
    return getBufferType(exchange.send).getNumElements() * native->lanes;
  };
  createCalls<nccl::AllReduceOp>(op, exchanges, getCount, native->type,
                                 native->op);
  return success();
}

LogicalResult Lowering::lower(lmhlo::ReduceScatterOp op, Staging &staging) {
  auto native = matchNativeReduction(op.getComputation());
  if (native)
    staging.setCodec(native->codec);
  SmallVector<Exchange> exchanges;
  for (auto [input, output] :
       llvm::zip_equal(op.getInputs(), op.getOutputs())) {
    Blocks blocks = getBlocks(input, output, op.getScatterDimension());
    if (failed(verifyMembers(op, input, blocks.count)))
      return failure();
    exchanges.push_back(
        {staging.stageInput(input, blocks),
         native ? staging.stageOutput(output)
                : staging.createStack(getBufferType(output), blocks.count)});
  }
  if (!native) {
    createCalls<nccl::AllToAllOp>(op, exchanges, getBlockBytes, kBytes);
    staging.finish();
    reduceLocally(op, exchanges);
    return success();
  }
  auto getCount = [&](Exchange exchange) {
    return getBufferType(exchange.recv).getNumElements() * native->lanes;
  };
  createCalls<nccl::ReduceScatterOp>(op, exchanges, getCount, native->type,
                                     native->op);
  return success();
}

LogicalResult Lowering::lower(lmhlo::AllGatherOp op, Staging &staging) {
  SmallVector<Exchange> exchanges;
  for (auto [input, output] :
       llvm::zip_equal(op.getInputs(), op.getOutputs())) {
    Blocks blocks = getBlocks(output, input, op.getAllGatherDimension());
    if (failed(verifyMembers(op, output, blocks.count)))
      return failure();
    exchanges.push_back(
        {staging.stageInput(input), staging.stageOutput(output, blocks)});
  }
  createCalls<nccl::AllGatherOp>(op, exchanges, getBytesSent, kBytes);
  return success();
}

/// With no dim to split, buffer `k` is exchanged with member `k`.
void Lowering::lowerTuple(lmhlo::AllToAllOp op, Staging &staging) {
  Location loc = op.getLoc();
  MemRefType type = getBufferType(op.getInputs().front());
  auto members = static_cast<int64_t>(op.getInputs().size());
  Exchange stacks{staging.createStack(type, members),
                  staging.createStack(type, members)};
  AffineMap whole = rewriter.getMultiDimIdentityMap(type.getRank());
  auto getEntry = [&](size_t member) {
    return whole.insertResult(rewriter.getAffineConstantExpr(member), 0);
  };
  for (auto [member, input] : llvm::enumerate(op.getInputs()))
    createMappedCopy(rewriter, loc, input, whole, stacks.send,
                     getEntry(member));
  createCalls<nccl::AllToAllOp>(op, stacks, getBlockBytes, kBytes);
  staging.finish();
  for (auto [member, output] : llvm::enumerate(op.getOutputs()))
    createMappedCopy(rewriter, loc, stacks.recv, getEntry(member), output,
                     whole);
}

LogicalResult Lowering::lower(lmhlo::AllToAllOp op, Staging &staging) {
  if (!op.getSplitDimension()) {
    lowerTuple(op, staging);
    return verifyMembers(op, op.getInputs().front(), op.getInputs().size());
  }
  FailureOr<int64_t> members = getLargestGroup(op, op.getReplicaGroups());
  if (failed(members) || failed(op.verifySplit(*members)))
    return failure();
  Blocks blocks{*op.getSplitDimension(), *members};
  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back({staging.stageInput(input, blocks),
                         staging.stageOutput(output, blocks)});
  auto getShare = [&](Exchange exchange) {
    return getBytesSent(exchange) / *members;
  };
  createCalls<nccl::AllToAllOp>(op, exchanges, getShare, kBytes);
  return success();
}

LogicalResult Lowering::lower(lmhlo::BroadcastOp op, Staging &staging) {
  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back(
        {staging.stageInput(input, {}, output), staging.stageOutput(output)});
  createCalls<nccl::BroadcastOp>(op, exchanges, getBytesSent, kBytes);
  return success();
}

LogicalResult Lowering::lower(Operation *op) {
  rewriter.setInsertionPoint(op);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](lmhlo::ReplicaIdOp) {
        rewriter.replaceOpWithNewOp<nccl::RankOp>(op);
        return success();
      })
      .Case([&](lmhlo::TerminatorOp) {
        rewriter.replaceOpWithNewOp<func::ReturnOp>(op);
        return success();
      })
      .Case<lmhlo::CollectivePermuteOp, lmhlo::SendOp, lmhlo::RecvOp>(
          [&](auto concrete) {
            createTransfer(rewriter, symbols, concrete);
            rewriter.eraseOp(op);
            return success();
          })
      .Case<lmhlo::AllReduceOp, lmhlo::ReduceScatterOp, lmhlo::AllGatherOp,
            lmhlo::AllToAllOp, lmhlo::BroadcastOp>([&](auto concrete) {
        Staging staging(rewriter, op->getLoc(), concrete.getOutputs());
        if (failed(lower(concrete, staging)))
          return failure();
        staging.finish();
        rewriter.eraseOp(op);
        return success();
      })
      .Default(success());
}

/// What the module says of the number of replicas; zero if nothing. A table of
/// groups lists them all.
static int64_t inferNumReplicas(ModuleOp module) {
  if (auto given = module->getAttrOfType<IntegerAttr>("mhlo.num_replicas"))
    return given.getValue().getLimitedValue(lmhlo::kMaxReplicas);
  int64_t count = 0;
  module.walk([&](Operation *op) {
    if (isa_and_present<lmhlo::LMHLODialect>(op->getDialect()))
      if (auto groups =
              op->getAttrOfType<DenseIntElementsAttr>("replica_groups"))
        for (const APInt &id : groups)
          count = std::max(count, id.getSExtValue() + 1);
  });
  return count;
}

namespace {
struct LMHLOToNCCLPass : dtensor::impl::LMHLOToNCCLBase<LMHLOToNCCLPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(scalarizeReducers(module)))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    module.walk([&](lmhlo::AllReduceOp op) { reduceInPlace(rewriter, op); });

    Lowering lowering(module,
                      numReplicas > 0 ? numReplicas : inferNumReplicas(module));
    auto lower = [&](Operation *op) { return WalkResult(lowering.lower(op)); };
    if (module.walk(lower).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
