//===- Passes.td - Passes that generate code ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_CODEGEN_PASSES_TD
#define DTENSOR_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar kComputeDialects = [
  "::mlir::affine::AffineDialect",
  "::mlir::arith::ArithDialect",
  "::mlir::bufferization::BufferizationDialect",
  "::mlir::complex::ComplexDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::memref::MemRefDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::tensor::TensorDialect"
];

def LowerToCore : Pass<"dtensor-lower-to-core", "ModuleOp"> {
  let summary = "Lower affine loops and constant globals";
  let description = [{
    An `affine.for` becomes an `scf.for`, and the load of an immutable
    `ml_program.global` a constant. Any other global is an error, since a step
    keeps no state.
  }];
  let dependentDialects = kComputeDialects;
}

def LowerAsserts : Pass<"dtensor-lower-asserts", "ModuleOp"> {
  let summary = "Make a failed cf.assert end the step with its message";
  let dependentDialects = !listconcat(kComputeDialects,
                                      ["::mlir::LLVM::LLVMDialect"]);
}

def LowerRaggedDots : Pass<"dtensor-lower-ragged-dots", "func::FuncOp"> {
  let summary = "Lower ragged products to loops of plain ones";
  let description = [{
    A `dtensor.ragged_dot` becomes a loop over its groups, and within each a loop
    over tiles of rows. The product of a tile has a static shape, so it runs on
    BLAS, and a group wastes less than one tile of work.
  }];
  let dependentDialects = kComputeDialects;
}

def LowerToGenerics : Pass<"dtensor-lower-to-generics", "func::FuncOp"> {
  let summary = "Express computation as linalg.generic";
  let description = [{
    Named `linalg` ops, elementwise ops on tensors and `dtensor.gather` become
    `linalg.generic`, so that fusion has one op to work on. Pads, concatenations
    and packs are decomposed first.

    Sums of `bf16` or `f16` are made to accumulate in `f32`: taken literally, a
    `bf16` product sums 1024 ones to 256.
  }];
  let dependentDialects = kComputeDialects;
}

def Fuse : Pass<"dtensor-fuse", "func::FuncOp"> {
  let summary = "Fuse elementwise ops into their users";
  let description = [{
    An elementwise op is computed inside its users if that repeats no work, or
    if it is cheap and reads no more memory than its result takes. Contractions
    absorb only transposes, so that they stay calls of BLAS. Takes linear time.
    Removes every `dtensor.barrier`, as no CSE of tensors follows.
  }];
  let dependentDialects = kComputeDialects;
}

def SplitKernels : Pass<"dtensor-split-kernels", "func::FuncOp"> {
  let summary = "Read the pieces of a concatenation where they lie";
  let description = [{
    A roll, a concatenation and a block with its halo are put together by
    copying. If only one large elementwise op reads such a tensor, that op is
    cut at the seams, and each part reads one piece in place.
  }];
  let dependentDialects = kComputeDialects;
}

def LowerIndexing : Pass<"dtensor-lower-indexing", "func::FuncOp"> {
  let summary = "Lower scan, scatter and sort to loops on buffers";
  let description = [{
    A scatter applies its updates in order, and a sort is a stable merge sort.
  }];
  let options = [
    Option<"threads", "threads", "bool", "false",
           "Give each independent column or row a trip of an scf.parallel">
  ];
  let dependentDialects = kComputeDialects;
}

def Bufferize : Pass<"dtensor-bufferize", "ModuleOp"> {
  let summary = "Bufferize functions so that no buffer escapes its block";
  let description = [{
    Runs one-shot bufferization. Results become further arguments, unless they
    can overwrite a donated one, and loops and branches write their results to
    buffers made before them. So the lifetime of every buffer is static.
  }];
  let dependentDialects = kComputeDialects;
}

def ForwardCopies : Pass<"dtensor-forward-copies", "func::FuncOp"> {
  let summary = "Compute values in the buffer that they would be copied to";
  let description = [{
    Removes a copy whose source dies in it, if its target is idle for as long as
    the source lives. The target may be a part of a buffer, if one elementwise op
    makes the source.
  }];
}

def UnfoldWindows : Pass<"dtensor-unfold-windows", "func::FuncOp"> {
  let summary = "Turn convolutions into products of matrices of patches";
  let description = [{
    Copies the windows of an input into the rows of a matrix, one tile at a
    time, so that the matrix stays in the cache. A convolution that uses each
    copy only a few times, as a depthwise one does, stays a nest of loops.
  }];
  let dependentDialects = kComputeDialects;
}

def PackContractions : Pass<"dtensor-pack-contractions", "func::FuncOp"> {
  let summary = "Copy the operands that BLAS cannot read in place";
  let description = [{
    BLAS needs each operand of a contraction to be a matrix with one unit
    stride. An operand that is none is packed into a buffer that is.
  }];
  let dependentDialects = kComputeDialects;
}

def SinkWaits : Pass<"dtensor-sink-waits", "func::FuncOp"> {
  let summary = "Wait for each collective only when its buffers are needed";
  let description = [{
    Moves each `nccl.wait` to just before the first op of its block that may
    touch one of its buffers, so that the ops in between overlap with the call.
    A wait stays where it is if not all the aliases of a buffer are known.

    Runs before the arena is planned, as the buffers then live longer.
  }];
}

