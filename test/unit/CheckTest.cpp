//===- CheckTest.cpp - Planted faults are found and named -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Check.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Driver/Compiler.h"
#include "dtensor/Expanders/RuleExpander.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringExtras.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::dtensor;
using namespace dtensor_runtime;

static constexpr StringLiteral kSource = R"(#mesh = #dtensor.mesh<x = 4>
#split = #dtensor.layout<#mesh, [x, _]>
#whole = #dtensor.layout<#mesh, [_]>
func.func @main(%a: tensor<8x2xf32> {dtensor.layout = #split}) -> (tensor<2xf32> {dtensor.layout = #whole}) {
  %zero = arith.constant dense<0.0> : tensor<2xf32>
  %0 = math.sin %a : tensor<8x2xf32>
  %1 = math.absf %0 : tensor<8x2xf32>
  %2 = math.exp %1 : tensor<8x2xf32>
  %3 = linalg.reduce { arith.addf } ins(%1 : tensor<8x2xf32>) outs(%zero : tensor<2xf32>) dimensions = [0]
  %4 = linalg.reduce { arith.addf } ins(%2 : tensor<8x2xf32>) outs(%zero : tensor<2xf32>) dimensions = [0]
  %5 = arith.mulf %3, %4 : tensor<2xf32>
  %6 = math.sqrt %5 : tensor<2xf32>
  return %6 : tensor<2xf32>
})";

/// Result 0 is an `f32` that has all the error of a sum in `bf16`. Result 1
/// changes by a thousandth if the `math.absf` is forgotten.
static constexpr StringLiteral kMixedSource = R"(#mesh = #dtensor.mesh<x = 4>
#split = #dtensor.layout<#mesh, [x, _]>
#whole = #dtensor.layout<#mesh, [_]>
!t = tensor<8x2xf32>
func.func @main(%a: !t {dtensor.layout = #split}) -> (tensor<2xf32> {dtensor.layout = #whole}, !t) {
  %scales = arith.constant dense<[[301.0, 7.0], [3.0, 1.0], [-299.0, 9.0], [1.0, 5.0],
                                  [77.0, 1.0], [0.3, 3.0], [11.0, 0.1], [0.7, 1.0]]> : !t
  %zero = arith.constant dense<0.0> : tensor<2xbf16>
  %0 = arith.mulf %a, %scales : !t
  %1 = arith.truncf %0 : !t to tensor<8x2xbf16>
  %2 = linalg.reduce { arith.addf } ins(%1 : tensor<8x2xbf16>) outs(%zero : tensor<2xbf16>) dimensions = [0]
  %noisy = arith.extf %2 : tensor<2xbf16> to tensor<2xf32>
  %thousand = arith.constant dense<1000.0> : !t
  %3 = math.absf %a : !t
  %fine = arith.addf %3, %thousand : !t
  return %noisy, %fine : tensor<2xf32>, !t
})";

/// The complaints of a check of `source`, whose last two rows are negative.
static std::string check(Extension extension, StringRef source = kSource) {
  auto program = unwrap(
      Program::create(llvm::MemoryBuffer::getMemBuffer(source, "model.mlir"),
                      "combine=false", std::move(extension)));
  auto place = [](const Executable &executable) {
    std::vector<float> data(16, 0.5);
    std::fill(data.begin() + 12, data.end(), -0.5);
    std::vector<ShardedArray> inputs;
    inputs.emplace_back(World::get(), executable.getImage().arguments[0].spec,
                        reinterpret_cast<const std::byte *>(data.data()));
    return inputs;
  };
  Compiler compiler(*program);
  Executable executable(compiler.getImage(""));
  Outcome outcome(executable.consume(place(executable)));
  return llvm::join(Check{compiler, "", place, -1}.run(outcome), "\n");
}

namespace {
/// Forgets the op when it is split.
struct FaultyExpander : RuleExpander<FaultyExpander, math::AbsFOp> {
  static OpRule createRule(math::AbsFOp op) {
    return OpRule::getElementwise(op);
  }
  static SmallVector<Value> createLocal(math::AbsFOp, LocalOp &local) {
    if (local.split[0].empty())
      return local.clone()->getResults();
    return local.operands;
  }
};

/// Takes `AR(a) * AR(b)` for `AR(a * b)`.
struct FaultyRewrite : PassWrapper<FaultyRewrite, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FaultyRewrite)

  void runOnOperation() override {
    getOperation().walk([](arith::MulFOp op) {
      auto lhs = op.getLhs().getDefiningOp<AllReduceOp>(),
           rhs = op.getRhs().getDefiningOp<AllReduceOp>();
      if (!lhs || !rhs)
        return;
      ImplicitLocOpBuilder b(op.getLoc(), op);
      Value product =
          arith::MulFOp::create(b, lhs->getOperand(0), rhs->getOperand(0));
      op->replaceAllUsesWith(AllReduceOp::create(
          b, op.getLoc(), Reduction::Sum, product, lhs.getDeviceGroups()));
      op.erase();
    });
  }
};
} // namespace

static bool contains(StringRef text, StringRef part) {
  return text.contains(part);
}

TEST(Check, PassesARightProgram) { EXPECT_EQ(check({}), ""); }

static void plantFaultyExpander(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, math::MathDialect *) {
    math::AbsFOp::attachInterface<FaultyExpander>(*context);
  });
}

TEST(Check, JudgesEachResultByItsOwnRounding) {
  EXPECT_EQ(check({}, kMixedSource), "");
  std::string text = check({plantFaultyExpander, nullptr}, kMixedSource);
  EXPECT_TRUE(StringRef(text).starts_with("error: result 1 at [6, 0]")) << text;
}

TEST(Check, NamesTheOpOfAFaultyExpanderAndTheDevice) {
  std::string text = check({plantFaultyExpander, nullptr});
  EXPECT_PRED2(contains, text, "error: result 0 at [0] is ");
  EXPECT_PRED2(contains, text,
               "the first op that diverges is 'math.absf' at model.mlir:7:8: "
               "its value at [6, 0] is -0.479");
  EXPECT_TRUE(StringRef(text).ends_with("on device 3")) << text;
}

TEST(Check, NamesTheOpThatAFaultyRewriteChanged) {
  std::string text = check({nullptr, [](OpPassManager &pm) {
                              pm.addPass(std::make_unique<FaultyRewrite>());
                            }});
  EXPECT_PRED2(contains, text,
               "the first op that diverges is 'arith.mulf' at model.mlir:11:8");
}
