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

namespace {
/// For an op that keeps each static dim on which its tensors agree.
template <typename OpT>
struct SameDimsExpander : RuleExpander<SameDimsExpander<OpT>, OpT> {
  static OpRule createRule(OpT op) {
    OpRule rule = OpRule::getElementwise(op);
    if constexpr (std::is_same_v<OpT, tensor::CastOp>)
      rule.setMoved(0);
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
    tensor::DimOp::attachInterface<DimExpander>(*context);
    attachExpanders<SameDimsExpander, tensor::BitcastOp, tensor::CastOp,
                    tensor::EmptyOp, tensor::SplatOp>(context);
    attachExpanders<WholeExpander, tensor::ExtractOp, tensor::FromElementsOp,
                    tensor::InsertOp>(context);
  });
}
