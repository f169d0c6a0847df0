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
  "::mlir::cf::ControlFlowDialect",
  "::mlir::complex::ComplexDialect",
  "::mlir::dtensor::DTensorDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::math::MathDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::tensor::TensorDialect"
];

def MachineOption : ListOption<"machine", "machine", "std::string",
    "A preset such as h100, and then settings such as memory-bandwidth:2e12">;

def AvoidUnsoundFolds : Pass<"dtensor-avoid-unsound-folds"> {
  let summary = "Restate the ops that upstream would fold to a wrong value";
  let description = [{
    Upstream folds `math.atan2` of two zeros to NaN, and `complex.log` of
    `complex.exp` to an operand that need not be the principal value. Any pass
    may fold, so this one runs before the first, and after each that makes such
    ops. It also restates `complex.sqrt`, which upstream expands inaccurately,
    and puts a `dtensor.barrier` between a `quant.qcast` and a `quant.dcast` of
    tensors, which would fold to no rounding at all.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::dtensor::DTensorDialect",
    "::mlir::math::MathDialect"
  ];
}

def Simplify : Pass<"dtensor-simplify"> {
  let summary = "Canonicalize, with a chosen list of upstream's patterns";
  let description = [{
    This is `--canonicalize` without the patterns that nobody here has read and
    tested, of which some give wrong values. A pattern that upstream adds stays
    off until it is listed. The `fold` hooks of ops all run. Equal ops are then
    merged, as are collectives that differ only in their reasons.
  }];
}

def WidenSums : Pass<"dtensor-widen-sums", "func::FuncOp"> {
  let summary = "Accumulate sums of f16 in f32, before they are split";
  let description = [{
    A device's part of a sum may overflow `f16` although the whole does not. So
    a structured op, a scatter or a scan that sums in `f16` is made to sum in
    `f32`, and is followed by a truncation. Its parts then travel in `f32`, and
    the solver prices that.
  }];
  let options = [
    Option<"bf16Products", "bf16-products", "bool", "false",
           "Do the same for sums of products in bf16">
  ];
  let dependentDialects = kLocalDialects;
}

def CheckLimits : Pass<"dtensor-check-limits", "ModuleOp"> {
  let summary = "Refuse tensors that are too large, and loops that nest too deep";
  let description = [{
    A tensor may have 64 dims and 2^60 bytes, and loops may nest 16 deep. The
    later passes rely on that.
  }];
}

def InlineCalls : Pass<"dtensor-inline-calls", "ModuleOp"> {
  let summary = "Inline calls, keeping the layouts that callees declare";
  let description = [{
    Gives each call site layouts of its own. A call stays if it is recursive, or
    if its callee has no body or several blocks. A function with layouts may call
    a per-device one only from a manual region.
  }];
  let dependentDialects = ["::mlir::dtensor::DTensorDialect"];
}

def AdoptFunctions : Pass<"dtensor-adopt-functions", "ModuleOp"> {
  let summary = "Restate the functions of other dialects as func.func";
  let description = [{
    In a module that names a mesh, each op with `FunctionOpInterface` and a
    builtin function type becomes a `func.func`, and each call of it a
    `func.call`. Each records what it was, for `--dtensor-restore-functions`.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

def RestoreFunctions : Pass<"dtensor-restore-functions", "ModuleOp"> {
  let summary = "Give adopted functions their own ops back";
  let description = [{
    Undoes `--dtensor-adopt-functions`, and keeps the new types, attributes and
    bodies.
  }];
}

def ImportShard : Pass<"dtensor-import-shard", "ModuleOp"> {
  let summary = "Read the annotations of upstream's shard dialect as layouts";
  let description = [{
    A `shard.grid` becomes a mesh with the axes `axis0`, `axis1` and so on. A
    `shard.shard` becomes a `dtensor.layout`, or a `dtensor.relayout` if it has
    `annotate_for_users`. One on an argument, or on a value that is returned,
    also gives that argument or result its layout. Halos, offsets of blocks and
    grids of dynamic size are errors.
  }];
  let dependentDialects = ["::mlir::dtensor::DTensorDialect"];
}

def SplitGlobals : Pass<"dtensor-split-globals", "ModuleOp"> {
  let summary = "Give each device its block of an ml_program.global";
  let description = [{
    A global with the attribute `dtensor.layout` gets the type of a block, and
    each load and store goes in a manual region. The layout must be closed, and
    must split evenly. An initial value must be a splat or external, as all
    devices share it. An immutable global with any other value stays whole, and
    its loads are pinned to the layout.
  }];
  let dependentDialects = ["::mlir::dtensor::DTensorDialect"];
}

def CheckPartitioned : Pass<"dtensor-check-partitioned", "ModuleOp"> {
  let summary = "Refuse a layout that no pass has consumed";
  let description = [{
    Such a layout is in a place that the partitioner does not reach, such as a
    function in a symbol table other than a module.
  }];
}

def RecordPlan : Pass<"dtensor-record-plan", "ModuleOp"> {
  let summary = "Put a plan's collectives in the remarks and the statistics";
  let description = [{
    Gives MLIR's remark engine, if there is one, an analysis remark for each
    collective, and prints the totals under `--mlir-pass-statistics`.
  }];
}

def Verify : Pass<"dtensor-verify"> {
  let summary = "Run the verifier";
  let description = [{
    `dtensor-opt` ends each pipeline with this, in place of verifying after
    every pass.
  }];
}

class MeshPass<string flag> : Pass<flag, "ModuleOp"> {
  let dependentDialects = ["::mlir::dtensor::DTensorDialect"];
}

def UndoMergeConstAcrossMesh
    : MeshPass<"dtensor-undo-merge-const-across-mesh"> {
  let summary = "Give each mesh its own copy of a constant";
  let description = [{
    Copies each constant that is used on several meshes, and each value made
    from constants alone, so that every user reads the copy of its own mesh. The
    copies are plain ops, which CSE would merge again: run the pass after it,
    and before the meshes are split.
  }];
}

def MeshPropagation : MeshPass<"dtensor-mesh-propagation"> {
  let summary = "Give every op a mesh";
  let description = [{
    An op runs where its operands are. One that depends on no layout runs where
    its results are needed, and a loop or a branch wherever something in it
    does. The pass records this in `dtensor.mesh`, or in `dtensor.meshes` if
    there are several; a function on one mesh records it for all its ops. An op
    with operands on two meshes is an error.
  }];
}

def CopiesToTransfers : MeshPass<"dtensor-handle_cross_cluster_dependences"> {
  let summary = "Turn copies between meshes into sends and receives";
  let description = [{
    Replaces each `dtensor.copy_to_mesh`, `dtensor.copy_like` and
    `dtensor.relayout` that crosses to another mesh by a `dtensor.send` and a
    `dtensor.recv` with a fresh key, and adds a pair for each result of a
    function that is wanted on another mesh.
  }];
}

def SplitMeshes : MeshPass<"dtensor-split-meshes"> {
  let summary = "Give each mesh its own function";
  let description = [{
    Splits `@f` into `@f.0`, `@f.1` and so on, which share a `dtensor.program`
    with each other and with the functions that they send to. Each has its own
    copy of the loops and branches that span meshes. Bounds and conditions that
    one mesh computes are sent to the others, as are arguments with no layout.
  }];
}

def VerifyTransfers : MeshPass<"dtensor-verify-transfers"> {
  let summary = "Prove that blocking sends cannot deadlock";
  let description = [{
    For a module with one function a mesh, global or per-device. Checks that
    each key has a send and a receive of one type, that the two stand in loops
    and branches that take the same path, and that the orders in which the
    meshes communicate have no cycle. A path that can be proved neither equal
    nor different gets a warning.
  }];
}

def PrintTensorFlowSpelling : MeshPass<"dtensor-print-tf-spelling"> {
  let summary = "Print meshes and layouts as TensorFlow does";
  let description = [{
    Changes no IR, but how it prints from here on. What TensorFlow cannot spell,
    such as two axes on one dim, prints as before.
  }];
}

def EvenSignatureOption : Option<"evenSignature", "even-signature", "bool", "false",
    "Split open arguments and results only evenly, and by whole axes">;

def LayoutPropagation : Pass<"dtensor-layout-propagation", "ModuleOp"> {
  let summary = "Give every tensor a layout";
  let description = [{
    Inlines calls, then spreads the pinned layouts through the expanders'
    forward and backward rules to a fixed point. A value only ever gains axes,
    so the pass needs no limit on its steps. Steps that only pass axes on run
    before those that guess the layout of a larger tensor; where operands
    disagree, the largest wins. Dims with a priority join in later rounds, and
    the members of a `dtensor.group` gain axes together. Where split dims are
    merged and parted again, the merged dim is reordered so that no data moves.

    Afterwards every argument and result has a closed layout, and a
    `dtensor.layout` follows every other tensor, but for those that can be made
    in any layout for free, such as constants and iotas.
  }];
  let options = [EvenSignatureOption];
  let dependentDialects = kLocalDialects;
}

def SpmdExpansion : Pass<"dtensor-spmd-expansion", "ModuleOp"> {
  let summary = "Turn global functions into per-device functions";
  let description = [{
    Splits each op as its `dtensor.split` says. One that has none is split in the
    way that sends the fewest bytes, given the layouts of its operands and the
    `dtensor.layout` ops on its results. The pass builds the collectives that
    the relayout planner asks for. A value is brought to a
    layout once, however many users want it so. An argument or a result with no
    layout is replicated, and so is an op with no rule, which gets a remark.
  }];
  let dependentDialects = kLocalDialects;
}

def SolveLayouts : Pass<"dtensor-solve-layouts", "ModuleOp"> {
  let summary = "Choose the layouts that are not pinned, by cost";
  let description = [{
    Starts from `--dtensor-layout-propagation`, and changes a part of its plan
    only for one that costs less. By default the cost is the bytes sent, and then
    the number of collectives; no device may do more matrix work than before.
    With a `machine`, or `device-flops` and `bandwidth`, it is the modelled time
    of a step.

    If it changes anything, each op gets a `dtensor.split`, and each value that is
    to be relaid for its users a `dtensor.layout`.
  }];
  let options = [
    Option<"reorderFloatSums", "reorder-float-sums", "bool", "true",
           "Let partial float sums pass through linear ops">,
    Option<"memoryPrice", "memory-price", "double", "0",
           "What holding a byte costs, in bytes sent">,
    Option<"growthPrice", "growth-price", "double", "1.0 / 1024",
           "The same, for a byte beyond what propagation gives a value">,
    MachineOption,
    Option<"deviceFlops", "device-flops", "double", "0",
           "The flops that a device does in a second">,
    ListOption<"bandwidth", "bandwidth", "std::string",
               "Bytes a second, like 1e9 for all axes or x:1e9 for one">,
    ListOption<"latency", "latency", "std::string",
               "The seconds to start a collective, likewise">,
    EvenSignatureOption
  ];
  let dependentDialects = kLocalDialects;
}

def Chunk : Pass<"dtensor-chunk", "func::FuncOp"> {
  let summary = "Run a part of a global program on chunks of a dim, in a loop";
  let description = [{
    Follows a dim through the ops' rules, as propagation follows a mesh axis, and
    puts the ops that it passes in a loop. A parallel factor gives slices, and a
    reduced one an accumulator. So a batch gives microbatches, and a sequence a
    chunked loss. It takes the dims that spare most memory, and leaves a program
    as it is if no dim can be cut in so many chunks.
  }];
  let options = [
    ListOption<"counts", "counts", "int64_t",
               "The number of chunks of one dim, and then of others">,
    Option<"reorderFloatSums", "reorder-float-sums", "bool", "true",
           "Let a float sum be taken a chunk at a time">
  ];
  let dependentDialects = kLocalDialects;
}

def Recompute : Pass<"dtensor-recompute", "func::FuncOp"> {
  let summary = "Compute values again in place of keeping them";
  let description = [{
    Works on a per-device program: on what one loop stacks for another, as a scan
    does for its gradient, and on what a block holds across its peak. A minimum
    cut parts the values to keep from the ops to repeat, collectives included.
  }];
  let options = [
    MachineOption,
    Option<"price", "price", "double", "1e-12",
           "The seconds that it is worth to hold one byte less">
  ];
  let dependentDialects = kLocalDialects;
}

def Reannotate : Pass<"dtensor-reannotate", "ModuleOp"> {
  let summary = "Put a global program on another mesh, or open some layouts";
  let description = [{
    With `mesh`, that mesh takes the place of the program's own, if it has one.
    Layouts keep the names of their axes. `leave-open` drops annotations: `a0` is
    the layout of argument 0, `r0` that of result 0, and `c0` the first
    `dtensor.layout` op of a function.
  }];
  let options = [
    ListOption<"mesh", "mesh", "std::string", "Axes like x:2, major first">,
    ListOption<"leaveOpen", "leave-open", "std::string",
               "The annotations to drop">
  ];
  let dependentDialects = ["::mlir::dtensor::DTensorDialect"];
}

def GatherAgain : Pass<"dtensor-gather-again", "func::FuncOp"> {
  let summary = "Gather values again in place of keeping them";
  let description = [{
    A gathered value that waits long between two uses, as a weight does between
    the forward and the backward pass, is gathered a second time just before the
    later one. Those that wait longest go first.
  }];
  let options = [
    Option<"share", "share", "double", "1",
           "The share, by bytes, of such values to gather again">
  ];
}

def CheckBudget : Pass<"dtensor-check-budget", "ModuleOp"> {
  let summary = "Fail if a device sends too much, naming the largest collectives";
  let description = [{
    Counts the bytes of a per-device program as the report does, and changes
    nothing.
  }];
  let options = [
    Option<"maxBytes", "max-bytes", "int64_t", "0",
           "The most bytes that a device may send in a call">
  ];
}

def PrintReport : Pass<"dtensor-report", "ModuleOp"> {
  let summary = "List the collectives of a per-device program, with their reasons, and its costs";
  let description = [{
    Gives the bytes that a device sends, its flops and its predicted peak memory,
    and changes nothing. With a `machine` it also predicts the time of a call.
  }];
  let options = [
    MachineOption,
    Option<"json", "json", "bool", "false",
           "Write JSON, with an entry for each program">,
    Option<"file", "file", "std::string", "",
           "Where to write; - is standard output (default: standard error)">
  ];
}

defvar kRemarks = Option<"remarks", "remarks", "bool", "false",
  "Explain each rewrite, and each near miss">;
defvar kReorderFloatSums =
  Option<"reorderFloatSums", "reorder-float-sums", "bool", "true",
         "Allow the rewrites that change how float sums and products round">;

def AllReduceSumOptimization
    : Pass<"dtensor-allreduce-sum-optimization", "func::FuncOp"> {
  let summary = "Merge reductions, and move them out of loops";
  let description = [{
    Moves all-reduces and reduce-scatters forward through the ops that are
    linear in them, to where they send the fewest bytes: `AR(a) + AR(b)` becomes
    `AR(a + b)`, and `acc += AR(g)` in a loop becomes one reduction after it.
    The places are a cheapest cut between the reductions and the uses that need
    their true value, so the bytes never rise, but for a loop that makes fewer
    trips than expected. No collective ever moves into a region.
  }];
  let options = [
    Option<"sumReordering", "sum-reordering", "bool", "true",
           "Move reductions within their block">,
    Option<"lazyLoopReduce", "lazy-loop-reduce", "bool", "true",
           "Move reductions out of loops">,
    kReorderFloatSums, kRemarks
  ];
  let dependentDialects = kLocalDialects;
}

def AllReduceScatterOptimization
    : Pass<"dtensor-allreduce-scatter-optimization", "func::FuncOp"> {
  let summary = "Fuse all-reduces with the slices of their results";
  let description = [{
    If each device reads only its own block of an all-reduce, directly or
    through elementwise ops and reshapes, reduces only that block. Axes that are
    sliced but not reduced are sliced first, and those that are reduced but not
    sliced get an all-reduce of the block.
  }];
  let options = [kReorderFloatSums, kRemarks];
  let dependentDialects = kLocalDialects;
}

def AllReduceCombineOptimization
    : Pass<"dtensor-allreduce-combine-optimization", "func::FuncOp"> {
  let summary = "Batch independent collectives";
  let description = [{
    Joins the all-reduces, the all-gathers or the reduce-scatters of a block
    that agree in groups, reduction and element type, and do not depend on each
    other. Nothing moves past an op with a side effect, such as a send.
  }];
  let options = [
    Option<"combineBytes", "combine-bytes", "int64_t", "32 << 20",
           "The most bytes in one batch">,
    kRemarks
  ];
}

def CollectiveCleanup : Pass<"dtensor-collective-cleanup", "func::FuncOp"> {
  let summary = "Join, cancel and shrink neighbouring collectives";
  let description = [{
    Joins chains of all-reduces and of all-gathers, removes collectives whose
    result the devices already hold, and makes collectives move data before it
    is broadcast or widened, after it is narrowed, and with elements of four
    bits two to a byte. A loop whose entries are independent, as `vmap` makes
    them, stops on each device without a vote.
  }];
  let options = [kReorderFloatSums, kRemarks];
  let dependentDialects = kLocalDialects;
}

def MixedPrecisionReduce
    : Pass<"dtensor-mixed-precision-reduce", "func::FuncOp"> {
  let summary = "Sum bf16 in f32 over large groups";
  let description = [{
    A ring rounds once for each member, which bf16 soon shows. This pass trades
    twice the bytes for one rounding.
  }];
  let options = [
    Option<"maxGroupSize", "max-group-size", "int64_t", "8",
           "The largest group that still sums in bf16">,
    kRemarks
  ];
  let dependentDialects = kLocalDialects;
}

def Unpartition : Pass<"dtensor-unpartition", "ModuleOp"> {
  let summary = "Remove all layouts, leaving the program of a single device";
  let description = [{
    The result is the reference that `dtensor-run --check` compares with.
    Per-device functions are left as they are. Functions that send and receive
    keep their meshes, each shrunk to one device. A manual region means nothing
    on one device, so it keeps its mesh, and takes and gives whole tensors.
  }];
}

#endif // DTENSOR_TRANSFORMS_PASSES_TD
