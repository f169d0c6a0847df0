//===- ImageSource.h - Where programs come from ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNNER_IMAGESOURCE_H
#define DTENSOR_RUNNER_IMAGESOURCE_H

#include "dtensor/Runtime/Image.h"

namespace dtensor_runtime {

/// A program that can be cut short, to find where it goes wrong.
class Prefixes {
public:
  virtual ~Prefixes() = default;

  virtual size_t getNumOps() = 0;
  /// The program that stops after `op` and returns all that is still needed
  /// there; and its reference.
  virtual std::pair<Image, Image> compileThrough(size_t op) = 0;
  /// The wide reference of that program, if there is one.
  virtual std::optional<Image> compileWideThrough(size_t op) {
    return std::nullopt;
  }
  /// Like "'linalg.matmul' at model.py:12:4".
  virtual std::string describe(size_t op) = 0;
};

/// Gives a runner its programs, by compiling them or from memory. An empty
/// entry means `main`, or the only one.
class ImageSource {
public:
  virtual ~ImageSource() = default;

  virtual Target getTarget() = 0;
  virtual std::vector<std::string> getEntries() = 0;
  virtual Image getImage(const std::string &entry) = 0;
  /// What `entry` must agree with. It runs on the CPU.
  virtual Image getReference(const std::string &entry) = 0;
  /// The reference with its floats in `f64`, if there is such a one.
  virtual std::optional<Image> getWideReference(const std::string &entry) {
    return std::nullopt;
  }
  /// Null if `entry` cannot be cut short.
  virtual std::unique_ptr<Prefixes> getPrefixes(const std::string &entry) {
    return nullptr;
  }
  /// Remarks and warnings, for one process to print.
  virtual std::vector<std::string> getRemarks() { return {}; }
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNNER_IMAGESOURCE_H
