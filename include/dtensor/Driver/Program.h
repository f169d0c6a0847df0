//===- Program.h - From text to a running program -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DRIVER_PROGRAM_H
#define DTENSOR_DRIVER_PROGRAM_H

#include "dtensor/Analysis/Machine.h"
#include "dtensor/Analysis/Memory.h"
#include "dtensor/Driver/CodeOptions.h"
#include "dtensor/Pipelines/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::dtensor {

struct NativeCode;

/// What a project with ops of its own adds to the compiler.
struct Extension {
  /// Adds dialects and expanders. It goes first, so its expanders win.
  std::function<void(DialectRegistry &)> registerDialects;
  /// Adds passes that run on a per-device module before code is made of it.
  std::function<void(OpPassManager &)> addLowering;
};

/// A module and its partitioned form. Errors come back as the text of MLIR's
/// diagnostics, with their locations.
///
/// An *entry* names a function of the source. Empty means `main`, or the only
/// public function.
class Program {
public:
  /// Parses text or bytecode, and runs `--dtensor-partition` with `options`.
  static llvm::Expected<std::unique_ptr<Program>>
  create(std::unique_ptr<llvm::MemoryBuffer> source, StringRef options = "",
         Extension extension = {});

  /// Makes whatever this thread partitions or compiles fail at the next pass
  /// once `*flag` is nonzero. Null watches nothing.
  static void setStopFlag(const volatile int *flag);

  ModuleOp getGlobalModule() { return *global; }
  ModuleOp getLocalModule() { return *local; }

  struct Remark {
    bool isWarning;
    /// Such as `gather`, or empty.
    std::string category;
    Location loc;
    /// As the tools print it, with the line of source that it quotes.
    std::string text;
  };

  /// The remarks and warnings so far.
  ArrayRef<Remark> getRemarks() const { return remarks; }

  /// The names of the public functions.
  SmallVector<std::string> getEntries();

  /// The collectives of `entry`, and the most that one device sends and
  /// computes.
  llvm::Expected<llvm::json::Value> getReport(StringRef entry = "");
  /// Only the totals of that report, which take far less time.
  llvm::Expected<llvm::json::Value> getTotals(StringRef entry = "");

  /// The per-device program of `entry` as StableHLO, with it as `@main`.
  llvm::Expected<OwningOpRef<ModuleOp>> getStableHLO(StringRef entry = "");

  /// The predicted memory of `entry`.
  llvm::Expected<ProgramMemory> getMemory(StringRef entry = "");

  llvm::Expected<dtensor_runtime::Image>
  compile(StringRef entry = "", const CodeOptions &options = {});

  /// Compiles what `entry` must agree with: a global function on one device, or
  /// a per-device function as it is, in plain loops. A program that is too
  /// large for those gets the usual code, and a warning among the remarks. A
  /// *wide* reference computes in `f64`, and so shows how much the other one
  /// rounds.
  llvm::Expected<dtensor_runtime::Image> compileReference(StringRef entry = "",
                                                          bool isWide = false);

  /// A copy of the global function `entry` alone, with its calls inlined and,
  /// on one mesh, its layouts chosen. Null for a per-device function.
  llvm::Expected<OwningOpRef<ModuleOp>> isolate(StringRef entry);

  /// Compiles an edited result of `isolate`, which keeps the layouts that it
  /// has; and its reference.
  llvm::Expected<std::pair<dtensor_runtime::Image, dtensor_runtime::Image>>
  compileVariant(ModuleOp variant, const CodeOptions &options);
  llvm::Expected<dtensor_runtime::Image> compileWideVariant(ModuleOp variant);

  /// The contents of an object file for `linkProgram`.
  llvm::Expected<std::string> emitObject(StringRef entry,
                                         const CodeOptions &options,
                                         bool ofReference = false,
                                         bool isWide = false);
  llvm::Expected<std::string> emitPtx(StringRef entry,
                                      const CodeOptions &options);

private:
  /// Takes the code of an image.
  using Emit = function_ref<llvm::Error(NativeCode, dtensor_runtime::Image &)>;
  explicit Program(Extension extension);

  static LogicalResult runPasses(ModuleOp module,
                                 function_ref<void(OpPassManager &)> build);

  /// Runs `action`, and turns the diagnostics of its failure into an error.
  llvm::Error diagnose(function_ref<LogicalResult()> action);

  /// The functions of `module` that make up `entry`.
  FailureOr<SmallVector<func::FuncOp>> findFunctions(ModuleOp module,
                                                     StringRef entry);

  /// Finds the functions of `entry`, and the machine, which must suit them.
  llvm::Error prepareReport(StringRef entry,
                            SmallVector<func::FuncOp> &functions,
                            Machine &machine);

  llvm::Expected<dtensor_runtime::Image> lower(ModuleOp module, StringRef entry,
                                               const CodeOptions &options,
                                               Emit emit);
  llvm::Expected<dtensor_runtime::Image> lowerReference(ModuleOp module,
                                                        StringRef entry,
                                                        CodeOptions options,
                                                        bool isWide, Emit emit);

  Extension extension;
  PartitionOptions partitionOptions;
  MLIRContext context;
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> global, local;
  SmallVector<Remark, 0> remarks;
};

llvm::json::Value toJSON(const Program::Remark &remark);

} // namespace mlir::dtensor

#endif // DTENSOR_DRIVER_PROGRAM_H
