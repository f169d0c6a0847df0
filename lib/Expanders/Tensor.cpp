//===- Tensor.cpp - Expanders for slices, pads and their kin --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Expanders/RuleExpander.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Adds a factor for each dim that `op` takes all of. `wholes` have the rank of
/// the sliced tensor, and `slice` may lack unit dims.
template <typename OpT>
static void addSliceFactors(OpRule &rule, OpT op, ShapedType wholeType,
                            ArrayRef<OpRule::Tensor *> wholes,
                            OpRule::Tensor &slice) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  unsigned sliceDim = 0;
  for (auto [dim, size] : llvm::enumerate(wholeType.getShape())) {
    if (dropped.test(dim))
      continue;
    // A slice as long as its dim is in bounds only if it starts at zero.
    if (op.getStaticSizes()[dim] == size && op.getStaticStrides()[dim] == 1) {
      unsigned factor = rule.addFactor(size);
      slice.dims[sliceDim] = {factor};
      for (OpRule::Tensor *whole : wholes)
        whole->dims[dim] = {factor};
    }
    ++sliceDim;
  }
}

/// Copies a slicing op, with the sizes of the split dims cut to a block.
template <typename OpT>
static SmallVector<Value> createLocalSlicing(OpT op, LocalOp &local,
                                             const OpRule::Tensor &whole) {
  SmallVector<int64_t> sizes(op.getStaticSizes());
  for (auto [size, factors] : llvm::zip_equal(sizes, whole.dims))
    if (!factors.empty())
      size = local.getBlockSize(factors.front());
  auto copy = cast<OpT>(local.clone());
  copy.setStaticSizes(sizes);
  return {copy};
}

namespace {
struct ExtractSliceExpander
    : RuleExpander<ExtractSliceExpander, tensor::ExtractSliceOp> {
  static OpRule createRule(tensor::ExtractSliceOp op) {
    OpRule rule(op);
    addSliceFactors(rule, op, op.getSourceType(), &rule.operands[0],
                    rule.results[0]);
    return rule;
  }

  static SmallVector<Value> createLocal(tensor::ExtractSliceOp op,
                                        LocalOp &local) {
    return createLocalSlicing(op, local, local.rule.operands[0]);
  }
};

struct InsertSliceExpander
    : RuleExpander<InsertSliceExpander, tensor::InsertSliceOp> {
  static OpRule createRule(tensor::InsertSliceOp op) {
    OpRule rule(op);
    addSliceFactors(rule, op, op.getType(),
                    {&rule.operands[1], &rule.results[0]}, rule.operands[0]);
    return rule;
  }

  static SmallVector<Value> createLocal(tensor::InsertSliceOp op,
                                        LocalOp &local) {
    return createLocalSlicing(op, local, local.rule.results[0]);
  }
};

struct PadExpander : RuleExpander<PadExpander, tensor::PadOp> {
  static OpRule createRule(tensor::PadOp op) {
    OpRule rule(op);
    for (auto [dim, size] : llvm::enumerate(op.getSourceType().getShape()))
      if (op.getStaticLow()[dim] == 0 && op.getStaticHigh()[dim] == 0 &&
          op.getType().getDimSize(dim) == size &&
          op.getBody()->getArgument(dim).use_empty())
        rule.addSharedDim(dim, size);
    return rule;
  }
};

/// For an op that keeps each static dim on which its tensors agree.
template <typename OpT>
struct SameDimsExpander : RuleExpander<SameDimsExpander<OpT>, OpT> {
  static OpRule createRule(OpT op) { return OpRule::getElementwise(op); }
};

struct ConcatExpander : RuleExpander<ConcatExpander, tensor::ConcatOp> {
  static OpRule createRule(tensor::ConcatOp op) {
    OpRule rule = OpRule::getElementwise(op);
    for (unsigned factor : rule.results[0].dims[op.getDim()])
      rule.factors[factor].kind = OpRule::FactorKind::Whole;
    return rule;
  }
};

/// For an op that addresses single elements.
template <typename OpT>
struct WholeExpander : RuleExpander<WholeExpander<OpT>, OpT> {
  static OpRule createRule(OpT op) { return OpRule(op); }
};

/// A static size is a constant, and a dynamic dim is never split.
struct DimExpander : SpmdExpander::ExternalModel<DimExpander, tensor::DimOp> {
  LogicalResult expand(Operation *op, ExpansionContext &context) const {
    auto dimOp = cast<tensor::DimOp>(op);
    Value source = dimOp.getSource();
    auto type = dyn_cast<RankedTensorType>(source.getType());
    Layout layout(getRank(source.getType()));

    std::optional<int64_t> dim = dimOp.getConstantIndex();
    if (type && dim && *dim >= 0 && *dim < type.getRank()) {
      if (!type.isDynamicDim(*dim)) {
        context.setLocal(dimOp,
                         arith::ConstantIndexOp::create(context.getBuilder(),
                                                        op->getLoc(),
                                                        type.getDimSize(*dim)),
                         Layout());
        return success();
      }
      layout = context.getLayout(source).value_or(layout);
    }
    Operation *copy =
        context.cloneLocal(op,
                           {context.getLocal(source, layout),
                            context.getReplicated(dimOp.getIndex())},
                           op->getResultTypes());
    context.setLocal(dimOp, copy->getResult(0), Layout());
    return success();
  }
};
} // namespace

void dtensor::registerTensorExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    tensor::ConcatOp::attachInterface<ConcatExpander>(*context);
    tensor::DimOp::attachInterface<DimExpander>(*context);
    tensor::ExtractSliceOp::attachInterface<ExtractSliceExpander>(*context);
    tensor::InsertSliceOp::attachInterface<InsertSliceExpander>(*context);
    tensor::PadOp::attachInterface<PadExpander>(*context);
    attachExpanders<SameDimsExpander, tensor::BitcastOp, tensor::CastOp,
                    tensor::EmptyOp, tensor::SplatOp>(context);
    attachExpanders<WholeExpander, tensor::ExtractOp, tensor::FromElementsOp,
                    tensor::InsertOp>(context);
  });
}
