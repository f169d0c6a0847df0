//===- ControlFlow.cpp - Loops and branches as StableHLO ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// StableHLO's regions may read values from above, as those of `scf` do, so only
// what crosses them has to be restated.
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

namespace {
/// Converts the regions of one op. A failure in one of them ends the conversion
/// of the others, and becomes that of the op.
class RegionConverter {
public:
  explicit RegionConverter(Converter &converter)
      : converter(converter), b(converter.getBuilder()) {}

  Results convert(Operation *op);

private:
  SmallVector<Value> convertRegion(Region &region, ValueRange arguments);
  SmallVector<Value> createWhile(ValueRange inits, HloBuilder::BodyFn condition,
                                 HloBuilder::BodyFn body);
  SmallVector<Value> createBranch(StringRef name, Operation *op, Value selector,
                                  ArrayRef<Region *> regions);

  SmallVector<Value> convertOp(scf::ForOp op);
  SmallVector<Value> convertOp(scf::WhileOp op);
  SmallVector<Value> convertOp(scf::IfOp op);
  SmallVector<Value> convertOp(scf::IndexSwitchOp op);

  Converter &converter;
  HloBuilder &b;
  bool hasFailed = false;
};
} // namespace

/// After a failure, zeros stand in for what the region yields.
SmallVector<Value> RegionConverter::convertRegion(Region &region,
                                                  ValueRange arguments) {
  if (region.empty())
    return {};
  if (!hasFailed) {
    Results yielded = converter.convertBlock(region.front(), arguments);
    if (succeeded(yielded))
      return *yielded;
    hasFailed = true;
  }
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperandTypes(),
      [&](Type type) { return b.createNumber(0, convertType(type)); });
}

SmallVector<Value> RegionConverter::convertOp(scf::ForOp op) {
  Type indexType = convertType(op.getInductionVar().getType()).getElementType();
  std::array<Value, 3> bounds{op.getLowerBound(), op.getUpperBound(),
                              op.getStep()};
  // XLA's analyses of loops are at their best on an `i32`. With 31 bits for the
  // bounds, the last step cannot overflow one.
  bool isSmall = llvm::all_of(bounds, [](Value bound) {
    std::optional<int64_t> constant = getConstantIntValue(bound);
    return constant && *constant >= 0 && llvm::isInt<31>(*constant);
  });
  for (Value &bound : bounds) {
    if (isSmall) {
      bound = b.createInteger(*getConstantIntValue(bound), b.getI32Type());
      continue;
    }
    bound = converter.lookUp(bound);
    if (op.getUnsignedCmp())
      bound = b.createBitcast(
          bound, b.getIntegerType(indexType.getIntOrFloatBitWidth(),
                                  /*isSigned=*/false));
  }
  return b.createCountedLoop(
      bounds[0], bounds[1], bounds[2], converter.lookUp(op.getInitArgs()),
      [&](ValueRange state) {
        SmallVector<Value> arguments(state);
        arguments.front() = b.createConvert(state.front(), indexType);
        return convertRegion(op.getRegion(), arguments);
      });
}

SmallVector<Value> RegionConverter::createWhile(ValueRange inits,
                                                HloBuilder::BodyFn condition,
                                                HloBuilder::BodyFn body) {
  Operation *loop =
      b.createOp("while", inits.getTypes(), inits, {}, /*numRegions=*/2);
  b.addBody(loop->getRegion(0), inits.getTypes(), condition);
  b.addBody(loop->getRegion(1), inits.getTypes(), body);
  return loop->getResults();
}

SmallVector<Value> RegionConverter::convertOp(scf::WhileOp op) {
  SmallVector<Value> inits = converter.lookUp(op.getInits());
  auto convertBefore = [&](ValueRange state) {
    return convertRegion(op.getBefore(), state);
  };

  // StableHLO's condition passes nothing on. That will do if ours passes on
  // only its own arguments, which it may select and reorder.
  ValueRange passed = op.getConditionOp().getArgs();
  if (llvm::all_of(passed, [&](Value value) {
        return llvm::is_contained(op.getBeforeArguments(), value);
      })) {
    auto pass = [&](ValueRange state) {
      return llvm::map_to_vector(passed, [&](Value value) -> Value {
        return state[cast<BlockArgument>(value).getArgNumber()];
      });
    };
    return pass(createWhile(
        inits,
        [&](ValueRange state) -> SmallVector<Value> {
          return {convertBefore(state).front()};
        },
        [&](ValueRange state) {
          return convertRegion(op.getAfter(), pass(state));
        }));
  }

  // Otherwise the loop is rotated: the first region runs once before it and
  // then at the end of each trip, and its verdict is carried.
  SmallVector<Value> results = createWhile(
      convertBefore(inits),
      [](ValueRange state) -> SmallVector<Value> { return {state.front()}; },
      [&](ValueRange state) {
        return convertBefore(convertRegion(op.getAfter(), state.drop_front()));
      });
  results.erase(results.begin());
  return results;
}

SmallVector<Value> RegionConverter::createBranch(StringRef name, Operation *op,
                                                 Value selector,
                                                 ArrayRef<Region *> regions) {
  auto types = llvm::map_to_vector(op->getResultTypes(), [](Type type) -> Type {
    return convertType(type);
  });
  Operation *branch = b.createOp(name, types, selector, {}, regions.size());
  for (auto [target, source] : llvm::zip_equal(branch->getRegions(), regions))
    b.addBody(target, {}, [&, source = source](ValueRange) {
      return convertRegion(*source, {});
    });
  return branch->getResults();
}

SmallVector<Value> RegionConverter::convertOp(scf::IfOp op) {
  return createBranch("if", op, converter.lookUp(op.getCondition()),
                      {&op.getThenRegion(), &op.getElseRegion()});
}

/// StableHLO numbers its branches from zero, and takes the last by default.
SmallVector<Value> RegionConverter::convertOp(scf::IndexSwitchOp op) {
  Value index = converter.lookUp(op.getArg());
  Value number = b.createInteger(op.getNumCases(), b.getI32Type());
  SmallVector<Region *> regions;
  for (auto [label, region] :
       llvm::zip_equal(op.getCases(), op.getCaseRegions())) {
    Value matches = b.createCompare("EQ", index, b.createIndex(label));
    number = b.createSelect(
        matches, b.createInteger(regions.size(), b.getI32Type()), number);
    regions.push_back(&region);
  }
  regions.push_back(&op.getDefaultRegion());
  return createBranch("case", op, number, regions);
}

Results RegionConverter::convert(Operation *op) {
  SmallVector<Value> results =
      TypeSwitch<Operation *, SmallVector<Value>>(op)
          .Case<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp>(
              [&](auto op) { return convertOp(op); });
  if (hasFailed)
    return failure();
  return results;
}

Results hlo::convertControlFlow(Converter &converter, Operation *op) {
  return RegionConverter(converter).convert(op);
}
