//===- PackContractions.cpp - Operands that BLAS can read -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Gemm.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_PACKCONTRACTIONS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Makes `op` work on a packed copy of `operand`.
static void pack(linalg::GenericOp op, Gemm::Operand operand) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap packedMap = Gemm::getPackedMap(op, operand);
  Value buffer = op->getOperand(operand);
  if (packedMap == maps[operand] &&
      getBufferType(buffer).getLayout().isIdentity())
    return;

  OpBuilder builder(op);
  Location loc = op.getLoc();
  Value packed = memref::AllocOp::create(
      builder, loc,
      MemRefType::get(packedMap.compose(op.getStaticLoopRanges()),
                      getBufferType(buffer).getElementType()));
  AffineMap identity =
      builder.getMultiDimIdentityMap(packedMap.getNumResults());
  AffineMap toBuffer =
      maps[operand].compose(inverseAndBroadcastProjectedPermutation(packedMap));
  createMappedCopy(builder, loc, buffer, toBuffer, packed, identity);
  if (operand == Gemm::C) {
    builder.setInsertionPointAfter(op);
    createMappedCopy(builder, loc, packed, identity, buffer, toBuffer);
  }

  op->setOperand(operand, packed);
  maps[operand] = packedMap;
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
}

namespace {
struct PackContractionsPass
    : dtensor::impl::PackContractionsBase<PackContractionsPass> {
  void runOnOperation() override {
    getOperation().walk([](linalg::GenericOp op) {
      if (!Gemm::isCandidate(op))
        return;
      for (Gemm::Operand operand : {Gemm::A, Gemm::B, Gemm::C})
        if (!Gemm::match(op))
          pack(op, operand);
    });
  }
};
} // namespace
