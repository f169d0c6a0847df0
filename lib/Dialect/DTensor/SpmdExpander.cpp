//===- SpmdExpander.cpp - How an op is partitioned ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/SpmdExpander.h"

#include "dtensor/Dialect/DTensor/SpmdExpander.cpp.inc"

using namespace mlir;
using namespace mlir::dtensor;

std::optional<OpRule> dtensor::findRule(Operation *op) {
  auto expander = dyn_cast<SpmdExpander>(op);
  return expander ? expander.getRule() : std::nullopt;
}
