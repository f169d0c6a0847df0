//===- Versions.h - The version of stored programs ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_VERSIONS_H
#define DTENSOR_DIALECT_VERSIONS_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlir::dtensor {

/// Writes a dialect's version into bytecode, and refuses a later one.
///
/// The version is raised whenever the encoding of an attribute or an op
/// changes. The dialect then keeps reading every earlier one, through
/// `upgradeFromVersion`, and `test/Stored` gets samples of the new one.
template <uint64_t Current>
struct VersionedBytecode : BytecodeDialectInterface {
  struct Version : DialectVersion {
    explicit Version(uint64_t number) : number(number) {}
    uint64_t number;
  };

  explicit VersionedBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(Current);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number > Current) {
      reader.emitError() << "this file needs version " << number << " of the "
                         << getDialect()->getNamespace()
                         << " dialect, and this is version " << Current;
      return nullptr;
    }
    return std::make_unique<Version>(number);
  }
};

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_VERSIONS_H
