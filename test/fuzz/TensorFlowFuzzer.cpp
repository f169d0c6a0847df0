//===- TensorFlowFuzzer.cpp - Fuzzes TensorFlow's strings -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Quiet.h"
#include "dtensor/Dialect/DTensor/TensorFlowSpelling.h"

using namespace mlir;
using namespace mlir::dtensor;

/// What parses, and has a spelling, reads back the same from that.
template <typename Parse>
static void roundTrip(Parse parse, StringRef text) {
  MLIRContext *context = getQuietContext();
  auto complain = [&] { return emitError(UnknownLoc::get(context)); };
  auto attr = parse(complain, context, text);
  if (std::optional<std::string> spelled =
          attr ? tensorflow::spell(attr) : std::nullopt)
    if (parse(complain, context, *spelled) != attr)
      llvm::report_fatal_error("does not read back: " + Twine(*spelled));
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef text(reinterpret_cast<const char *>(data), size);
  roundTrip(tensorflow::parseMesh, text);
  roundTrip(tensorflow::parseLayout, text);
  return 0;
}
