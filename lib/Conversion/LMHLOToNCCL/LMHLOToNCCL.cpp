//===- LMHLOToNCCL.cpp - lmhlo to NCCL calls ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducers.h"
#include "Staging.h"
#include "dtensor/Conversion/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/LMHLO/LMHLO.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_LMHLOTONCCL
#include "dtensor/Conversion/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static constexpr nccl::DataType kBytes = nccl::DataType::Uint8;

static int64_t getNumBytes(Value buffer) {
  return getBufferType(buffer).getNumElements() *
         getElementBytes(buffer.getType());
}

/// The size of every group of `groups`, if they say so and agree.
static std::optional<int64_t> getGroupSize(DenseIntElementsAttr groups) {
  if (groups.empty() || llvm::is_contained(groups.getValues<int64_t>(), -1))
    return std::nullopt;
  return groups.getType().getDimSize(1);
}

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
  explicit Lowering(ModuleOp module)
      : rewriter(module.getContext()), symbols(module) {}

  LogicalResult lower(Operation *op);

private:
  LogicalResult lower(lmhlo::AllReduceOp op, Staging &staging);
  LogicalResult lower(lmhlo::ReduceScatterOp op, Staging &staging);
  LogicalResult lower(lmhlo::AllGatherOp op, Staging &staging);
  LogicalResult lower(lmhlo::AllToAllOp op, Staging &staging);
  LogicalResult lower(lmhlo::BroadcastOp op, Staging &staging);
  LogicalResult lower(lmhlo::CollectivePermuteOp op, Staging &staging);
  LogicalResult lower(lmhlo::SendOp op, Staging &staging);
  LogicalResult lower(lmhlo::RecvOp op, Staging &staging);

  template <typename CallT, typename OpT, typename... ReduceOpT>
  void createCalls(OpT op, ArrayRef<Exchange> exchanges,
                   function_ref<int64_t(Exchange)> getCount,
                   nccl::DataType type, ReduceOpT... reduceOp);
  template <typename OpT>
  void reduceLocally(OpT op, ArrayRef<Exchange> exchanges);
  template <typename CallT>
  void createPeerCall(Location loc, Value buffer, Value peer);

  StringRef getComm(Location loc, DenseIntElementsAttr groups);
  Value createPeer(Location loc, DenseIntElementsAttr pairs, bool ofSource);
  void enterIf(Location loc, Value peer, bool exists);
  void enterGroup(Location loc);

  IRRewriter rewriter;
  SymbolTable symbols;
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

void Lowering::enterGroup(Location loc) {
  rewriter.createBlock(&nccl::GroupOp::create(rewriter, loc).getBodyRegion());
}

template <typename CallT, typename OpT, typename... ReduceOpT>
void Lowering::createCalls(OpT op, ArrayRef<Exchange> exchanges,
                           function_ref<int64_t(Exchange)> getCount,
                           nccl::DataType type, ReduceOpT... reduceOp) {
  OpBuilder::InsertionGuard guard(rewriter);
  if (exchanges.size() > 1)
    enterGroup(op.getLoc());
  StringRef comm = getComm(op.getLoc(), op.getReplicaGroups());
  for (Exchange exchange : exchanges)
    CallT::create(rewriter, op.getLoc(), reduceOp..., exchange.send,
                  exchange.recv, getCount(exchange), type, comm);
}

template <typename OpT>
void Lowering::reduceLocally(OpT op, ArrayRef<Exchange> exchanges) {
  for (auto [exchange, output] : llvm::zip_equal(exchanges, op.getOutputs()))
    createLocalReduction(rewriter, op.getLoc(), op.getComputation(),
                         exchange.recv, output);
}

static int64_t getBytesSent(Exchange exchange) {
  return getNumBytes(exchange.send);
}

LogicalResult Lowering::lower(lmhlo::AllReduceOp op, Staging &staging) {
  auto native = matchNativeReduction(op.getComputation());
  std::optional<int64_t> members = getGroupSize(op.getReplicaGroups());
  if (!native && !members)
    return op.emitOpError("has a reduction that NCCL lacks, and so needs "
                          "explicit groups of one size");

  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back(
        {staging.stageInput(input),
         native ? staging.stageOutput(output)
                : staging.createStack(getBufferType(output), *members)});
  if (!native) {
    createCalls<nccl::AllGatherOp>(op, exchanges, getBytesSent, kBytes);
    reduceLocally(op, exchanges);
    return success();
  }
  auto getCount = [&](Exchange exchange) {
    return getBufferType(exchange.send).getNumElements() * native->lanes;
  };
  createCalls<nccl::AllReduceOp>(op, exchanges, getCount, native->type,
                                 native->op);
  return success();
}

