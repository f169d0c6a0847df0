//===- Program.cpp - From text to a running program -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Driver/Program.h"

#include "NativeCode.h"
#include "Signature.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Conversion/Passes.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Pipelines/Pipelines.h"
#include "dtensor/Runtime/World.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Transforms/Prepare.h"
#include "dtensor/Utils/Source.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Support/raw_sha1_ostream.h"

using namespace mlir;
using namespace mlir::dtensor;
using dtensor_runtime::Image;

/// A source of this many bytes is worth a second thread.
static constexpr size_t kLargeSource = 1 << 15;

static thread_local const volatile int *stopFlag = nullptr;

void Program::setStopFlag(const volatile int *flag) { stopFlag = flag; }

namespace {
/// Fails the next pass once a flag is set.
class Stopper : public PassInstrumentation {
public:
  explicit Stopper(const volatile int &flag) : flag(flag) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (__atomic_load_n(&flag, __ATOMIC_RELAXED) == 0)
      return;
    emitError(op->getLoc(), "the compiler was interrupted");
    signalPassFailure(pass);
  }

private:
  const volatile int &flag;
};
} // namespace

LogicalResult Program::runPasses(ModuleOp module,
                                 function_ref<void(OpPassManager &)> build) {
  PassManager pm(module.getContext());
  build(pm);
  if (stopFlag)
    pm.addInstrumentation(std::make_unique<Stopper>(*stopFlag));
  // Verifying once is enough to stop a wrong program, and much quicker.
  pm.enableVerifier(false);
  return success(succeeded(pm.run(module)) && succeeded(verify(module)));
}

Program::Program(Extension given)
    : extension(std::move(given)), context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  if (extension.registerDialects)
    extension.registerDialects(registry);
  registerDialects(registry);
  registerTranslations(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
}

static std::string getCategory(Diagnostic &diagnostic) {
  for (const DiagnosticArgument &note : diagnostic.getMetadata())
    if (note.getKind() == DiagnosticArgument::DiagnosticArgumentKind::String)
      return note.getAsString().str();
  return "";
}

llvm::json::Value dtensor::toJSON(const Program::Remark &remark) {
  return withLocation(
      llvm::json::Object{
          {"severity", remark.isWarning ? "warning" : "remark"},
          {"category", remark.category},
          {"summary", toText(StringRef(remark.text).split('\n').first)},
          {"text", toText(remark.text)}},
      remark.loc);
}

llvm::Error Program::diagnose(function_ref<LogicalResult()> action) {
  std::string text, errors;
  llvm::raw_string_ostream os(text);
  SourceMgrDiagnosticHandler printer(sources, &context, os);
  ScopedDiagnosticHandler sorter(&context, [&](Diagnostic &diagnostic) {
    printer.emitDiagnostic(diagnostic.getLocation(), diagnostic.str(),
                           diagnostic.getSeverity());
    for (Diagnostic &note : diagnostic.getNotes())
      printer.emitDiagnostic(note.getLocation(), note.str(),
                             note.getSeverity());
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += text;
    else
      remarks.push_back(
          {diagnostic.getSeverity() == DiagnosticSeverity::Warning,
           getCategory(diagnostic), diagnostic.getLocation(),
           StringRef(text).rtrim().str()});
    text.clear();
  });
  if (succeeded(action()))
    return llvm::Error::success();
  return llvm::createStringError(StringRef(errors).rtrim());
}

llvm::Expected<std::unique_ptr<Program>>
Program::create(std::unique_ptr<llvm::MemoryBuffer> source,
                StringRef optionText, Extension extension) {
  std::unique_ptr<Program> program(new Program(std::move(extension)));
  PartitionOptions &options = program->partitionOptions;
  std::string complaint;
  llvm::raw_string_ostream os(complaint);
  if (failed(options.parseFromString(optionText, os)))
    return llvm::createStringError("bad partition options '" + optionText +
                                   "'" + (complaint.empty() ? "" : ": ") +
                                   StringRef(complaint).rtrim());

  if (llvm::Error error = prepareSource(std::move(source)).moveInto(source))
    return error;
  llvm::MemoryBufferRef text = *source;

  program->sources.AddNewSourceBuffer(std::move(source), SMLoc());
  auto partition = [&] {
    // A large program gets a second thread, which does not outlive this.
    llvm::DefaultThreadPool pool(llvm::hardware_concurrency(2));
    program->global = parseSourceFile<ModuleOp>(
        program->sources, {&program->context, /*verifyAfterParse=*/false});
    if (!program->global)
      return failure();
    auto copy = [&] { program->local = program->global->clone(); };
    if (text.getBufferSize() >= kLargeSource) {
      program->context.setThreadPool(pool);
      pool.async(copy);
    } else {
      copy();
    }
    LogicalResult status = verify(*program->global);
    pool.wait();
    if (succeeded(status))
      status = runPasses(*program->local, [&](OpPassManager &pm) {
        buildPartitionPipeline(pm, options);
      });
    program->context.disableMultithreading();
    return status;
  };
  llvm::Error error = program->diagnose(partition);
  if (!error)
    return program;
  if (std::string hint = getImportHint(text); !hint.empty())
    return llvm::joinErrors(std::move(error), llvm::createStringError(hint));
  return error;
}

