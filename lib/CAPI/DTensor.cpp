//===- DTensor.cpp - The C interface --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor-c/DTensor.h"

#include "dtensor/Analysis/Machine.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Driver/Compiler.h"
#include "dtensor/Runner/Check.h"
#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/Executable.h"
#include "dtensor/Support/Limits.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <mutex>
#include <shared_mutex>

using namespace dtensor_runtime;
using mlir::dtensor::Program;
using mlir::dtensor::unwrap;

struct DTensorProgram {
  std::unique_ptr<Program> program;
  /// A program's context serves one thread at a time.
  std::mutex mutex = {};
};

struct DTensorExecutable : Executable {
  using Executable::Executable;
};

struct DTensorArray {
  ShardedArray array;
  /// Shared by readers, and held alone by the step that the array is donated
  /// to.
  mutable std::shared_mutex mutex = {};
};

namespace {
/// Locks the arguments of a step, in the order of their addresses.
class ArgumentLocks {
public:
  ArgumentLocks(llvm::ArrayRef<DTensorArray *> arrays, const Image &image) {
    std::map<DTensorArray *, bool> isDonated;
    for (auto [array, argument] : llvm::zip(arrays, image.arguments))
      isDonated[array] |= argument.isDonated;
    for (auto [array, donated] : isDonated) {
      if (donated)
        writing.emplace_back(array->mutex);
      else
        reading.emplace_back(array->mutex);
    }
  }

private:
  std::vector<std::unique_lock<std::shared_mutex>> writing;
  std::vector<std::shared_lock<std::shared_mutex>> reading;
};
} // namespace

static thread_local std::string lastError;

/// Makes the containers of LLVM, which use `malloc`, throw as `new` does. They
/// would otherwise abort.
static void throwWhenOutOfMemory() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { throw std::bad_alloc(); });
  });
}

/// Runs `action`. If it throws, keeps the message and returns null or false.
template <typename Action>
static auto guard(Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
  } catch (const std::exception &error) {
    lastError = error.what();
  }
  return {};
}

static void verifySize(size_t size, ElementType type, const Shape &shape) {
  if (size != getNumBytes(type, shape))
    throw Error(describe(type, shape) + " does not take " +
                std::to_string(size) + " bytes");
}

static void print(mlir::ModuleOp module, DTensorStringCallback callback,
                  void *context, bool hasLocations = false) {
  std::string text;
  llvm::raw_string_ostream os(text);
  module.print(os, mlir::OpPrintingFlags().assumeVerified().enableDebugInfo(
                       hasLocations));
  callback(text.data(), text.size(), context);
}

static bool print(const llvm::json::Value &value,
                  DTensorStringCallback callback, void *context) {
  std::string text = llvm::formatv("{0}", value);
  callback(text.data(), text.size(), context);
  return true;
}

const char *dtensorGetError() { return lastError.c_str(); }

void dtensorGetLimits(DTensorStringCallback callback, void *context) {
  namespace limits = mlir::dtensor::limits;
  print(llvm::json::Object{{"rank", limits::kRank},
                           {"tensor_bytes", limits::kBytes},
                           {"loop_depth", limits::kLoopDepth},
                           {"inlined_ops", limits::kInlinedOps},
                           {"devices", mlir::dtensor::MeshAttr::kMaxDevices},
                           {"nesting", limits::kNesting}},
        callback, context);
}

void dtensorGetMachinePresets(DTensorStringCallback callback, void *context) {
  using llvm::json::Object;
  llvm::json::Array presets;
  for (const auto &[name, facts] : mlir::dtensor::getMachinePresets()) {
    llvm::json::Array all;
    for (auto [key, value, source] : facts)
      all.push_back(Object{{"key", key}, {"value", value}, {"source", source}});
    presets.push_back(Object{{"name", name}, {"facts", std::move(all)}});
  }
  print(std::move(presets), callback, context);
}

