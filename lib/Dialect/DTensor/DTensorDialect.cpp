//===- DTensorDialect.cpp - The dtensor dialect ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

#include "dtensor/Dialect/DTensor/DTensorDialect.cpp.inc"

namespace {
struct DTensorAsmInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    if (!isa<MeshAttr, ReasonAttr>(attr))
      return AliasResult::NoAlias;
    os << (isa<MeshAttr>(attr) ? MeshAttr::getMnemonic()
                               : ReasonAttr::getMnemonic());
    return AliasResult::FinalAlias;
  }
};

struct DTensorInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void DTensorDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "dtensor/Dialect/DTensor/DTensorOps.cpp.inc"
      >();
  addInterfaces<DTensorAsmInterface, DTensorInlinerInterface>();
  registerBytecodeInterface();
}

Operation *DTensorDialect::materializeConstant(OpBuilder &builder,
                                               Attribute value, Type type,
                                               Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

//===----------------------------------------------------------------------===//
// Attributes on other dialects' ops
//===----------------------------------------------------------------------===//

template <typename AttrT>
static LogicalResult expect(function_ref<InFlightDiagnostic()> emitError,
                            NamedAttribute attr, StringRef description) {
  if (isa<AttrT>(attr.getValue()))
    return success();
  return emitError() << attr.getName() << " must be " << description;
}

static bool isPrecision(Attribute attr) {
  auto levels = dyn_cast<ArrayAttr>(attr);
  return levels && levels.size() == 2 &&
         llvm::all_of(levels, [](Attribute each) {
           auto level = dyn_cast<StringAttr>(each);
           return level &&
                  llvm::is_contained<StringRef>({"default", "high", "highest"},
                                                level.getValue());
         });
}

static bool isAlgorithm(Attribute attr) {
  auto fields = dyn_cast<DictionaryAttr>(attr);
  ArrayRef<StringLiteral> keys = DTensorDialect::kAlgorithmKeys;
  auto isType = [&](StringRef key) { return fields.getAs<TypeAttr>(key); };
  auto isCount = [&](StringRef key) {
    auto count = fields.getAs<IntegerAttr>(key);
    return count && count.getType().isInteger(64);
  };
  return fields && fields.size() == keys.size() &&
         llvm::all_of(keys.take_front(3), isType) &&
         llvm::all_of(keys.slice(3, 3), isCount) &&
         fields.getAs<BoolAttr>(keys.back());
}

static bool areReasons(Attribute attr, size_t count) {
  auto reasons = dyn_cast<ArrayAttr>(attr);
  return reasons && !reasons.empty() && reasons.size() == count &&
         llvm::all_of(reasons, llvm::IsaPred<ReasonAttr>);
}

static LogicalResult
verifyGlobalShape(function_ref<InFlightDiagnostic()> emitError,
                  ArrayRef<int64_t> shape, LayoutAttr layout, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!layout || !tensor)
    return emitError() << "a global shape needs a layout and a ranked tensor";
  if (shape.size() != getRank(type) ||
      layout.resolve(shape.size()).getLocalShape(shape) != tensor.getShape())
    return emitError() << type << " is not a block of shape [" << shape
                       << "] under " << layout;
  return success();
}

/// Whether `function` is a per-device one whose types have been lowered past
/// buffers, so that its attributes can no longer be held against them.
static bool isLowered(FunctionOpInterface function) {
  return function->hasAttr(DTensorDialect::kPerDeviceAttr) &&
         !isa<FunctionType>(function.getFunctionType());
}

/// Verifies `attr`, one of the attributes `all` of an argument, a result or a
/// global.
static LogicalResult
verifyBoundaryAttr(function_ref<InFlightDiagnostic()> emitError,
                   NamedAttribute attr, DictionaryAttr all, Type type) {
  // Bufferization keeps the attributes of a block. A buffer that was one from
  // the start is whole, and its layout has no dims.
  auto layout = all.getAs<LayoutAttr>(DTensorDialect::kLayoutAttr);
  if (auto buffer = dyn_cast<MemRefType>(type);
      buffer && layout && !layout.getDims().empty())
    type = RankedTensorType::get(buffer.getShape(), buffer.getElementType());
  if (attr.getName() == DTensorDialect::kLayoutAttr) {
    if (failed(expect<LayoutAttr>(emitError, attr, "a #dtensor.layout")))
      return failure();
    return cast<LayoutAttr>(attr.getValue()).verifyFor(emitError, type);
  }
  if (attr.getName() == DTensorDialect::kGlobalShapeAttr) {
    if (failed(expect<DenseI64ArrayAttr>(emitError, attr, "an array<i64>")))
      return failure();
    return verifyGlobalShape(
        emitError, cast<DenseI64ArrayAttr>(attr.getValue()), layout, type);
  }
  if (attr.getName() == DTensorDialect::kIndexAttr)
    return expect<IntegerAttr>(emitError, attr, "an integer");
  if (attr.getName() == DTensorDialect::kUnsignedAttr)
    return expect<UnitAttr>(emitError, attr, "a unit attribute");
  return emitError() << "unknown attribute " << attr.getName();
}

