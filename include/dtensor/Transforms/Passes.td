//===- Passes.td - Passes that partition a program ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TRANSFORMS_PASSES_TD
#define DTENSOR_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

// What the partitioner's passes may build.
defvar kLocalDialects = [
  "::mlir::arith::ArithDialect",
  "::mlir::complex::ComplexDialect",
  "::mlir::dtensor::DTensorDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::tensor::TensorDialect"
];

def InlineCalls : Pass<"dtensor-inline-calls", "ModuleOp"> {
  let summary = "Inline calls, keeping the layouts that callees declare";
  let description = [{
    Gives each call site layouts of its own. A call stays if it is recursive, or
    if its callee has no body or several blocks.
  }];
  let dependentDialects = ["::mlir::dtensor::DTensorDialect"];
}

def LayoutPropagation : Pass<"dtensor-layout-propagation", "ModuleOp"> {
  let summary = "Give every tensor a layout";
  let description = [{
    Inlines calls, then spreads the pinned layouts through the expanders'
    forward and backward rules to a fixed point. A value only ever gains axes,
    so the pass needs no limit on its steps. Steps that only pass axes on run
    before those that guess the layout of a larger tensor; where operands
    disagree, the largest wins.

    Afterwards every argument and result has a closed layout, and a
    `dtensor.layout` follows every other tensor, but for those that can be made
    in any layout for free, such as constants and iotas.
  }];
  let dependentDialects = kLocalDialects;
}

def SpmdExpansion : Pass<"dtensor-spmd-expansion", "ModuleOp"> {
  let summary = "Turn global functions into per-device functions";
  let description = [{
    Splits each op in the way that sends the fewest bytes, given the layouts of
    its operands and the `dtensor.layout` ops on its results, and builds the
    collectives that the relayout planner asks for. A value is brought to a
    layout once, however many users want it so. An argument or a result with no
    layout is replicated, and so is an op with no rule, which gets a remark.
  }];
  let dependentDialects = kLocalDialects;
}

def Unpartition : Pass<"dtensor-unpartition", "ModuleOp"> {
  let summary = "Remove all layouts, leaving the program of a single device";
  let description = [{
    The result is the reference that `dtensor-run --check` compares with.
    Per-device functions are left as they are.
  }];
}

#endif // DTENSOR_TRANSFORMS_PASSES_TD
