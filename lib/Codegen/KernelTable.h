//===- KernelTable.h - One function for each distinct op ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_KERNELTABLE_H
#define DTENSOR_LIB_CODEGEN_KERNELTABLE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <unordered_map>

namespace mlir::dtensor {

/// Copies ops into functions whose buffer arguments are whole buffers. The
/// views and constants that an op uses are made again inside. Equal ops, such
/// as those of repeated layers, share one function.
class KernelTable {
public:
  /// The functions are added to `symbols`, as `prefix` and a number.
  KernelTable(SymbolTable &symbols, StringRef prefix)
      : symbols(symbols), prefix(prefix) {}

  /// Returns the function for `op`, and appends what to pass it to `arguments`.
  /// Null if `op` uses a buffer that a bare pointer cannot describe.
  func::FuncOp add(Operation *op, SmallVectorImpl<Value> &arguments);

  ArrayRef<func::FuncOp> getKernels() const { return kernels; }

private:
  SymbolTable &symbols;
  StringRef prefix;
  SmallVector<func::FuncOp> kernels;
  std::unordered_map<size_t, SmallVector<func::FuncOp, 1>> byHash;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_KERNELTABLE_H
