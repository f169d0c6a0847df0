//===- Passes.td - Lowering collectives -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_CONVERSION_PASSES_TD
#define DTENSOR_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def FlattenCollectives : Pass<"dtensor-flatten-collectives", "func::FuncOp"> {
  let summary = "Make every collective exchange flat blocks";
  let description = [{
    NCCL cuts a buffer into contiguous runs of one length. This pass pads,
    reshapes and transposes tensors so that each collective acts on a leading
    dim with one entry for each member. It does so before fusion, which can then
    fold the packing into neighbouring ops. It also turns `all_scatter` into a
    slice, and a mean into a sum and a division.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def DTensorToLMHLO : Pass<"convert-dtensor-to-lmhlo", "ModuleOp"> {
  let summary = "Lower flat collectives to lmhlo";
  let description = [{
    Runs after `--dtensor-flatten-collectives`. Mesh positions become ranks, in
    order of device kind and then id. The ops get buffers of their own, joined
    to the tensors around them by `bufferization` ops.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::complex::ComplexDialect",
    "::mlir::lmhlo::LMHLODialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def LMHLOToNCCL : Pass<"convert-lmhlo-to-nccl", "ModuleOp"> {
  let summary = "Lower lmhlo collectives to NCCL calls";
  let description = [{
    Each distinct table of groups becomes one communicator, and the operands of
    one op go in one NCCL group. Data that only moves is sent as bytes. A
    reduction that NCCL lacks, for its region or for its element type, gathers
    the operands and runs the region locally, in the order of the members.
    Buffers that are strided, or are split along an inner dim, are packed.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::nccl::NCCLDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def NCCLToRuntime : Pass<"convert-nccl-to-runtime", "ModuleOp"> {
  let summary = "Lower nccl ops to calls of the runtime";
  let description = [{
    Also adds the function `dtensor.init`, which every rank runs once to split
    the communicators.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

#endif // DTENSOR_CONVERSION_PASSES_TD
