//===- AttributeFuzzer.cpp - Fuzzes the syntax of meshes and layouts ------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Quiet.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MLIRContext *context = getQuietContext();
  std::string text = "#dtensor." + std::string(data, data + size);
  Attribute attr = parseAttribute(text, context);
  if (!attr)
    return 0;

  // What parses prints as something that parses to the same.
  std::string printed;
  llvm::raw_string_ostream(printed) << attr;
  if (parseAttribute(printed, context) != attr)
    llvm::report_fatal_error("does not read back: " + Twine(printed));
  return 0;
}