SmallVector<std::string> Program::getEntries() {
  SetVector<StringRef> names;
  for (auto function : local->getOps<func::FuncOp>())
    if (function.isPublic())
      names.insert(getProgramName(function));
  return llvm::to_vector_of<std::string>(names);
}

FailureOr<SmallVector<func::FuncOp>> Program::findFunctions(ModuleOp module,
                                                            StringRef entry) {
  SmallVector<std::string> entries = getEntries();
  if (entry.empty())
    entry = entries.size() == 1 ? StringRef(entries.front()) : "main";
  for (auto function : module.getOps<func::FuncOp>())
    if (getProgramName(function) == entry)
      return getProgram(function);
  if (entries.empty())
    return module.emitError("the program has no public function");
  return module.emitError()
         << "there is no function '" << entry
         << "' to run; the public functions are: " << entries;
}

llvm::Error Program::prepareReport(StringRef entry,
                                   SmallVector<func::FuncOp> &functions,
                                   Machine &machine) {
  return diagnose([&]() -> LogicalResult {
    FailureOr<SmallVector<func::FuncOp>> found = findFunctions(*local, entry);
    FailureOr<Machine> parsed =
        Machine::parse(partitionOptions.getMachineSettings(), local->getLoc());
    if (failed(found) || failed(parsed))
      return failure();
    functions = std::move(*found);
    machine = std::move(*parsed);
    MeshAttr mesh = getOwnMesh(functions.front());
    return mesh ? machine.verifyFor(functions.front(), mesh) : success();
  });
}

llvm::Expected<llvm::json::Value> Program::getTotals(StringRef entry) {
  SmallVector<func::FuncOp> functions;
  Machine machine;
  if (llvm::Error error = prepareReport(entry, functions, machine))
    return error;
  return describeTotals(Report(functions));
}

llvm::Expected<llvm::json::Value> Program::getReport(StringRef entry) {
  SmallVector<func::FuncOp> functions;
  Machine machine;
  if (llvm::Error error = prepareReport(entry, functions, machine))
    return error;
  llvm::json::Value report = toJSON(Report(functions));
  std::optional<Schedule> schedule = Schedule::get(functions, machine);
  (*report.getAsObject())["time"] = schedule ? toJSON(*schedule) : nullptr;
  if (auto source =
          global->lookupSymbol<func::FuncOp>(getProgramName(functions.front())))
    (*report.getAsObject())["annotations"] = describeAnnotations(source);
  return report;
}

llvm::Expected<OwningOpRef<ModuleOp>> Program::getStableHLO(StringRef entry) {
  OwningOpRef<ModuleOp> module;
  auto convert = [&]() -> LogicalResult {
    FailureOr<SmallVector<func::FuncOp>> functions =
        findFunctions(*local, entry);
    if (failed(functions) || failed(verifyNoCalls(*functions)))
      return failure();
    module = local->cloneWithoutRegions();
    module->getBodyRegion().emplaceBlock();
    for (func::FuncOp function : *functions)
      module->push_back(function.clone());
    if (failed(runPasses(*module, buildToStableHLOPipeline)))
      return failure();
    (*module->getOps<func::FuncOp>().begin()).setName("main");
    return success();
  };
  if (llvm::Error error = diagnose(convert))
    return error;
  return module;
}

static LogicalResult verifyFewRanks(ArrayRef<func::FuncOp> functions) {
  size_t count = 0;
  for (func::FuncOp function : functions)
    if (MeshAttr mesh = getOwnMesh(function))
      count += mesh.getNumDevices();
  std::string complaint = dtensor_runtime::checkNumThreads(count);
  return complaint.empty() ? success()
                           : emitError(functions.front()->getLoc(), complaint);
}

static uint64_t getFingerprint(ModuleOp module, const Image &image) {
  llvm::raw_sha1_ostream os;
  os.SetBuffered();
  module.print(os, OpPrintingFlags().assumeVerified());
  os << image.serialize();
  return llvm::support::endian::read64le(os.sha1().data());
}

