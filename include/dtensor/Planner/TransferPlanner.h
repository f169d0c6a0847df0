//===- TransferPlanner.h - Copies between meshes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_TRANSFERPLANNER_H
#define DTENSOR_PLANNER_TRANSFERPLANNER_H

#include "dtensor/Support/Sharding.h"

namespace mlir::dtensor {

/// A tensor lies on one mesh and is wanted on another. Neither side is partial.
struct TransferProblem {
  Shape shape;
  Sharding from, to;
  /// All the axes of each mesh.
  AxisList sourceAxes, targetAxes;
  /// For each position of the target mesh, the position of the same device in
  /// the source mesh, or -1.
  llvm::SmallVector<int64_t> twins;
};

/// Every receiver gets each element of its block once, and no padding.
struct TransferPlan {
  /// A box of elements, and where it starts in the two devices' blocks.
  struct Piece {
    int64_t sender, receiver;
    Shape senderOffset, receiverOffset;
  };
  /// Pieces of one shape, with no sender or receiver twice.
  struct Round {
    Shape shape;
    llvm::SmallVector<Piece, 0> pieces;
  };

  llvm::SmallVector<Round, 1> rounds;
  /// Only the devices with coordinate 0 along these axes of the target mesh
  /// receive. They then broadcast their blocks.
  AxisList broadcastAxes;
};

/// A device takes a piece from itself if it can, and otherwise from the holder
/// that has sent least. Copies of a block are made by a broadcast, unless each
/// has a sender of its own.
TransferPlan planTransfer(const TransferProblem &problem);

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_TRANSFERPLANNER_H
