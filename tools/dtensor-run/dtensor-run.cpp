//===- dtensor-run.cpp - Partitions, compiles and runs --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Inputs.h"
#include "dtensor/Driver/Program.h"
#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/Npy.h"

#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace dtensor_runtime;
using mlir::dtensor::Program;
namespace cl = llvm::cl;

namespace {
enum class TransportKind { Threads };

struct Options {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> file{cl::Positional, cl::desc("<file>"), cl::init("-"),
                            cl::cat(category)};
  cl::opt<std::string> entry{
      "entry",
      cl::desc("The function to run (default: main, or the only public one)"),
      cl::cat(category)};
  cl::opt<bool> all{"all", cl::desc("Run every public function"),
                    cl::cat(category)};
  cl::opt<std::string> partition{"partition-options",
                                 cl::desc("The options of --dtensor-partition"),
                                 cl::cat(category)};
  cl::opt<std::string> inputs{
      "inputs", cl::value_desc("file.npz"),
      cl::desc("The arguments (default: seeded random ones)"),
      cl::cat(category)};
  cl::opt<uint64_t> seed{"seed", cl::desc("The seed of the random arguments"),
                         cl::cat(category)};
  cl::opt<std::string> outputs{"outputs", cl::value_desc("file.npz"),
                               cl::desc("Where to save the results"),
                               cl::cat(category)};
  cl::opt<bool> print{"print", cl::desc("Print the elements of the results"),
                      cl::cat(category)};
  cl::opt<TransportKind> transport{
      "transport", cl::desc("How devices communicate"),
      cl::values(clEnumValN(TransportKind::Threads, "threads",
                            "a thread for each device")),
      cl::cat(category)};
  cl::opt<bool> check{"check",
                      cl::desc("Also run the program unpartitioned (a "
                               "per-device program: unoptimized), "
                               "and exit with 1 on a difference"),
                      cl::cat(category)};
  cl::opt<double> tolerance{"tolerance",
                            cl::desc("For --check: the largest error, relative "
                                     "to the largest magnitude in a result "
                                     "(default: by element type)"),
                            cl::cat(category)};
  cl::opt<bool> bench{"bench", cl::desc("Time repeated steps"),
                      cl::cat(category)};
};

/// An error whose text is already a diagnostic, with a location.
struct Diagnostics : Error {
  using Error::Error;
};
} // namespace

template <typename T>
static T unwrap(llvm::Expected<T> expected) {
  if (!expected)
    throw Diagnostics(llvm::toString(expected.takeError()));
  return std::move(*expected);
}

static std::vector<ShardedArray> runStep(Executable &executable,
                                         const std::vector<HostArray> &inputs) {
  std::vector<ShardedArray> arguments;
  for (auto [argument, input] :
       llvm::zip_equal(executable.getImage().arguments, inputs))
    arguments.emplace_back(argument.spec, input.buffer.data());
  auto pointers = llvm::make_pointer_range(arguments);
  return executable.run({pointers.begin(), pointers.end()});
}

/// The largest value of `field` among the ranks, in the last step.
static double getWorst(const Executable &executable, double RankStats::*field) {
  double worst = 0;
  for (const RankStats &rank : executable.getStats())
    worst = std::max(worst, rank.*field);
  return worst;
}

static void bench(Executable &executable,
                  const std::vector<HostArray> &inputs) {
  std::vector<double> times;
  for (double total = 0; times.size() < 5 || (total < 1 && times.size() < 1000);
       total += times.back()) {
    runStep(executable, inputs);
    times.push_back(getWorst(executable, &RankStats::seconds));
  }
  llvm::sort(times);
  llvm::outs() << llvm::formatv(
      "step: median {0:F3} ms, least {1:F3} ms, of {2} steps\n",
      1e3 * times[times.size() / 2], 1e3 * times.front(), times.size());
}

static bool check(const Options &options, Executable &reference,
                  const std::vector<HostArray> &inputs,
                  const std::vector<ShardedArray> &results) {
  bool agrees = true;
  for (auto [index, result, expected] :
       llvm::enumerate(results, runStep(reference, inputs))) {
    double tolerance = options.tolerance.getNumOccurrences()
                           ? options.tolerance
                           : getDefaultTolerance(result.getSpec().type);
    std::string difference =
        findDifference(result.gather(), expected.gather(), tolerance);
    if (difference.empty())
      difference = result.findDrift();
    if (difference.empty())
      continue;
    llvm::WithColor::error() << "result " << index << " " << difference << "\n";
    agrees = false;
  }
  llvm::outs() << (agrees ? "check passed\n" : "check FAILED\n");
  return agrees;
}

/// Returns false if the check fails.
static bool runEntry(const Options &options, Program &program,
                     llvm::StringRef entry) {
  Executable executable(unwrap(program.compile(entry)));
  const Image &image = executable.getImage();
  std::vector<HostArray> inputs = options.inputs.empty()
                                      ? drawInputs(image, options.seed)
                                      : loadInputs(image, options.inputs);
  std::vector<ShardedArray> results = runStep(executable, inputs);
  llvm::outs() << llvm::formatv(
      "{0}{1}{2} devices, {3:F0} bytes sent per device\n", entry,
      entry.empty() ? "" : ": ", image.devices.back() + 1,
      getWorst(executable, &RankStats::bytesSent));

  std::vector<HostArray> outputs;
  for (const ShardedArray &result : results) {
    const HostArray &output = outputs.emplace_back(result.gather());
    llvm::outs() << "result " << outputs.size() - 1 << ": "
                 << describe(output.type, output.shape)
                 << (options.print ? " = " + format(output) : "") << "\n";
  }
  if (!options.outputs.empty())
    saveArrays(options.outputs, outputs);
  if (options.bench)
    bench(executable, inputs);
  if (!options.check)
    return true;
  Executable reference(unwrap(program.compileReference(entry)));
  return check(options, reference, inputs, results);
}

static bool run(const Options &options) {
  if (options.all && !(options.entry.empty() && options.outputs.empty()))
    throw Error("--all cannot be combined with --entry or --outputs");
  std::string complaint;
  auto source = mlir::openInputFile(options.file, &complaint);
  if (!source)
    throw Error(complaint);
  std::unique_ptr<Program> program =
      unwrap(Program::create(std::move(source), options.partition));
  for (const std::string &remark : program->getRemarks())
    llvm::errs() << remark << "\n";

  if (!options.all)
    return runEntry(options, *program, options.entry);
  bool agrees = true;
  for (const std::string &entry : program->getEntries())
    agrees &= runEntry(options, *program, entry);
  return agrees;
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Partitions, compiles and runs a tensor program\n");
  try {
    return run(options) ? 0 : 1;
  } catch (const Diagnostics &diagnostics) {
    llvm::errs() << diagnostics.what() << "\n";
  } catch (const std::exception &error) {
    llvm::WithColor::error() << error.what() << "\n";
  }
  return 1;
}
