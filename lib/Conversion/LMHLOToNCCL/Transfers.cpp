//===- Transfers.cpp - Point-to-point ops to NCCL calls -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Transfers.h"
#include "Staging.h"
#include "dtensor/Dialect/NCCL/NCCL.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::dtensor;

Value dtensor::createRankLookup(OpBuilder &builder, Location loc,
                                SymbolTable &symbols,
                                SmallVector<int64_t> table) {
  auto last = static_cast<int64_t>(table.size());
  table.push_back(-1);
  Value buffer = createConstantBuffer(builder, loc, symbols,
                                      builder.getIndexTensorAttr(table));
  Value rank = nccl::RankOp::create(builder, loc);
  return memref::LoadOp::create(builder, loc, buffer,
                                createClamp(builder, loc, rank, 0, last));
}

/// The other end of the pair that this rank is the source, or the target, of;
/// -1 if there is none.
template <typename OpT>
static Value createPeer(OpBuilder &builder, SymbolTable &symbols, OpT op,
                        bool ofSource) {
  auto ids =
      llvm::to_vector(op.getSourceTargetPairs().template getValues<int64_t>());
  SmallVector<int64_t> peers(ids.empty() ? 0 : *llvm::max_element(ids) + 1, -1);
  for (size_t i = 0; i < ids.size(); i += 2)
    peers[ids[i + !ofSource]] = ids[i + ofSource];
  return createRankLookup(builder, op.getLoc(), symbols, std::move(peers));
}

/// Moves the insertion point into a branch taken if `peer` exists, or does not.
static void enterIf(OpBuilder &builder, Location loc, Value peer, bool exists) {
  Value condition = arith::CmpIOp::create(
      builder, loc,
      exists ? arith::CmpIPredicate::sge : arith::CmpIPredicate::slt, peer,
      arith::ConstantIndexOp::create(builder, loc, 0));
  builder.setInsertionPointToStart(
      scf::IfOp::create(builder, loc, condition).thenBlock());
}

template <typename CallT>
static void createCall(OpBuilder &builder, Location loc, Value buffer,
                       Value peer) {
  CallT::create(builder, loc, buffer, peer, getNumBytes(buffer),
                nccl::DataType::Uint8);
}

template <typename CallT>
static void createCallIfPeer(OpBuilder &builder, Location loc, Value buffer,
                             Value peer) {
  OpBuilder::InsertionGuard guard(builder);
  enterIf(builder, loc, peer, /*exists=*/true);
  createCall<CallT>(builder, loc, buffer, peer);
}

void dtensor::createTransfer(OpBuilder &builder, SymbolTable &symbols,
                             lmhlo::CollectivePermuteOp op) {
  Location loc = op.getLoc();
  Value target = createPeer(builder, symbols, op, /*ofSource=*/true);
  Value source = createPeer(builder, symbols, op, /*ofSource=*/false);
  Staging staging(builder, loc, op.getOutput());
  Value send = staging.stageInput(op.getInput());
  Value recv = staging.stageOutput(op.getOutput());

  enterIf(builder, loc, source, /*exists=*/false);
  Type type = getBufferType(recv).getElementType();
  Value zero = createZero(builder, loc, lmhlo::getScalarType(type));
  linalg::FillOp::create(builder, loc, createSignCast(builder, loc, zero, type),
                         recv);

  builder.setInsertionPoint(op);
  builder.createBlock(&nccl::GroupOp::create(builder, loc).getBodyRegion());
  createCallIfPeer<nccl::SendOp>(builder, loc, send, target);
  createCallIfPeer<nccl::RecvOp>(builder, loc, recv, source);
  builder.setInsertionPoint(op);
  staging.finish();
}

void dtensor::createTransfer(OpBuilder &builder, SymbolTable &symbols,
                             lmhlo::SendOp op) {
  Value target = createPeer(builder, symbols, op, /*ofSource=*/true);
  Staging staging(builder, op.getLoc(), {});
  createCallIfPeer<nccl::SendOp>(builder, op.getLoc(),
                                 staging.stageInput(op.getInput()), target);
  staging.finish();
}

void dtensor::createTransfer(OpBuilder &builder, SymbolTable &symbols,
                             lmhlo::RecvOp op) {
  Value source = createPeer(builder, symbols, op, /*ofSource=*/false);
  enterIf(builder, op.getLoc(), source, /*exists=*/true);
  Staging staging(builder, op.getLoc(), op.getOutput());
  createCall<nccl::RecvOp>(builder, op.getLoc(),
                           staging.stageOutput(op.getOutput()), source);
  staging.finish();
}
