//===- ContractionsToBlas.cpp - Contractions as calls of BLAS -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Gemm.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorAttrs.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Indices.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_CONTRACTIONSTOBLAS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Removes from `gemm` the longest outer loop whose trips write apart.
static Gemm::Loop takeBatch(Gemm &gemm) {
  auto getGain = [](const Gemm::Loop &loop) {
    return loop.strides[Gemm::C] == 0 ? 0 : loop.size;
  };
  auto *best = llvm::max_element(
      gemm.outer, [&](const Gemm::Loop &lhs, const Gemm::Loop &rhs) {
        return getGain(lhs) < getGain(rhs);
      });
  if (best == gemm.outer.end() || getGain(*best) == 0)
    return {};
  Gemm::Loop batch = *best;
  gemm.outer.erase(best);
  return batch;
}

/// Whether the user has asked for more than the default precision of `op`.
static bool forbidsTf32(Operation *op) {
  auto levels = op->getAttrOfType<ArrayAttr>(DTensorDialect::kPrecisionAttr);
  return op->hasAttr(DTensorDialect::kAlgorithmAttr) ||
         (levels &&
          llvm::is_contained(levels.getAsValueRange<StringAttr>(), "highest"));
}

static void lower(linalg::GenericOp op, Gemm gemm, SymbolTable &symbols,
                  bool onGpu) {
  Gemm::Loop batch = onGpu ? takeBatch(gemm) : Gemm::Loop();
  OpBuilder builder(op);
  Location loc = op.getLoc();
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };

  // Nonzero if the call adds to C, and zero if it overwrites C.
  linalg::FillOp fill = Gemm::findZeroFill(op);
  Value accumulates = index(!fill);
  if (fill)
    fill.erase();
  SmallVector<Value, 3> offsets(3, index(0));
  for (const Gemm::Loop &outer : gemm.outer) {
    Value begin = index(0), end = index(outer.size);
    auto loop = scf::ForOp::create(builder, loc, begin, end, index(1));
    builder.setInsertionPointToStart(loop.getBody());
    Value trip = loop.getInductionVar();
    for (auto [offset, stride] : llvm::zip_equal(offsets, outer.strides))
      offset = builder.createOrFold<arith::AddIOp>(
          loc, offset, createAffine(builder, loc, trip, stride));
    if (outer.strides[Gemm::C] == 0)
      accumulates = arith::OrIOp::create(builder, loc, accumulates, trip);
  }

  Type type = getElementTypeOrSelf(op.getOutputs()[0]);
  SmallVector<Value> arguments;
  if (onGpu)
    arguments = {index(type.isF64()), index(forbidsTf32(op)),
                 index(batch.size)};
  arguments.append(
      {index(gemm.m.size), index(gemm.n.size), index(gemm.k.size)});
  auto addMatrix = [&](Gemm::Operand operand, const Gemm::Loop &rows,
                       const Gemm::Loop &columns) {
    Value base = createDataPointer(builder, loc, op->getOperand(operand));
    Value offset = arith::IndexCastOp::create(
        builder, loc, builder.getI64Type(), offsets[operand]);
    arguments.append(
        {LLVM::GEPOp::create(builder, loc, base.getType(), type, base, offset),
         index(rows.strides[operand]), index(columns.strides[operand])});
    if (onGpu)
      arguments.push_back(index(batch.strides[operand]));
  };
  addMatrix(Gemm::A, gemm.m, gemm.k);
  addMatrix(Gemm::B, gemm.k, gemm.n);
  addMatrix(Gemm::C, gemm.m, gemm.n);
  arguments.push_back(accumulates);
  StringRef onCpu = type.isF32() ? "dtensorSgemm" : "dtensorDgemm";
  createRuntimeCall(builder, loc, symbols, onGpu ? "dtensorDeviceGemm" : onCpu,
                    arguments);
  op.erase();
}

namespace {
struct ContractionsToBlasPass
    : dtensor::impl::ContractionsToBlasBase<ContractionsToBlasPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](linalg::GenericOp op) {
      if (!Gemm::isCandidate(op))
        return;
      if (std::optional<Gemm> gemm = Gemm::match(op))
        lower(op, *gemm, symbols, gpu);
    });
  }
};
} // namespace
