//===- Debug.h - Watching the passes decide -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A packaged LLVM is built without `-debug-only` and without pass statistics.
// The variable `DTENSOR_DEBUG` stands in for both, in every tool and in Python.
// It holds `all`, or a list of topics like `solver,plans`.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_SUPPORT_DEBUG_H
#define DTENSOR_SUPPORT_DEBUG_H

#include "llvm/Support/raw_ostream.h"

namespace mlir::dtensor {

enum class Topic {
  Propagation,
  Solver,
  Expansion,
  Reductions,
  Memory,
  Plans,
  Statistics
};

bool isWatched(Topic topic);

/// Gathers one line, and writes it to standard error in one piece.
class DebugLine {
public:
  explicit DebugLine(Topic topic);
  DebugLine(const DebugLine &) = delete;
  ~DebugLine();

  llvm::raw_ostream &getStream() { return stream; }

private:
  std::string text;
  llvm::raw_string_ostream stream{text};
};

} // namespace mlir::dtensor

/// A stream for one line on `topic`. What is written to it is not evaluated
/// unless the topic is watched.
#define DTENSOR_DEBUG(topic)                                                   \
  for (bool isOn = isWatched(Topic::topic); isOn; isOn = false)                \
  DebugLine(Topic::topic).getStream()

#endif // DTENSOR_SUPPORT_DEBUG_H
