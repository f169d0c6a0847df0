//===- Quiet.h - A context for a fuzzer -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TEST_FUZZ_QUIET_H
#define DTENSOR_TEST_FUZZ_QUIET_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

#include "mlir/IR/Diagnostics.h"

/// Has the dialect, and swallows errors.
struct QuietContext : mlir::MLIRContext {
  QuietContext() : MLIRContext(Threading::DISABLED) {
    loadDialect<mlir::dtensor::DTensorDialect>();
    getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  }
};

/// A context never frees an attribute, so this makes a new one now and then.
inline mlir::MLIRContext *getQuietContext() {
  static std::optional<QuietContext> context;
  static unsigned numUses = 0;
  return numUses++ % 4096 == 0 ? &context.emplace() : &*context;
}

#endif // DTENSOR_TEST_FUZZ_QUIET_H
