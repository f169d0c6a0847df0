//===- Example.cpp - dtensor-run, with an op of our own -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Driver/Compiler.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Runner/Runner.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Support/FileUtilities.h"

#include "ExampleDialect.h.inc"
#define GET_OP_CLASSES
#include "ExampleOps.h.inc"

#include "ExampleDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ExampleOps.cpp.inc"

using namespace mlir;
using dtensor::OpRule;
using example::SumSquaresOp;

void example::ExampleDialect::initialize() { addOperations<SumSquaresOp>(); }

namespace {
/// The rule is all that propagation, the solver and expansion need.
struct SumSquaresExpander
    : dtensor::RuleExpander<SumSquaresExpander, SumSquaresOp> {
  static OpRule createRule(SumSquaresOp op) {
    OpRule rule(op);
    ArrayRef<int64_t> shape = op.getInput().getType().getShape();
    unsigned row = rule.addFactor(shape[0]);
    unsigned column = rule.addFactor(shape[1], OpRule::FactorKind::Reduced);
    // The op would sum the padding of an uneven block too.
    rule.factors[column].needsEvenSplit = true;
    rule.operands[0].dims = {{row}, {column}};
    rule.results[0].dims = {{row}};
    return rule;
  }
};

/// Code is made of upstream's ops, so ours becomes one after partitioning.
struct LowerPass : PassWrapper<LowerPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerPass)

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](SumSquaresOp op) {
      ImplicitLocOpBuilder b(op.getLoc(), op);
      Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(op.getType()));
      auto addSquare = [](OpBuilder &nested, Location loc, ValueRange args) {
        Value square = arith::MulFOp::create(nested, loc, args[0], args[0]);
        Value sum = arith::AddFOp::create(nested, loc, args[1], square);
        linalg::YieldOp::create(nested, loc, sum);
      };
      op->replaceAllUsesWith(linalg::ReduceOp::create(
          b, ValueRange{op.getInput()}, ValueRange{zeros}, ArrayRef<int64_t>{1},
          addSquare));
      op.erase();
    });
  }
};
} // namespace

static dtensor::Extension getExtension() {
  auto registerDialects = [](DialectRegistry &registry) {
    registry.insert<example::ExampleDialect>();
    registry.addExtension(+[](MLIRContext *context, example::ExampleDialect *) {
      SumSquaresOp::attachInterface<SumSquaresExpander>(*context);
    });
  };
  return {registerDialects,
          [](OpPassManager &pm) { pm.addPass(std::make_unique<LowerPass>()); }};
}

int main(int argc, char **argv) {
  return dtensor_runtime::runTool([&] {
    std::string file = "-", complaint;
    dtensor_runtime::RunOptions options;
    dtensor_runtime::CommandLine line("Runs a program with example ops", &file);
    options.addTo(line);
    if (!line.parse(argc, argv))
      return true;
    std::unique_ptr<llvm::MemoryBuffer> source =
        openInputFile(file, &complaint);
    if (!source)
      throw dtensor_runtime::Error(complaint);

    auto program = dtensor::unwrap(
        dtensor::Program::create(std::move(source), "", getExtension()));
    dtensor::Compiler compiler(*program);
    return runPrograms(options, compiler);
  });
}
