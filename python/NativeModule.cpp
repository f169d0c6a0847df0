//===- NativeModule.cpp - The module dtensor._native ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Interrupts.h"
#include "dtensor-c/DTensor.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <stdexcept>

namespace nb = nanobind;
using namespace nb::literals;

namespace {
/// Becomes a `dtensor.Error`.
struct Failure : std::runtime_error {
  Failure() : std::runtime_error(dtensorGetError()) {}
};

template <typename T>
T check(T result) {
  if (!result)
    throw Failure();
  return result;
}

template <typename T, void (*Destroy)(T *)>
class Handle {
public:
  explicit Handle(T *pointer) : pointer(check(pointer), Destroy) {}
  T *get() const { return pointer.get(); }

private:
  std::unique_ptr<T, void (*)(T *)> pointer;
};

using Program = Handle<DTensorProgram, dtensorProgramDestroy>;
using Executable = Handle<DTensorExecutable, dtensorExecutableDestroy>;
using Array = Handle<DTensorArray, dtensorArrayDestroy>;

template <typename Byte>
using Bytes = nb::ndarray<Byte, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
struct StopFlag {
  int value = 0;
};

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
} // namespace

/// The pieces of text that `function` gives to its callback.
template <auto Function>
static std::vector<std::string> collect(const Program &program) {
  std::vector<std::string> pieces;
  auto append = [](const char *text, size_t size, void *context) {
    static_cast<std::vector<std::string> *>(context)->emplace_back(text, size);
  };
  Function(program.get(), append, &pieces);
  return pieces;
}

template <auto Function>
static std::string getText(const Program &program) {
  std::vector<std::string> pieces = collect<Function>(program);
  check(!pieces.empty());
  return std::move(pieces.front());
}

static void assignText(const char *text, size_t size, void *context) {
  static_cast<std::string *>(context)->assign(text, size);
}

static std::vector<DTensorRankStats> getStats(const Executable &executable) {
  std::vector<DTensorRankStats> stats(
      dtensorExecutableGetNumRanks(executable.get()));
  dtensorExecutableGetStats(executable.get(), stats.data());
  return stats;
}

static std::vector<DTensorArray *> getPointers(const nb::list &arrays) {
  std::vector<DTensorArray *> pointers;
  for (nb::handle array : arrays)
    pointers.push_back(nb::cast<const Array &>(array).get());
  return pointers;
}

static void checkAgainst(const Executable &executable, const Program &program,
                         const nb::list &arguments, double tolerance) {
  std::vector<DTensorArray *> inputs = getPointers(arguments);
  nb::gil_scoped_release release;
  check(dtensorExecutableCheck(executable.get(), program.get(), inputs.data(),
                               inputs.size(), tolerance));
}

static nb::list run(const Executable &executable, const nb::list &arguments,
                    bool interruptible) {
  std::vector<DTensorArray *> inputs = getPointers(arguments);
  std::vector<DTensorArray *> outputs(
      dtensorExecutableGetNumResults(executable.get()));
  bool succeeded = false;
  {
    std::optional<dtensor_python::InterruptWatcher> watcher;
    const volatile int *stop =
        interruptible ? &watcher.emplace().flag : nullptr;
    nb::gil_scoped_release release;
    succeeded = dtensorExecutableRunUntil(executable.get(), inputs.data(),
                                          inputs.size(), outputs.data(), stop);
  }
  if (!succeeded && PyErr_CheckSignals() != 0)
    throw nb::python_error();
  check(succeeded);
  nb::list results;
  for (DTensorArray *output : outputs)
    results.append(Array(output));
  return results;
}

