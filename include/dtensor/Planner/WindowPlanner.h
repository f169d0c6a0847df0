//===- WindowPlanner.h - Halos and moved boundaries -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_WINDOWPLANNER_H
#define DTENSOR_PLANNER_WINDOWPLANNER_H

#include "dtensor/Support/Window.h"

namespace mlir::dtensor {

/// Builds the windows one dim at a time, so that corners travel with the later
/// dims' edges.
struct WindowPlan {
  /// Every device cuts a piece from what it holds, may pass it on, and lays
  /// what it then has in its window. Whatever lands on an element that matters
  /// is that element.
  struct Round {
    int64_t width;
    /// Sender and receiver coordinates; none if each keeps its own piece.
    llvm::SmallVector<std::pair<int64_t, int64_t>, 0> pairs;
    /// For each coordinate. A place may lie outside the window.
    llvm::SmallVector<int64_t, 0> cuts, places;
  };
  struct Step {
    unsigned dim;
    llvm::SmallVector<Round, 0> rounds;
  };

  llvm::SmallVector<Step, 0> steps;
  double elementsSent = 0;
};

/// Devices hold blocks of `blockShape`. A dim is either split as its window is,
/// or, where `held` has no axes, whole. A dim of dynamic size is left as it is.
WindowPlan planWindows(llvm::ArrayRef<int64_t> blockShape, const Sharding &held,
                       llvm::ArrayRef<Window> windows);

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_WINDOWPLANNER_H
