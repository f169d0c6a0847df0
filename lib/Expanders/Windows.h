//===- Windows.h - Reading across block boundaries ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_EXPANDERS_WINDOWS_H
#define DTENSOR_LIB_EXPANDERS_WINDOWS_H

#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Planner/WindowPlanner.h"

namespace mlir::dtensor {

/// A concatenation that only rotates a tensor, as `jnp.roll` is spelled:
///
///     %tail = tensor.extract_slice %source[6] [2] [1]
///     %head = tensor.extract_slice %source[0] [6] [1]
///     %rolled = tensor.concat dim(0) %tail, %head
struct Roll {
  static std::optional<Roll> match(Operation *op);
  /// Whether the slice `op` serves only as one of the two pieces of a roll.
  static bool hasPiece(Operation *op);

  /// The elements that a device needs from others for this roll, beyond those
  /// that shorter rolls of the source bring. They all share one exchange.
  int64_t getOwnHalo() const;

  Value source;
  unsigned dim;
  /// Element `i` of the result is element `i + shift` of the source, the short
  /// way round. Above, it is -2.
  int64_t shift;
};

/// Builds windows of global tensors of static shape for one op, `user`, all
/// split by the same axes.
///
/// Where that sends less, it reads through the ops that make a tensor, and
/// builds them anew for the window: slices, pads and elementwise ops. So a
/// stencil's slices are computed on the grid that they are written back to, and
/// a convolution's halo comes from its image, not from the padded one.
class WindowReader {
public:
  WindowReader(ExpansionContext &context, Operation *user, Sharding sharding)
      : context(context), builder(context.getBuilder()), user(user),
        layout(std::move(sharding)) {}

  Value read(Value global, const Windows &windows, unsigned depth = 0);

  /// The device's block of the result of `user`, which is a slice, an
  /// insertion, a pad or a concatenation with static offsets.
  Value buildBlock();

private:
  /// An operand that the result holds at `offsets`, every `strides` elements.
  struct Overlay {
    Value value;
    Shape offsets, strides;
  };
  struct Need {
    Value value;
    Windows windows;
  };

  static SmallVector<Overlay> getOverlays(Operation *op);
  static SmallVector<Need> getNeeds(Operation *op, const Windows &windows);
  Windows getBlocks(Value global) const;
  Layout getHeldLayout(Value global);
  Operation *findProducer(Value global, unsigned depth);
  double getDirectCost(Value global, const Windows &windows);
  double getCost(Value global, const Windows &windows, unsigned depth);

  Value buildRoll();
  Value build(Operation *op, const Windows &windows, unsigned depth);
  Value createStart(unsigned dim, const Window &window);
  Value createOverlay(Value base, const Windows &windows,
                      const Overlay &overlay, const Need &need, Value piece);

  ExpansionContext &context;
  OpBuilder &builder;
  Operation *user;
  Layout layout;
};

/// Whether `op` is such that `WindowReader::buildBlock` takes it.
bool isStaticRearrangement(Operation *op);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_EXPANDERS_WINDOWS_H
