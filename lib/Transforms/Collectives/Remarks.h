//===- Remarks.h - Explaining rewrites on request -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REMARKS_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REMARKS_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"

namespace mlir::dtensor {

/// The name of the module round those in which plans are finished on trial.
/// Their remarks are all diagnostics, which can be held until one is chosen.
inline constexpr StringLiteral kTrialModule = "dtensor.trial";

/// Emits a diagnostic that was held. A remark goes where it was meant to.
void releaseDiagnostic(Diagnostic diagnostic);

/// A remark that is emitted when it goes out of scope.
class Remark {
public:
  Remark(std::optional<Diagnostic> diagnostic, bool isOnTrial)
      : diagnostic(std::move(diagnostic)), isOnTrial(isOnTrial) {}
  Remark(const Remark &) = delete;
  ~Remark();

  template <typename T>
  Remark &operator<<(T &&part) {
    if (diagnostic)
      *diagnostic << std::forward<T>(part);
    return *this;
  }

  void attachNote(Location loc, StringRef text) {
    if (diagnostic)
      diagnostic->attachNote(loc) << text;
  }

private:
  std::optional<Diagnostic> diagnostic;
  bool isOnTrial;
};

/// Makes the remarks of a pass on `function`. They go to MLIR's remark engine
/// if there is one, and are also diagnostics if they `areShown`.
class Remarks {
public:
  Remarks(Operation *function, bool areShown);

  /// Whether anyone reads them.
  explicit operator bool() const { return areShown || areRecorded; }

  /// On a rewrite that was made, and on one that was not.
  Remark operator()(Location loc) const { return create(loc, false); }
  Remark missed(Location loc) const { return create(loc, true); }

private:
  Remark create(Location loc, bool isMissed) const;

  StringAttr name;
  bool areShown, areRecorded, isOnTrial;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REMARKS_H
