//===- Placement.h - Where reductions are cheapest ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_PLACEMENT_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_PLACEMENT_H

// A value that is linear in some reductions equals `rest + reduce(part)`, where
// `part` is computed from their operands and `rest` from all else. So they may
// run anywhere between where they are and the first uses that need the true
// value. The best places are a cheapest cut of the values in between.

#include "Linearity.h"

namespace mlir::dtensor {

/// How far reductions may move.
enum class Reach {
  /// Forward within their block.
  Block,
  /// From the body of a loop to its results.
  OutOfLoops,
  /// Also from the start values of a loop, to join those from its body.
  ThroughLoops,
};

enum class Fate {
  /// The value is never formed; its users take its part and its rest.
  Unreduced,
  /// A new collective forms the value.
  Reduced,
};

struct Placement {
  bool isUnreduced(Value value) const {
    auto found = fates.find(value);
    return found != fates.end() && found->second == Fate::Unreduced;
  }

  /// The values that change. Empty if no placement beats the present one.
  DenseMap<Value, Fate> fates;
  /// For each old reduction that goes away, a value that is reduced instead.
  SmallVector<std::pair<Value, Value>> moves;
};

/// Places the reductions of `function` that use `reducer`, so as to send the
/// fewest bytes, and then to run the fewest collectives. A loop of unknown
/// length counts as one trip.
Placement placeReductions(func::FuncOp function, Uniformity &uniformity,
                          const Reducer &reducer, Reach reach,
                          bool mayReorderFloats);

/// Rewrites `function` to follow `placement`.
void moveReductions(func::FuncOp function, const Reducer &reducer,
                    const Placement &placement);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_PLACEMENT_H
