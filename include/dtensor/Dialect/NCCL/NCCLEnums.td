//===- NCCLEnums.td - Enums of the nccl dialect ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_NCCL_NCCLENUMS_TD
#define DTENSOR_DIALECT_NCCL_NCCLENUMS_TD

include "mlir/IR/EnumAttr.td"

// The numbers are those of `ncclRedOp_t` and `ncclDataType_t`.

def NCCL_ReduceOp : I32EnumAttr<"ReduceOp", "NCCL reduction", [
    I32EnumAttrCase<"Sum", 0, "sum">,
    I32EnumAttrCase<"Prod", 1, "prod">,
    I32EnumAttrCase<"Max", 2, "max">,
    I32EnumAttrCase<"Min", 3, "min">]> {
  let cppNamespace = "::mlir::nccl";
}

def NCCL_DataType : I32EnumAttr<"DataType", "NCCL data type", [
    I32EnumAttrCase<"Int8", 0, "int8">,
    I32EnumAttrCase<"Uint8", 1, "uint8">,
    I32EnumAttrCase<"Int32", 2, "int32">,
    I32EnumAttrCase<"Uint32", 3, "uint32">,
    I32EnumAttrCase<"Int64", 4, "int64">,
    I32EnumAttrCase<"Uint64", 5, "uint64">,
    I32EnumAttrCase<"Float16", 6, "float16">,
    I32EnumAttrCase<"Float32", 7, "float32">,
    I32EnumAttrCase<"Float64", 8, "float64">,
    I32EnumAttrCase<"Bfloat16", 9, "bfloat16">]> {
  let cppNamespace = "::mlir::nccl";
}

#endif // DTENSOR_DIALECT_NCCL_NCCLENUMS_TD
