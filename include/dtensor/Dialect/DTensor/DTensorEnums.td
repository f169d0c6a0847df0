//===- DTensorEnums.td - Enums of the dtensor dialect ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_DTENSORENUMS_TD
#define DTENSOR_DIALECT_DTENSOR_DTENSORENUMS_TD

include "mlir/IR/EnumAttr.td"

// Bytecode stores these numbers: add cases, and never renumber one.

def DTensor_Reduction : I32EnumAttr<"Reduction", "kind of reduction", [
    I32EnumAttrCase<"Sum", 0, "sum">,
    I32EnumAttrCase<"Prod", 1, "prod">,
    I32EnumAttrCase<"Min", 2, "min">,
    I32EnumAttrCase<"Max", 3, "max">,
    I32EnumAttrCase<"Mean", 4, "mean">,
    I32EnumAttrCase<"Any", 5, "any">,
    I32EnumAttrCase<"All", 6, "all">,
    I32EnumAttrCase<"UMin", 7, "umin">,
    I32EnumAttrCase<"UMax", 8, "umax">]> {
  let cppNamespace = "::mlir::dtensor";
}

def DTensor_DimKind : I32Enum<"DimKind", "who decides the axes of a dim", [
    I32EnumCase<"Closed", 0, "closed">,
    I32EnumCase<"Open", 1, "open">,
    I32EnumCase<"Match", 2, "match">]> {
  let cppNamespace = "::mlir::dtensor";
}

#endif // DTENSOR_DIALECT_DTENSOR_DTENSORENUMS_TD
