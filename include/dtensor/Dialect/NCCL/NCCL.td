//===- NCCL.td - One op for each NCCL call --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_NCCL_NCCL_TD
#define DTENSOR_DIALECT_NCCL_NCCL_TD

include "dtensor/Dialect/NCCL/NCCLEnums.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def NCCL_Dialect : Dialect {
  let name = "nccl";
  let cppNamespace = "::mlir::nccl";
  let summary = "One op for each NCCL call";
  let description = [{
    Buffers are contiguous. A call reads them as flat arrays of its data type,
    whatever their element type, and `count` has the meaning that NCCL gives it.
    All ranks must make their calls in the same order.
  }];
}

class NCCL_Op<string mnemonic, list<Trait> traits = []>
    : Op<NCCL_Dialect, mnemonic, traits>;

def NCCL_Buffer : ConfinedType<AnyStaticShapeMemRef,
    [CPred<"::llvm::cast<::mlir::MemRefType>($_self).getLayout().isIdentity()">],
    "contiguous memref of static shape", "::mlir::MemRefType">;
def NCCL_Count : ConfinedAttr<I64Attr, [IntNonNegative]>;

def NCCL_CommOp : NCCL_Op<"comm", [Symbol, HasParent<"ModuleOp">]> {
  let summary = "a communicator, made by `ncclCommSplit` at start-up";
  let description = [{
    A rank's color is its row in `groups` and its key is its column; -1 pads a
    row, and an empty table is one group of all ranks. Every rank splits the
    communicators of a module in the order in which they stand.

    ```mlir
    nccl.comm @rows dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>
    ```

    Constraints:
    - The table has rank 2.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, I64ElementsAttr:$groups);
  let assemblyFormat = "$sym_name $groups attr-dict";
  let hasVerifier = 1;
}

class NCCL_CollectiveOp<string mnemonic, dag extraArguments = (ins),
                        string prefix = "">
    : NCCL_Op<mnemonic, [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con(extraArguments, (ins
    Arg<NCCL_Buffer, "", [MemRead]>:$send,
    Arg<NCCL_Buffer, "", [MemWrite]>:$recv,
    NCCL_Count:$count,
    NCCL_DataType:$datatype,
    FlatSymbolRefAttr:$comm));
  let assemblyFormat = prefix # [{
    $send `,` $recv `count` $count $datatype `on` $comm attr-dict
    `:` type($send) `,` type($recv)
  }];
  let extraClassDefinition = [{
    LogicalResult $cppClass::verifySymbolUses(SymbolTableCollection &symbols) {
      return verifyComm(*this, getCommAttr(), symbols);
    }
  }];
}

def NCCL_AllReduceOp
    : NCCL_CollectiveOp<"all_reduce", (ins NCCL_ReduceOp:$op), "$op"> {
  let summary = "`ncclAllReduce`";
  let description = [{
    ```mlir
    nccl.all_reduce sum %in, %out count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
    ```
  }];
}

def NCCL_ReduceScatterOp
    : NCCL_CollectiveOp<"reduce_scatter", (ins NCCL_ReduceOp:$op), "$op"> {
  let summary = "`ncclReduceScatter`; `count` is what each rank receives";
}

def NCCL_AllGatherOp : NCCL_CollectiveOp<"all_gather"> {
  let summary = "`ncclAllGather`; `count` is what each rank sends";
}

def NCCL_AllToAllOp : NCCL_CollectiveOp<"all_to_all"> {
  let summary = "`ncclAlltoAll`; `count` is what each rank sends each other";
}

def NCCL_BroadcastOp : NCCL_CollectiveOp<"broadcast"> {
  let summary = "`ncclBroadcast` from the first rank of the communicator";
}

class NCCL_PeerOp<string mnemonic, MemoryEffect effect>
    : NCCL_Op<mnemonic, [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins Arg<NCCL_Buffer, "", [effect]>:$buffer, Index:$peer,
                       NCCL_Count:$count, NCCL_DataType:$datatype);
  let assemblyFormat = [{
    $buffer `count` $count $datatype `peer` $peer attr-dict `:` type($buffer)
  }];
}

def NCCL_SendOp : NCCL_PeerOp<"send", MemRead> {
  let summary = "`ncclSend` on the communicator of all ranks";
}

def NCCL_RecvOp : NCCL_PeerOp<"recv", MemWrite> {
  let summary = "`ncclRecv` on the communicator of all ranks";
}

def NCCL_GroupOp : NCCL_Op<"group", [
    NoRegionArguments, NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "`ncclGroupStart` and `ncclGroupEnd`";
  let description = [{
    The calls in the region start together when it ends, so none may depend on
    another.
  }];
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$bodyRegion attr-dict";
}

def NCCL_RankOp : NCCL_Op<"rank", [Pure]> {
  let summary = "`ncclCommUserRank` on the communicator of all ranks";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // DTENSOR_DIALECT_NCCL_NCCL_TD