llvm::Expected<Image> Program::lower(ModuleOp module, StringRef entry,
                                     const CodeOptions &options, Emit emit) {
  Image image;
  image.target = options.target;
  auto build = [&]() -> LogicalResult {
    FailureOr<SmallVector<func::FuncOp>> functions =
        findFunctions(module, entry);
    if (failed(functions) ||
        (options.isForThreads && failed(verifyFewRanks(*functions))) ||
        failed(describeSignature(*functions, image)) ||
        failed(verifyNoCalls(*functions)))
      return failure();

    OwningOpRef<ModuleOp> lowered = extractStages(*functions);
    image.fingerprint = getFingerprint(*lowered, image);
    LoweringOptions lowering;
    lowering.gpu = options.isGpu();
    if (failed(runPasses(*lowered, [&](OpPassManager &pm) {
          if (extension.addLowering)
            extension.addLowering(pm);
          if (options.isPlain)
            return buildPlainPlanMemoryPipeline(pm);
          buildToLMHLOPipeline(pm, lowering);
          buildPlanMemoryPipeline(pm, lowering);
        })))
      return failure();
    SmallVector<std::string> names;
    for (auto [stage, function] :
         llvm::zip_equal(image.stages, lowered->getOps<func::FuncOp>())) {
      stage.arenaBytes =
          cast<MemRefType>(function.getArgumentTypes().back()).getNumElements();
      names.push_back(function.getName().str());
    }

    if (failed(runPasses(*lowered, [&](OpPassManager &pm) {
          if (options.isPlain)
            return buildPlainEmitLLVMPipeline(pm);
          buildEmitLLVMPipeline(pm, lowering);
        })))
      return failure();
    llvm::Expected<NativeCode> code =
        NativeCode::create(*lowered, names, options);
    if (llvm::Error error =
            code ? emit(std::move(*code), image) : code.takeError())
      return module.emitError(llvm::toString(std::move(error)));
    return success();
  };
  if (llvm::Error error = diagnose(build))
    return error;
  return image;
}

llvm::Expected<ProgramMemory> Program::getMemory(StringRef entry) {
  FailureOr<ProgramMemory> memory;
  auto profile = [&]() -> LogicalResult {
    FailureOr<SmallVector<func::FuncOp>> functions =
        findFunctions(*local, entry);
    return succeeded(functions) ? memory = ProgramMemory::getChecked(*functions)
                                : memory;
  };
  if (llvm::Error error = diagnose(profile))
    return error;
  return std::move(*memory);
}

llvm::Expected<Image> Program::compile(StringRef entry,
                                       const CodeOptions &options) {
  return lower(*local, entry, options, jitCompile);
}

llvm::Expected<OwningOpRef<ModuleOp>> Program::isolate(StringRef entry) {
  OwningOpRef<ModuleOp> module = global->clone();
  auto prepare = [&]() -> LogicalResult {
    FailureOr<SmallVector<func::FuncOp>> parts = findFunctions(*local, entry);
    if (failed(parts) || failed(inlineCalls(*module)))
      return failure();
    auto function =
        module->lookupSymbol<func::FuncOp>(getProgramName(parts->front()));
    if (!function || isPerDevice(function)) {
      module = nullptr;
      return success();
    }
    for (func::FuncOp other : llvm::to_vector(module->getOps<func::FuncOp>()))
      if (other != function)
        other.erase();
    if (parts->size() > 1)
      return success();
    return runPasses(*module, [&](OpPassManager &pm) {
      buildLayoutPipeline(pm, partitionOptions);
    });
  };
  if (llvm::Error error = diagnose(prepare))
    return error;
  return module;
}

llvm::Expected<std::pair<Image, Image>>
Program::compileVariant(ModuleOp variant, const CodeOptions &options) {
  auto function = *variant.getOps<func::FuncOp>().begin();
  PartitionOptions unlimited;
  unlimited.copyOptionValuesFrom(partitionOptions);
  unlimited.memoryLimit = unlimited.maxBytes = -1;
  if (getNamedMeshes(function).size() < 2)
    unlimited.solve = false;

  OwningOpRef<ModuleOp> partitioned = variant.clone();
  if (llvm::Error error = diagnose([&] {
        return runPasses(*partitioned, [&](OpPassManager &pm) {
          buildPartitionPipeline(pm, unlimited);
        });
      }))
    return error;
  std::pair<Image, Image> images;
  if (llvm::Error error =
          lower(*partitioned, function.getName(), options, jitCompile)
              .moveInto(images.first))
    return error;
  if (llvm::Error error = lowerReference(variant, function.getName(), {},
                                         /*isWide=*/false, jitCompile)
                              .moveInto(images.second))
    return error;
  return images;
}

llvm::Expected<std::string> Program::emitObject(StringRef entry,
                                                const CodeOptions &options,
                                                bool ofReference, bool isWide) {
  std::string object;
  using dtensor_runtime::ImageRole;
  ImageRole role = !ofReference ? ImageRole::Program
                   : isWide     ? ImageRole::WideReference
                                : ImageRole::Reference;
  auto emit = [&](NativeCode code, Image &image) {
    return dtensor::emitObject(std::move(code), image, entry, role)
        .moveInto(object);
  };
  llvm::Expected<Image> image =
      ofReference ? lowerReference(*global, entry, options, isWide, emit)
                  : lower(*local, entry, options, emit);
  if (!image)
    return image.takeError();
  return object;
}

llvm::Expected<std::string> Program::emitPtx(StringRef entry,
                                             const CodeOptions &options) {
  std::string ptx;
  auto emit = [&](NativeCode code, Image &) {
    ptx = std::move(code.ptx);
    return llvm::Error::success();
  };
  if (llvm::Error error = lower(*local, entry, options, emit).takeError())
    return error;
  return ptx;
}