def MapToThreads : Pass<"dtensor-map-to-threads", "func::FuncOp"> {
  let summary = "Turn structured ops into loops whose trips are GPU threads";
  let description = [{
    Each op but a contraction for BLAS becomes an `scf.parallel` with a trip for
    each element of its result. A long reduction becomes two: many threads
    reduce a part each, and then the parts are reduced.
  }];
  let dependentDialects = kComputeDialects;
}

def OutlineGpuKernels : Pass<"dtensor-outline-gpu-kernels", "ModuleOp"> {
  let summary = "Leave the host nothing but control flow and calls";
  let description = [{
    Each distinct `scf.parallel` becomes a function of one trip, whose first
    argument is the number of the thread; its call passes the count of threads
    there. All buffers are the device's: constants are uploaded once, and a
    scalar that the host reads, such as a loop's condition, is downloaded.
  }];
  let dependentDialects = !listconcat(kComputeDialects,
                                      ["::mlir::LLVM::LLVMDialect"]);
}

def PlanArena : Pass<"dtensor-plan-arena", "func::FuncOp"> {
  let summary = "Place all buffers in one arena";
  let description = [{
    Buffers whose lifetimes do not overlap share memory. The arena becomes the
    last argument, so a step allocates nothing. A buffer of dynamic size is
    allocated by itself, and freed after its last use.
  }];
  let dependentDialects = kComputeDialects;
}

def ContractionsToBlas : Pass<"dtensor-contractions-to-blas", "ModuleOp"> {
  let summary = "Lower contractions of f32 and f64 to calls of BLAS";
  let description = [{
    Loops that the call cannot take run round it. A fill with zeros just before
    the contraction becomes part of the call. Small products stay loops.
  }];
  let options = [
    Option<"gpu", "gpu", "bool", "false", "Call the device's batched routine">
  ];
  let dependentDialects = !listconcat(kComputeDialects,
                                      ["::mlir::LLVM::LLVMDialect"]);
}

def PollLoops : Pass<"dtensor-poll-loops", "ModuleOp"> {
  let summary = "Let the runtime stop a step on each trip of a long loop";
  let description = [{
    Calls the runtime in every `scf.while`, and in every `scf.for` that holds a
    structured op. Loops over single elements are left alone.
  }];
  let dependentDialects = kComputeDialects;
}

def OutlineKernels : Pass<"dtensor-outline-kernels", "ModuleOp"> {
  let summary = "Turn each distinct structured op into a function of loops";
  let description = [{
    Equal ops, such as those of repeated layers, share one function, which is
    compiled once. Its arguments do not alias and its innermost loop has the
    smallest strides, which lets LLVM vectorize it.
  }];
  let dependentDialects = !listconcat(kComputeDialects,
                                      ["::mlir::LLVM::LLVMDialect"]);
}

def ExpandMath : Pass<"dtensor-expand-math", "ModuleOp"> {
  let summary = "Expand the scalar ops that LLVM would handle badly";
  let description = [{
    `exp` and `tanh` of `f32` and narrower become polynomials, which vectorize.
    Integer division no longer traps, since it also runs on padding, and a float
    that no integer can hold converts to some number rather than to poison.
    `maxnumf` and `minnumf` become comparisons, which LLVM vectorizes correctly.
    Floats of 8 bits and fewer are computed in `f32`, and rounded with integers.
  }];
  let options = [
    Option<"approximates", "approximate", "bool", "true",
           "Use the polynomials, and not the C library">,
    Option<"emulatesBFloat16", "emulate-bf16", "bool", "false",
           "Treat bf16 as those floats, for a CPU that would round it by a call">
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def LowerPlainly : Pass<"dtensor-lower-plainly", "func::FuncOp"> {
  let summary = "Lower the ops that upstream cannot bufferize, for a reference";
  let description = [{
    Gathers, scatters, sorts and scans become the simplest loops that fit their
    definitions. A sort takes quadratic time. Sums of `bf16` or `f16` are made to
    accumulate in `f32`, as in the program that is checked.
  }];
  let dependentDialects = kComputeDialects;
}

def CopiesToLinalg : Pass<"dtensor-copies-to-linalg", "func::FuncOp"> {
  let summary = "Restate memref.copy as linalg.copy, for a reference";
  let description = [{
    Upstream lowers a strided `memref.copy` to a call of its own runtime, and a
    `linalg.copy` to loops.
  }];
  let dependentDialects = kComputeDialects;
}

def WidenFloats : Pass<"dtensor-widen-floats", "func::FuncOp"> {
  let summary = "Compute in f64, to measure how much a reference rounds";
  let description = [{
    Every `bf16`, `f16` and `f32` becomes an `f64`, in complex numbers too. The
    signature, constants and bit casts keep their types, and get conversions.
  }];
  let dependentDialects = kComputeDialects;
}

def FinalizeLLVM : Pass<"dtensor-finalize-llvm", "ModuleOp"> {
  let summary = "Convert to the LLVM dialect, and add entry points";
  let description = [{
    Buffers are passed as bare pointers. Each public function `f` gets an entry
    point `f.entry`, which takes the array of them.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // DTENSOR_CODEGEN_PASSES_TD
