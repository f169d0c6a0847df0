//===- Placement.h - Where reductions are cheapest ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A value that is linear in some reductions equals `rest + reduce(part)`, where
// `part` is computed from their operands and `rest` from all else. So they may
// run anywhere between where they are and the first uses that need the true
// value. The best places are a minimum cut of the values in between, each of
// which weighs its bytes times how often it is made.
//
//   %a = all_reduce %x : 8 bytes          %p = addf %x, %y
//   %b = all_reduce %y : 8 bytes    =>    %s = all_reduce %p : 8 bytes
//   %s = addf %a, %b                      %e = exp %s
//   %e = exp %s
//
// Here the source feeds %a and %b, both feed %s, and %s feeds the sink, since
// `exp` is not linear. To cut {%a, %b} costs 16, and to cut {%s} costs 8. So %a
// and %b lie before the cut, and %s on it.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_PLACEMENT_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_PLACEMENT_H

#include "Obstacles.h"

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

enum class CutSide {
  /// The value is never formed; its users take its part and its rest.
  Before,
  /// A new collective forms the value.
  On,
};

struct Placement {
  bool isUnreduced(Value value) const {
    auto found = sides.find(value);
    return found != sides.end() && found->second == CutSide::Before;
  }

  /// The values that change. Empty if no placement beats the present one.
  DenseMap<Value, CutSide> sides;
  /// For each old reduction that goes away, a value that is reduced instead.
  SmallVector<std::pair<Value, Value>> moves;
};

/// Places the reductions of `function` that use `reducer`, so as to send the
/// fewest bytes, and then to run the fewest collectives.
Placement placeReductions(func::FuncOp function, Uniformity &uniformity,
                          const Reducer &reducer, Reach reach,
                          bool mayReorderFloats);

/// Rewrites `function` to follow `placement`.
void moveReductions(func::FuncOp function, const Reducer &reducer,
                    const Placement &placement);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_PLACEMENT_H