bool dtensorDescribeAttribute(const char *text, size_t size,
                              DTensorStringCallback callback, void *context) {
  using namespace mlir::dtensor;
  return guard([&] {
    mlir::MLIRContext own(mlir::MLIRContext::Threading::DISABLED);
    own.loadDialect<DTensorDialect>();
    std::string complaint = "expected a mesh or a layout";
    own.getDiagEngine().registerHandler(
        [&](mlir::Diagnostic &diagnostic) { complaint = diagnostic.str(); });
    mlir::Attribute attr = mlir::parseAttribute({text, size}, &own);
    auto layout = llvm::dyn_cast_if_present<LayoutAttr>(attr);
    auto mesh =
        layout ? layout.getMesh() : llvm::dyn_cast_if_present<MeshAttr>(attr);
    if (!mesh)
      throw Error(complaint);
    return print(
        llvm::json::Object{{"mesh", toJSON(mesh)}, {"layout", toJSON(layout)}},
        callback, context);
  });
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

void dtensorSetStopFlag(const volatile int *stop) {
  Program::setStopFlag(stop);
}

DTensorProgram *dtensorProgramCreate(const char *source, size_t size,
                                     const char *options) {
  return dtensorProgramCreateNamed(source, size, options, "<program>");
}

DTensorProgram *dtensorProgramCreateNamed(const char *source, size_t size,
                                          const char *options,
                                          const char *name) {
  throwWhenOutOfMemory();
  return guard([&] {
    auto buffer = llvm::MemoryBuffer::getMemBufferCopy({source, size}, name);
    return new DTensorProgram{
        unwrap(Program::create(std::move(buffer), options))};
  });
}

void dtensorProgramDestroy(DTensorProgram *program) { delete program; }

void dtensorProgramPrintGlobal(DTensorProgram *program,
                               DTensorStringCallback callback, void *context) {
  std::lock_guard lock(program->mutex);
  print(program->program->getGlobalModule(), callback, context);
}

void dtensorProgramPrintLocal(DTensorProgram *program,
                              DTensorStringCallback callback, void *context) {
  std::lock_guard lock(program->mutex);
  print(program->program->getLocalModule(), callback, context);
}

bool dtensorProgramPrintStableHLO(DTensorProgram *program,
                                  DTensorStringCallback callback,
                                  void *context) {
  return guard([&] {
    std::lock_guard lock(program->mutex);
    print(*unwrap(program->program->getStableHLO()), callback, context,
          /*hasLocations=*/true);
    return true;
  });
}

void dtensorProgramGetRemarks(DTensorProgram *program,
                              DTensorStringCallback callback, void *context) {
  std::lock_guard lock(program->mutex);
  for (const Program::Remark &remark : program->program->getRemarks())
    callback(remark.text.data(), remark.text.size(), context);
}

bool dtensorProgramGetDiagnostics(DTensorProgram *program,
                                  DTensorStringCallback callback,
                                  void *context) {
  return guard([&] {
    std::lock_guard lock(program->mutex);
    return print(llvm::json::Array(program->program->getRemarks()), callback,
                 context);
  });
}

bool dtensorProgramGetReport(DTensorProgram *program,
                             DTensorStringCallback callback, void *context) {
  return guard([&] {
    std::lock_guard lock(program->mutex);
    return print(unwrap(program->program->getReport()), callback, context);
  });
}

bool dtensorProgramGetTotals(DTensorProgram *program,
                             DTensorStringCallback callback, void *context) {
  return guard([&] {
    std::lock_guard lock(program->mutex);
    return print(unwrap(program->program->getTotals()), callback, context);
  });
}

bool dtensorProgramGetPeakMemory(DTensorProgram *program, size_t *bytes) {
  return guard([&] {
    std::lock_guard lock(program->mutex);
    *bytes = unwrap(program->program->getMemory()).peakBytes;
    return true;
  });
}

bool dtensorProgramGetMemoryReport(DTensorProgram *program,
                                   DTensorStringCallback callback,
                                   void *context) {
  return guard([&] {
    std::lock_guard lock(program->mutex);
    return print(toJSON(unwrap(program->program->getMemory())), callback,
                 context);
  });
}

DTensorExecutable *dtensorProgramCompile(DTensorProgram *program) {
  return dtensorProgramCompileFor(program, "threads", "cpu");
}

DTensorExecutable *dtensorProgramCompileFor(DTensorProgram *program,
                                            const char *transport,
                                            const char *target) {
  return guard([&] {
    mlir::dtensor::CodeOptions options;
    options.setTarget(target, transport);
    options.isForThreads = llvm::StringRef(transport) == "threads";
    World &world = World::get(transport);
    std::lock_guard lock(program->mutex);
    Image image = unwrap(program->program->compile("", options));
    return new DTensorExecutable(std::move(image), world);
  });
}

bool dtensorGetProcess(const char *transport, size_t *process, size_t *count) {
  return guard([&] {
    World &world = World::get(transport);
    *process = world.getProcess();
    *count = world.getNumProcesses();
    return true;
  });
}

//===----------------------------------------------------------------------===//
// Executables
//===----------------------------------------------------------------------===//

void dtensorExecutableDestroy(DTensorExecutable *executable) {
  delete executable;
}

size_t dtensorExecutableGetNumResults(const DTensorExecutable *executable) {
  return executable->getImage().results.size();
}

size_t dtensorExecutableGetNumRanks(const DTensorExecutable *executable) {
  return executable->getImage().getNumDevices();
}

void dtensorExecutableGetStats(const DTensorExecutable *executable,
                               DTensorRankStats *stats) {
  for (const RankStats &rank : executable->getStats())
    *stats++ = {rank.bytesSent, rank.bytesReceived, rank.seconds,
                rank.communicationSeconds};
}

DTensorArray *dtensorExecutablePlace(const DTensorExecutable *executable,
                                     size_t index, const void *data,
                                     size_t size) {
  return guard([&] {
    if (index >= executable->getImage().arguments.size())
      throw Error("the program has no argument " + std::to_string(index));
    const auto &spec = executable->getImage().arguments[index].spec;
    verifySize(size, spec->type, spec->shape);
    return new DTensorArray{
        {executable->getWorld(), spec, static_cast<const std::byte *>(data)}};
  });
}

bool dtensorExecutableAccepts(const DTensorExecutable *executable, size_t index,
                              const DTensorArray *array) {
  const auto &arguments = executable->getImage().arguments;
  return index < arguments.size() &&
         array->array.fits(executable->getWorld(), *arguments[index].spec);
}

bool dtensorExecutableRun(DTensorExecutable *executable,
                          DTensorArray *const *arguments, size_t numArguments,
                          DTensorArray **results) {
  return dtensorExecutableRunUntil(executable, arguments, numArguments, results,
                                   nullptr);
}

bool dtensorExecutableRunUntil(DTensorExecutable *executable,
                               DTensorArray *const *arguments,
                               size_t numArguments, DTensorArray **results,
                               const volatile int *stop) {
  return guard([&] {
    std::vector<ShardedArray *> arrays(numArguments);
    for (size_t index = 0; index < numArguments; ++index)
      arrays[index] = &arguments[index]->array;
    ArgumentLocks locks({arguments, numArguments}, executable->getImage());
    for (ShardedArray &result : executable->run(arrays, stop))
      *results++ = new DTensorArray{std::move(result)};
    return true;
  });
}

bool dtensorExecutableCheck(DTensorExecutable *executable,
                            DTensorProgram *program,
                            DTensorArray *const *arguments, size_t numArguments,
                            double tolerance) {
  return guard([&] {
    std::vector<ShardedArray> copies;
    std::vector<HostArray> inputs;
    for (DTensorArray *argument : llvm::ArrayRef(arguments, numArguments)) {
      std::shared_lock lock(argument->mutex);
      copies.push_back(argument->array.copy());
      inputs.push_back(argument->array.gather());
    }
    Outcome outcome(executable->consume(std::move(copies)));
    auto place = [&](const Executable &version) {
      std::vector<ShardedArray> placed;
      for (auto [argument, input] :
           llvm::zip_equal(version.getImage().arguments, inputs))
        placed.emplace_back(version.getWorld(), argument.spec,
                            input.buffer.data());
      return placed;
    };

    std::lock_guard lock(program->mutex);
    mlir::dtensor::CodeOptions options;
    options.target = executable->getImage().target;
    mlir::dtensor::Compiler compiler(*program->program, options);
    std::vector<std::string> lines =
        Check{compiler, "", place, tolerance}.run(outcome);
    if (!lines.empty())
      throw Error(llvm::join(lines, "\n"));
    return true;
  });
}

//===----------------------------------------------------------------------===//
// Arrays
//===----------------------------------------------------------------------===//

void dtensorArrayDestroy(DTensorArray *array) { delete array; }

DTensorArray *dtensorArrayCopy(const DTensorArray *array) {
  std::shared_lock lock(array->mutex);
  return guard([&] { return new DTensorArray{array->array.copy()}; });
}

bool dtensorArrayIsDeleted(const DTensorArray *array) {
  std::shared_lock lock(array->mutex);
  return array->array.isDeleted();
}

const char *dtensorArrayGetLayout(const DTensorArray *array) {
  return array->array.getSpec().layout.c_str();
}

size_t dtensorArrayGetNumShards(const DTensorArray *array) {
  return array->array.getSpec().shards.size();
}

const int64_t *dtensorArrayGetShardShape(const DTensorArray *array,
                                         size_t *rank) {
  const Shape &shape = array->array.getSpec().blockShape;
  *rank = shape.size();
  return shape.data();
}

bool dtensorArrayGather(const DTensorArray *array, void *data, size_t size) {
  return guard([&] {
    const TensorSpec &spec = array->array.getSpec();
    verifySize(size, spec.type, spec.shape);
    std::shared_lock lock(array->mutex);
    array->array.gather(static_cast<std::byte *>(data));
    return true;
  });
}

bool dtensorArrayGetShard(const DTensorArray *array, size_t shard, void *data,
                          size_t size) {
  return guard([&] {
    const TensorSpec &spec = array->array.getSpec();
    verifySize(size, spec.type, spec.blockShape);
    std::shared_lock lock(array->mutex);
    array->array.readBlock(shard, static_cast<std::byte *>(data));
    return true;
  });
}