static void bindProgram(nb::module_ &module) {
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def("watch", [](StopFlag &self) { dtensorSetStopFlag(&self.value); })
      .def("set", [](StopFlag &self) {
        __atomic_store_n(&self.value, 1, __ATOMIC_RELAXED);
      });

  nb::class_<Program>(module, "Program")
      .def(
          "__init__",
          [](Program *self, const std::string &mlir, const std::string &options,
             const std::string &name) {
            new (self) Program(dtensorProgramCreateNamed(
                mlir.data(), mlir.size(), options.c_str(), name.c_str()));
          },
          "mlir"_a, "options"_a = "", "name"_a = "<program>", WithoutGil())
      .def(
          "__init__",
          [](Program *self, const nb::bytes &mlir, const std::string &options,
             const std::string &name) {
            const char *data = mlir.c_str();
            size_t size = mlir.size();
            nb::gil_scoped_release release;
            new (self) Program(dtensorProgramCreateNamed(
                data, size, options.c_str(), name.c_str()));
          },
          "mlir"_a, "options"_a = "", "name"_a = "<program>")
      .def("global_mlir", getText<dtensorProgramPrintGlobal>, WithoutGil())
      .def("local_mlir", getText<dtensorProgramPrintLocal>, WithoutGil())
      .def("stablehlo", getText<dtensorProgramPrintStableHLO>, WithoutGil())
      .def("report", getText<dtensorProgramGetReport>, WithoutGil())
      .def("totals", getText<dtensorProgramGetTotals>, WithoutGil())
      .def("memory_report", getText<dtensorProgramGetMemoryReport>,
           WithoutGil())
      .def("diagnostics", getText<dtensorProgramGetDiagnostics>, WithoutGil())
      .def("remarks", collect<dtensorProgramGetRemarks>, WithoutGil())
      .def(
          "peak_memory",
          [](const Program &self) {
            size_t bytes = 0;
            check(dtensorProgramGetPeakMemory(self.get(), &bytes));
            return bytes;
          },
          WithoutGil())
      .def(
          "compile",
          [](const Program &self, const std::string &transport,
             const std::string &target) {
            return Executable(dtensorProgramCompileFor(
                self.get(), transport.c_str(), target.c_str()));
          },
          "transport"_a = "threads", "target"_a = "", WithoutGil());

  module.def("machine_presets", [] {
    std::string json;
    dtensorGetMachinePresets(assignText, &json);
    return json;
  });
  module.def("limits", [] {
    std::string json;
    dtensorGetLimits(assignText, &json);
    return json;
  });
  module.def(
      "describe",
      [](const std::string &text) {
        std::string json;
        check(dtensorDescribeAttribute(text.data(), text.size(), assignText,
                                       &json));
        return json;
      },
      "text"_a);
  module.def(
      "process",
      [](const std::string &transport) {
        size_t process = 0, count = 0;
        check(dtensorGetProcess(transport.c_str(), &process, &count));
        return std::tuple(process, count);
      },
      "transport"_a, WithoutGil());
}

static void bindExecutable(nb::module_ &module) {
  nb::class_<DTensorRankStats>(module, "RankStats")
      .def_ro("bytes_sent", &DTensorRankStats::bytesSent)
      .def_ro("bytes_received", &DTensorRankStats::bytesReceived)
      .def_ro("seconds", &DTensorRankStats::seconds)
      .def_ro("communication_seconds", &DTensorRankStats::communicationSeconds);

  nb::class_<Executable>(module, "Executable")
      .def(
          "place",
          [](const Executable &self, size_t index,
             const Bytes<const uint8_t> &data) {
            return Array(dtensorExecutablePlace(self.get(), index, data.data(),
                                                data.size()));
          },
          "index"_a, "data"_a, WithoutGil())
      .def(
          "accepts",
          [](const Executable &self, size_t index, const Array &array) {
            return dtensorExecutableAccepts(self.get(), index, array.get());
          },
          "index"_a, "array"_a)
      .def("run", run, "args"_a, "interruptible"_a = false)
      .def("check", checkAgainst, "program"_a, "args"_a, "tolerance"_a)
      .def("stats", getStats, WithoutGil())
      .def_prop_ro("bytes_sent", [](const Executable &self) {
        double most = 0;
        for (const DTensorRankStats &rank : getStats(self))
          most = std::max(most, rank.bytesSent);
        return std::llround(most);
      });
}

static void bindArray(nb::module_ &module) {
  nb::class_<Array>(module, "Array")
      .def_prop_ro(
          "deleted",
          [](const Array &self) { return dtensorArrayIsDeleted(self.get()); })
      .def_prop_ro(
          "layout",
          [](const Array &self) { return dtensorArrayGetLayout(self.get()); })
      .def_prop_ro("num_shards",
                   [](const Array &self) {
                     return dtensorArrayGetNumShards(self.get());
                   })
      .def_prop_ro(
          "shard_shape",
          [](const Array &self) {
            size_t rank = 0;
            const int64_t *sizes = dtensorArrayGetShardShape(self.get(), &rank);
            return nb::tuple(nb::cast(std::vector(sizes, sizes + rank)));
          })
      .def(
          "gather",
          [](const Array &self, const Bytes<uint8_t> &out) {
            check(dtensorArrayGather(self.get(), out.data(), out.size()));
          },
          "out"_a.noconvert())
      .def(
          "shard",
          [](const Array &self, size_t index, const Bytes<uint8_t> &out) {
            check(dtensorArrayGetShard(self.get(), index, out.data(),
                                       out.size()));
          },
          "index"_a, "out"_a.noconvert())
      .def("copy", [](const Array &self) {
        return Array(dtensorArrayCopy(self.get()));
      });
}

// NOLINTNEXTLINE(readability-identifier-naming): names that the macro makes.
NB_MODULE(_native, module) {
  // After Ctrl-C, a thread may still hold a program when Python exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr &thrown,
                                       void *) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Failure &failure) {
      nb::object error = nb::module_::import_("dtensor.errors").attr("Error");
      nb::object message =
          nb::bytes(failure.what()).attr("decode")("utf-8", "replace");
      PyErr_SetObject(error.ptr(), message.ptr());
    }
  });
  bindProgram(module);
  bindExecutable(module);
  bindArray(module);
}