LogicalResult DTensorDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute attr) {
  auto emitError = [&] { return op->emitError(); };
  if (attr.getName() == kMeshAttr)
    return expect<MeshAttr>(emitError, attr, "a #dtensor.mesh");
  if (auto global = dyn_cast<ml_program::GlobalOp>(op))
    return verifyBoundaryAttr(
        emitError, attr, op->getDiscardableAttrDictionary(), global.getType());
  if (attr.getName() == kGroupAttr && !isa<LayoutOp>(op))
    return emitError() << attr.getName() << " belongs on a dtensor.layout";
  if (attr.getName() == kRepeatAttr || attr.getName() == kGroupAttr)
    return expect<IntegerAttr>(emitError, attr, "an integer");
  if (attr.getName() == kMeshesAttr || attr.getName() == kSplitAttr)
    return expect<ArrayAttr>(emitError, attr, "an array");
  if (attr.getName() == kSearchGapAttr || attr.getName() == kAttentionAttr ||
      attr.getName() == kMemoryPriceAttr ||
      attr.getName() == kAttentionFlopsAttr)
    return expect<FloatAttr>(emitError, attr, "a float");
  if (attr.getName() == kReasonsAttr)
    return areReasons(attr.getValue(), op->getNumOperands())
               ? success()
               : emitError() << attr.getName()
                             << " must hold a #dtensor.reason for each operand";
  if (attr.getName() == kBatchAttr || attr.getName() == kTriangularAttr)
    return expect<DenseI64ArrayAttr>(emitError, attr, "an array<i64>");
  if (attr.getName() == kChunkedAttr)
    return expect<DictionaryAttr>(emitError, attr, "a dictionary");
  if (attr.getName() == kProgramAttr)
    return expect<StringAttr>(emitError, attr, "a string");
  if (attr.getName() == kPerDeviceAttr || attr.getName() == kCheckedAttr ||
      attr.getName() == kAssociativeAttr || attr.getName() == kRecomputedAttr)
    return expect<UnitAttr>(emitError, attr, "a unit attribute");
  if (attr.getName() == kPrecisionAttr)
    return isPrecision(attr.getValue())
               ? success()
               : emitError()
                     << attr.getName()
                     << R"( must hold two of "default", "high" and "highest")";
  if (attr.getName() == kAlgorithmAttr)
    return isAlgorithm(attr.getValue())
               ? success()
               : emitError() << attr.getName()
                             << " must be a dictionary of three types, three "
                                "counts and a flag: "
                             << ArrayRef<StringLiteral>(kAlgorithmKeys);
  return emitError() << "unknown attribute " << attr.getName() << " on an op";
}

LogicalResult DTensorDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                       unsigned index,
                                                       NamedAttribute attr) {
  auto function = cast<FunctionOpInterface>(op);
  if (isLowered(function))
    return success();
  auto emitError = [&] {
    return op->emitError() << "argument " << index << ": ";
  };
  if (attr.getName() == kDonatedAttr)
    return expect<UnitAttr>(emitError, attr, "a unit attribute");
  return verifyBoundaryAttr(emitError, attr, function.getArgAttrDict(index),
                            function.getArgumentTypes()[index]);
}

LogicalResult DTensorDialect::verifyRegionResultAttribute(Operation *op,
                                                          unsigned,
                                                          unsigned index,
                                                          NamedAttribute attr) {
  auto function = cast<FunctionOpInterface>(op);
  if (isLowered(function))
    return success();
  auto emitError = [&] {
    return op->emitError() << "result " << index << ": ";
  };
  if (attr.getName() == kReplacesAttr) {
    if (failed(expect<IntegerAttr>(emitError, attr, "an integer")))
      return failure();
    // The argument of a program that has been split may be on another mesh.
    uint64_t donor =
        cast<IntegerAttr>(attr.getValue()).getValue().getLimitedValue();
    if (function.getResultAttr(index, kIndexAttr) ||
        (donor < function.getNumArguments() &&
         function.getArgAttr(donor, kDonatedAttr)))
      return success();
    return emitError() << attr.getName() << " must name a donated argument";
  }
  return verifyBoundaryAttr(emitError, attr, function.getResultAttrDict(index),
                            function.getResultTypes()[index]);
}