LogicalResult Lowering::lower(lmhlo::ReduceScatterOp op, Staging &staging) {
  auto native = matchNativeReduction(op.getComputation());
  SmallVector<Exchange> exchanges;
  for (auto [input, output] :
       llvm::zip_equal(op.getInputs(), op.getOutputs())) {
    Blocks blocks = getBlocks(input, output, op.getScatterDimension());
    exchanges.push_back(
        {staging.stageInput(input, blocks),
         native ? staging.stageOutput(output)
                : staging.createStack(getBufferType(output), blocks.count)});
  }
  if (!native) {
    auto getBlockBytes = [](Exchange exchange) {
      return getBytesSent(exchange) /
             getBufferType(exchange.recv).getDimSize(0);
    };
    createCalls<nccl::AllToAllOp>(op, exchanges, getBlockBytes, kBytes);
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
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back(
        {staging.stageInput(input),
         staging.stageOutput(
             output, getBlocks(output, input, op.getAllGatherDimension()))});
  createCalls<nccl::AllGatherOp>(op, exchanges, getBytesSent, kBytes);
  return success();
}

LogicalResult Lowering::lower(lmhlo::AllToAllOp op, Staging &staging) {
  std::optional<int64_t> members = getGroupSize(op.getReplicaGroups());
  if (!members)
    return op.emitOpError("needs explicit groups to be lowered");
  Blocks blocks{op.getSplitDimension(), *members};
  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back({staging.stageInput(input, blocks),
                         staging.stageOutput(output, blocks)});
  auto getBlockBytes = [&](Exchange exchange) {
    return getBytesSent(exchange) / *members;
  };
  createCalls<nccl::AllToAllOp>(op, exchanges, getBlockBytes, kBytes);
  return success();
}

LogicalResult Lowering::lower(lmhlo::BroadcastOp op, Staging &staging) {
  SmallVector<Exchange> exchanges;
  for (auto [input, output] : llvm::zip_equal(op.getInputs(), op.getOutputs()))
    exchanges.push_back(
        {staging.stageInput(input), staging.stageOutput(output)});
  createCalls<nccl::BroadcastOp>(op, exchanges, getBytesSent, kBytes);
  return success();
}

/// The other end of the pair that this rank is the source, or the target, of;
/// -1 if there is none.
Value Lowering::createPeer(Location loc, DenseIntElementsAttr pairs,
                           bool ofSource) {
  auto ids = llvm::to_vector(pairs.getValues<int64_t>());
  // The last entry serves all the ranks that no pair reaches.
  int64_t last = ids.empty() ? 0 : *llvm::max_element(ids) + 1;
  SmallVector<int64_t> peers(last + 1, -1);
  for (size_t i = 0; i < ids.size(); i += 2)
    peers[ids[i + !ofSource]] = ids[i + ofSource];
  Value table = createConstantBuffer(rewriter, loc, symbols,
                                     rewriter.getIndexTensorAttr(peers));
  Value rank = nccl::RankOp::create(rewriter, loc);
  return memref::LoadOp::create(rewriter, loc, table,
                                createClamp(rewriter, loc, rank, 0, last));
}

/// Moves the insertion point into a branch taken if `peer` exists, or does not.
void Lowering::enterIf(Location loc, Value peer, bool exists) {
  Value condition = arith::CmpIOp::create(
      rewriter, loc,
      exists ? arith::CmpIPredicate::sge : arith::CmpIPredicate::slt, peer,
      arith::ConstantIndexOp::create(rewriter, loc, 0));
  rewriter.setInsertionPointToStart(
      scf::IfOp::create(rewriter, loc, condition).thenBlock());
}

template <typename CallT>
void Lowering::createPeerCall(Location loc, Value buffer, Value peer) {
  OpBuilder::InsertionGuard guard(rewriter);
  enterIf(loc, peer, /*exists=*/true);
  CallT::create(rewriter, loc, buffer, peer, getNumBytes(buffer), kBytes);
}

LogicalResult Lowering::lower(lmhlo::CollectivePermuteOp op, Staging &staging) {
  Location loc = op.getLoc();
  Value target = createPeer(loc, op.getSourceTargetPairs(), /*ofSource=*/true);
  Value source = createPeer(loc, op.getSourceTargetPairs(), /*ofSource=*/false);
  Value send = staging.stageInput(op.getInput());
  Value recv = staging.stageOutput(op.getOutput());

  OpBuilder::InsertionGuard guard(rewriter);
  enterGroup(loc);
  createPeerCall<nccl::SendOp>(loc, send, target);
  createPeerCall<nccl::RecvOp>(loc, recv, source);

  rewriter.setInsertionPoint(op);
  enterIf(loc, source, /*exists=*/false);
  linalg::FillOp::create(
      rewriter, loc,
      createZero(rewriter, loc, getBufferType(recv).getElementType()), recv);
  return success();
}

LogicalResult Lowering::lower(lmhlo::SendOp op, Staging &staging) {
  Value target =
      createPeer(op.getLoc(), op.getSourceTargetPairs(), /*ofSource=*/true);
  createPeerCall<nccl::SendOp>(op.getLoc(), staging.stageInput(op.getInput()),
                               target);
  return success();
}

LogicalResult Lowering::lower(lmhlo::RecvOp op, Staging &staging) {
  Location loc = op.getLoc();
  Value source = createPeer(loc, op.getSourceTargetPairs(), /*ofSource=*/false);
  OpBuilder::InsertionGuard guard(rewriter);
  enterIf(loc, source, /*exists=*/true);
  Value recv = staging.stageOutput(op.getOutput());
  nccl::RecvOp::create(rewriter, loc, recv, source, getNumBytes(recv), kBytes);
  staging.finish();
  return success();
}

LogicalResult Lowering::lower(Operation *op) {
  rewriter.setInsertionPoint(op);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](lmhlo::ReplicaIdOp) {
        rewriter.replaceOpWithNewOp<nccl::RankOp>(op);
        return success();
      })
      .Case<lmhlo::AllReduceOp, lmhlo::ReduceScatterOp, lmhlo::AllGatherOp,
            lmhlo::AllToAllOp, lmhlo::BroadcastOp, lmhlo::CollectivePermuteOp,
            lmhlo::SendOp, lmhlo::RecvOp>([&](auto concrete) {
        Staging staging(rewriter, op->getLoc());
        if (failed(lower(concrete, staging)))
          return failure();
        staging.finish();
        rewriter.eraseOp(op);
        return success();
      })
      .Default(success());
}

namespace {
struct LMHLOToNCCLPass : dtensor::impl::LMHLOToNCCLBase<LMHLOToNCCLPass> {
  void runOnOperation() override {
    Lowering lowering(getOperation());
    auto lower = [&](Operation *op) { return WalkResult(lowering.lower(op)); };
    if (getOperation().walk(lower).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
