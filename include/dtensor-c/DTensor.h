//===- DTensor.h - The C interface ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_C_DTENSOR_H
#define DTENSOR_C_DTENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A function that fails returns null or false, and leaves its message for
/// `dtensorGetError`. What a function returns is the caller's to destroy,
/// unless it is `const`. Objects do not depend on each other's lifetime, and
/// several threads may use one at once.

typedef struct DTensorProgram DTensorProgram;
typedef struct DTensorExecutable DTensorExecutable;
typedef struct DTensorArray DTensorArray;

/// Receives text, which need not end in a null character.
typedef void (*DTensorStringCallback)(const char *text, size_t size,
                                      void *context);

/// Why the last call that failed on this thread did so.
const char *dtensorGetError(void);

/// Gives the limits on a program as JSON: `rank`, `tensor_bytes`, `loop_depth`,
/// `inlined_ops`, `devices` and `nesting`.
void dtensorGetLimits(DTensorStringCallback callback, void *context);

/// Gives the presets of machines as a JSON list. Each has a `name` and `facts`,
/// and each of those the `key` of a setting, its `value` and its `source`.
void dtensorGetMachinePresets(DTensorStringCallback callback, void *context);

/// Parses a `#dtensor.mesh` or a `#dtensor.layout`, and gives its `mesh` and
/// its `layout` as JSON, in the form that the report has for them.
bool dtensorDescribeAttribute(const char *text, size_t size,
                              DTensorStringCallback callback, void *context);

/// Makes whatever the calling thread partitions or compiles fail at the next
/// pass, once another thread has made `*stop` nonzero. `stop` may be null.
void dtensorSetStopFlag(const volatile int *stop);

/// Parses MLIR text or bytecode and partitions it. `options` are those of
/// `--dtensor-partition`.
DTensorProgram *dtensorProgramCreate(const char *source, size_t size,
                                     const char *options);
/// The same, with `name` as the file that locations in the source refer to.
DTensorProgram *dtensorProgramCreateNamed(const char *source, size_t size,
                                          const char *options,
                                          const char *name);
void dtensorProgramDestroy(DTensorProgram *program);
void dtensorProgramPrintGlobal(DTensorProgram *program,
                               DTensorStringCallback callback, void *context);
void dtensorProgramPrintLocal(DTensorProgram *program,
                              DTensorStringCallback callback, void *context);
/// Gives the per-device program as StableHLO in generic form, with locations.
bool dtensorProgramPrintStableHLO(DTensorProgram *program,
                                  DTensorStringCallback callback,
                                  void *context);
/// Calls back once for each remark or warning.
void dtensorProgramGetRemarks(DTensorProgram *program,
                              DTensorStringCallback callback, void *context);
/// Gives the remarks and warnings as a JSON list, each with its `severity`,
/// `category`, `file`, `line`, one-line `summary` and whole `text`.
bool dtensorProgramGetDiagnostics(DTensorProgram *program,
                                  DTensorStringCallback callback,
                                  void *context);
/// Gives the collectives, bytes and flops as JSON, and on a machine the time.
bool dtensorProgramGetReport(DTensorProgram *program,
                             DTensorStringCallback callback, void *context);
/// Gives only the `bytes_sent`, the `lower_bound` and the `flops` of that.
bool dtensorProgramGetTotals(DTensorProgram *program,
                             DTensorStringCallback callback, void *context);
/// Predicts the most bytes that a device holds.
bool dtensorProgramGetPeakMemory(DTensorProgram *program, size_t *bytes);

/// Gives the memory in use over a call, and the largest buffers, as JSON.
bool dtensorProgramGetMemoryReport(DTensorProgram *program,
                                   DTensorStringCallback callback,
                                   void *context);
/// For the CPU and the threads transport.
DTensorExecutable *dtensorProgramCompile(DTensorProgram *program);

/// `transport` is `threads`, `mpi` or `nccl`. `target` is `cpu`, `cuda` or
/// `cuda-emulated`, or empty for the one that the transport needs. All the
/// processes of a run must compile, run and gather in the same order.
DTensorExecutable *dtensorProgramCompileFor(DTensorProgram *program,
                                            const char *transport,
                                            const char *target);

/// Joins the processes of `transport`, and says which of how many this is.
bool dtensorGetProcess(const char *transport, size_t *process, size_t *count);

/// What one rank did in a step.
typedef struct DTensorRankStats {
  /// Under the ring model.
  double bytesSent;
  /// From other devices, in point-to-point transfers.
  size_t bytesReceived;
  /// The rank's time in the step, and the part spent communicating or waiting.
  double seconds;
  double communicationSeconds;
} DTensorRankStats;

void dtensorExecutableDestroy(DTensorExecutable *executable);
size_t dtensorExecutableGetNumResults(const DTensorExecutable *executable);
size_t dtensorExecutableGetNumRanks(const DTensorExecutable *executable);
/// Fills in an entry for each rank, which is a device, for the last step. Those
/// of other processes show zeros.
void dtensorExecutableGetStats(const DTensorExecutable *executable,
                               DTensorRankStats *stats);
/// Shards `size` bytes, the whole of argument `index` in row-major order.
DTensorArray *dtensorExecutablePlace(const DTensorExecutable *executable,
                                     size_t index, const void *data,
                                     size_t size);
/// Whether `array` has the type and the layout of argument `index`.
bool dtensorExecutableAccepts(const DTensorExecutable *executable, size_t index,
                              const DTensorArray *array);
/// Runs one step, and deletes the donated arguments. `results` has room for
/// all.
bool dtensorExecutableRun(DTensorExecutable *executable,
                          DTensorArray *const *arguments, size_t numArguments,
                          DTensorArray **results);

/// The same, but fails soon after another thread or a signal handler has made
/// `*stop` nonzero. `stop` may be null.
bool dtensorExecutableRunUntil(DTensorExecutable *executable,
                               DTensorArray *const *arguments,
                               size_t numArguments, DTensorArray **results,
                               const volatile int *stop);

/// Runs `executable` on copies of the arguments, and `program`, of which it was
/// compiled, unpartitioned. Fails if a result differs, or two devices that
/// should hold copies do, and then names the first op that diverges. A negative
/// `tolerance` means the default, which follows the types of the program.
bool dtensorExecutableCheck(DTensorExecutable *executable,
                            DTensorProgram *program,
                            DTensorArray *const *arguments, size_t numArguments,
                            double tolerance);

void dtensorArrayDestroy(DTensorArray *array);
DTensorArray *dtensorArrayCopy(const DTensorArray *array);
/// Whether the array has been donated.
bool dtensorArrayIsDeleted(const DTensorArray *array);
const char *dtensorArrayGetLayout(const DTensorArray *array);
size_t dtensorArrayGetNumShards(const DTensorArray *array);
const int64_t *dtensorArrayGetShardShape(const DTensorArray *array,
                                         size_t *rank);
/// Copy out the whole array, or one device's block with its padding. `size`
/// must be the exact number of bytes.
bool dtensorArrayGather(const DTensorArray *array, void *data, size_t size);
bool dtensorArrayGetShard(const DTensorArray *array, size_t shard, void *data,
                          size_t size);

#ifdef __cplusplus
}
#endif

#endif // DTENSOR_C_DTENSOR_H
