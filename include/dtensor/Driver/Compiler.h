//===- Compiler.h - A program as the runtime's source of images -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DRIVER_COMPILER_H
#define DTENSOR_DRIVER_COMPILER_H

#include "dtensor/Driver/Program.h"
#include "dtensor/Runner/ImageSource.h"
#include "dtensor/Runtime/Error.h"

namespace mlir::dtensor {

/// Turns the compiler's kind of error into the runtime's.
template <typename T>
T unwrap(llvm::Expected<T> expected) {
  if (!expected)
    throw dtensor_runtime::Diagnostics(llvm::toString(expected.takeError()));
  return std::move(*expected);
}

/// Compiles the entries of a program as they are asked for.
class Compiler final : public dtensor_runtime::ImageSource {
public:
  explicit Compiler(Program &program, CodeOptions options = {})
      : program(program), options(std::move(options)) {}

  dtensor_runtime::Target getTarget() override { return options.target; }
  std::vector<std::string> getRemarks() override {
    std::vector<std::string> texts;
    for (const Program::Remark &remark : program.getRemarks())
      texts.push_back(remark.text);
    return texts;
  }
  std::vector<std::string> getEntries() override {
    return ArrayRef(program.getEntries()).vec();
  }
  dtensor_runtime::Image getImage(const std::string &entry) override {
    return unwrap(program.compile(entry, options));
  }
  dtensor_runtime::Image getReference(const std::string &entry) override {
    return unwrap(program.compileReference(entry));
  }
  std::optional<dtensor_runtime::Image>
  getWideReference(const std::string &entry) override {
    return unwrap(program.compileReference(entry, /*isWide=*/true));
  }
  std::unique_ptr<dtensor_runtime::Prefixes>
  getPrefixes(const std::string &entry) override;

private:
  Program &program;
  CodeOptions options;
};

} // namespace mlir::dtensor

#endif // DTENSOR_DRIVER_COMPILER_H
