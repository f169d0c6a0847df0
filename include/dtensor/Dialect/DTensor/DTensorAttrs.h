//===- DTensorAttrs.h - Meshes and layouts --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_DTENSORATTRS_H
#define DTENSOR_DIALECT_DTENSOR_DTENSORATTRS_H

#include "dtensor/Support/Sharding.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "dtensor/Dialect/DTensor/DTensorDialect.h.inc"
#include "dtensor/Dialect/DTensor/DTensorEnums.h.inc"

namespace mlir::dtensor {

/// A fully decided layout, as plain data. The mesh is known from context.
struct Layout : Sharding {
  using Sharding::Sharding;
  Layout(Sharding sharding, Reduction reduction = Reduction::Sum)
      : Sharding(std::move(sharding)), reduction(reduction) {}

  bool operator==(const Layout &other) const {
    return Sharding::operator==(other) &&
           (partial.empty() || reduction == other.reduction);
  }
  bool operator!=(const Layout &other) const { return !(*this == other); }

  /// How the parts of a partial value combine.
  Reduction reduction = Reduction::Sum;
};

/// The rank of a ranked tensor type. Values of other types are never split, and
/// count as having no dims.
size_t getRank(Type type);

/// The type of one device's block of a value of `globalType`.
Type getLocalType(Type globalType, const Sharding &sharding);

/// Whether `reduction` is defined on `elementType`.
bool isDefinedOn(Reduction reduction, Type elementType);
LogicalResult verifyReduction(function_ref<InFlightDiagnostic()> emitError,
                              Reduction reduction, Type elementType);

/// The type in which a collective sends elements that it reduces, on every back
/// end. Null if the wire cannot reduce them, so each device gathers the parts.
Type getWireType(Reduction reduction, Type elementType);

} // namespace mlir::dtensor

#define GET_ATTRDEF_CLASSES
#include "dtensor/Dialect/DTensor/DTensorAttrs.h.inc"

namespace mlir::dtensor {

/// Parse and print `[x, y]` and `[(x, y), _]`.
ParseResult parseAxisList(AsmParser &parser, SmallVectorImpl<AxisAttr> &axes);
ParseResult parseDimList(AsmParser &parser, SmallVectorImpl<DimAttr> &dims);
void printAxisList(raw_ostream &os, ArrayRef<AxisAttr> axes);
void printDimList(raw_ostream &os, ArrayRef<DimAttr> dims);

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_DTENSORATTRS_H
