//===- Source.cpp - Reading programs as people save them ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Source.h"
#include "dtensor/Support/Limits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;
using namespace mlir::dtensor;
using llvm::MemoryBuffer;

/// Returns the offset of the first bracket that is nested too deep.
static std::optional<size_t> findDeepBracket(StringRef text) {
  unsigned depth = 0, numSigns = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    // Each sign before an affine expression nests too.
    if (text[at] != '-' && !llvm::isSpace(text[at]))
      numSigns = 0;
    switch (text[at]) {
    case '"':
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
      break;
    case '/':
      if (text.substr(at).starts_with("//"))
        at = std::min(text.find_first_of("\n\r", at), text.size());
      break;
    case '-':
      if (depth + ++numSigns > dtensor::limits::kNesting + 1)
        return at;
      at += text.substr(at).starts_with("->");
      break;
    case '(':
    case '[':
    case '{':
    case '<':
      if (++depth > dtensor::limits::kNesting)
        return at;
      break;
    case ')':
    case ']':
    case '}':
    case '>':
      depth -= depth != 0;
      break;
    default:
      break;
    }
  }
  return std::nullopt;
}

llvm::Expected<std::unique_ptr<MemoryBuffer>>
dtensor::prepareSource(std::unique_ptr<MemoryBuffer> source) {
  if (isBytecode(*source))
    return source;

  std::string name = source->getBufferIdentifier().str();
  StringRef text = source->getBuffer();
  if (ArrayRef bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes)) {
    std::string converted;
    if (text.size() % 2 != 0 ||
        !llvm::convertUTF16ToUTF8String(bytes, converted))
      return llvm::createStringError(
          name + ": error: starts like UTF-16, but is not valid UTF-16");
    source = MemoryBuffer::getMemBufferCopy(converted, name);
  } else if (text.consume_front("\xEF\xBB\xBF")) {
    source = MemoryBuffer::getMemBufferCopy(text, name);
  }

  text = source->getBuffer();
  if (std::optional<size_t> at = findDeepBracket(text))
    return llvm::createStringError(name + ":" +
                                   Twine(text.take_front(*at).count('\n') + 1) +
                                   ":" + Twine(*at - text.rfind('\n', *at)) +
                                   ": error: brackets nest more than " +
                                   Twine(dtensor::limits::kNesting) + " deep");
  return source;
}

std::string dtensor::getImportHint(llvm::MemoryBufferRef source) {
  // Bytecode holds the name of a dialect as a string of its own.
  static constexpr StringLiteral inText[] = {"= stablehlo.", "= \"stablehlo.",
                                             "sdy.mesh", "vhlo.func"};
  static constexpr StringRef inBytecode[] = {{"stablehlo", 10}, {"vhlo", 5}};
  auto occurs = [&](StringRef mark) {
    return source.getBuffer().contains(mark);
  };
  if (isBytecode(source) ? llvm::none_of(inBytecode, occurs)
                         : llvm::none_of(inText, occurs))
    return "";
  return (source.getBufferIdentifier() +
          ": note: this is StableHLO; make a global program of it with "
          "'python -m dtensor import FILE'")
      .str();
}
