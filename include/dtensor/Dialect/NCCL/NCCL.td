//===- NCCL.td - One op for each NCCL call --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_NCCL_NCCL_TD
#define DTENSOR_DIALECT_NCCL_NCCL_TD

include "dtensor/Dialect/NCCL/NCCLEnums.td"
include "mlir/IR/AttrTypeBase.td"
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

    A call only joins the rank's stream of communication, where it starts after
    the calls before it, and after the ops before it have written its buffers.
    Other ops may touch those again only after an `nccl.wait`.
  }];
  let useDefaultTypePrinterParser = 1;
}

def NCCL_EventType : TypeDef<NCCL_Dialect, "Event"> {
  let mnemonic = "event";
  let summary = "a point in the stream of communication";
}

class NCCL_Op<string mnemonic, list<Trait> traits = []>
    : Op<NCCL_Dialect, mnemonic, traits>;

def NCCL_Buffer : ConfinedType<AnyStaticShapeMemRef,
    [CPred<"::mlir::nccl::isContiguous(::llvm::cast<::mlir::MemRefType>($_self))">],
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
    - The table has rank 2, and no rank twice.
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
      return verifyCollective(*this, symbols);
    }
  }];
}

def NCCL_AllReduceOp
    : NCCL_CollectiveOp<"all_reduce", (ins NCCL_ReduceOp:$op), "$op"> {
  let summary = "`ncclAllReduce`";
  let description = [{
    Every rank of the communicator gets the elementwise reduction of their
    `send` buffers.

    ```mlir
    nccl.all_reduce sum %in, %out count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
    ```

    Constraints:
    - `comm` names an `nccl.comm`.
    - Each buffer has room for `count` values.
  }];
}

def NCCL_ReduceScatterOp
    : NCCL_CollectiveOp<"reduce_scatter", (ins NCCL_ReduceOp:$op), "$op"> {
  let summary = "`ncclReduceScatter`; `count` is what each rank receives";
  let description = [{
    Reduces the `send` buffers elementwise, and gives block `k` of the result to
    rank `k` of the communicator.

    ```mlir
    nccl.reduce_scatter max %in, %half count 3 float32 on @rows : memref<6xf32>, memref<3xf32>
    ```

    Constraints:
    - `comm` names an `nccl.comm`.
    - `recv` has room for `count` values, and `send` for that many for each
      rank.
  }];
}

def NCCL_AllGatherOp : NCCL_CollectiveOp<"all_gather"> {
  let summary = "`ncclAllGather`; `count` is what each rank sends";
  let description = [{
    Block `k` of every `recv` buffer is what rank `k` of the communicator sent.

    ```mlir
    nccl.all_gather %half, %out count 12 uint8 on @rows : memref<3xf32>, memref<6xf32>
    ```

    Constraints:
    - `comm` names an `nccl.comm`.
    - `send` has room for `count` values, and `recv` for that many for each
      rank.
  }];
}

def NCCL_AllToAllOp : NCCL_CollectiveOp<"all_to_all"> {
  let summary = "`ncclAlltoAll`; `count` is what a rank sends to each rank";
  let description = [{
    Block `k` of `send` goes to rank `k` of the communicator, and block `k` of
    `recv` comes from it.

    ```mlir
    nccl.all_to_all %in, %out count 3 int32 on @rows : memref<6xf32>, memref<6xf32>
    ```

    Constraints:
    - `comm` names an `nccl.comm`.
    - Each buffer has room for `count` values for each rank.
  }];
}

def NCCL_BroadcastOp : NCCL_CollectiveOp<"broadcast"> {
  let summary = "`ncclBroadcast` from the first rank of the communicator";
  let description = [{
    Copies the first rank's `send` buffer to every rank's `recv` buffer.

    ```mlir
    nccl.broadcast %in, %out count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
    ```

    Constraints:
    - `comm` names an `nccl.comm`.
    - Each buffer has room for `count` values.
  }];
}

class NCCL_PeerOp<string mnemonic, MemoryEffect effect>
    : NCCL_Op<mnemonic, [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins Arg<NCCL_Buffer, "", [effect]>:$buffer, Index:$peer,
                       NCCL_Count:$count, NCCL_DataType:$datatype);
  let assemblyFormat = [{
    $buffer `count` $count $datatype `peer` $peer attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
  let extraClassDefinition = [{
    LogicalResult $cppClass::verify() {
      return verifyRoom(*this, getBuffer(), getCount(), getDatatype());
    }
  }];
}

def NCCL_SendOp : NCCL_PeerOp<"send", MemRead> {
  let summary = "`ncclSend` on the communicator of all ranks";
  let description = [{
    Sends `count` values to the rank `peer`, which must reach an `nccl.recv` of
    as many.

    ```mlir
    nccl.send %in count 6 float32 peer %peer : memref<6xf32>
    ```

    Constraints:
    - The buffer has room for `count` values.
  }];
}

def NCCL_RecvOp : NCCL_PeerOp<"recv", MemWrite> {
  let summary = "`ncclRecv` on the communicator of all ranks";
  let description = [{
    Receives the `count` values of an `nccl.send` on the rank `peer`.

    ```mlir
    nccl.recv %out count 6 float32 peer %peer : memref<6xf32>
    ```

    Constraints:
    - The buffer has room for `count` values.
  }];
}

def NCCL_GroupOp : NCCL_Op<"group", [
    NoRegionArguments, NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "`ncclGroupStart` and `ncclGroupEnd`";
  let description = [{
    The calls in the region start together when it ends, so none may depend on
    another.

    ```mlir
    nccl.group {
      nccl.send %in count 6 float32 peer %peer : memref<6xf32>
      nccl.recv %out count 6 float32 peer %peer : memref<6xf32>
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$bodyRegion attr-dict";
}

def NCCL_RecordOp : NCCL_Op<"record", [MemoryEffects<[MemWrite]>]> {
  let summary = "`cudaEventRecord` on the stream of communication";
  let description = [{
    The event stands for all the calls before it, and is what `nccl.wait` takes.

    ```mlir
    %done = nccl.record
    ```
  }];
  let results = (outs NCCL_EventType:$event);
  let assemblyFormat = "attr-dict";
}

def NCCL_WaitOp : NCCL_Op<"wait", [MemoryEffects<[MemWrite]>]> {
  let summary = "`cudaStreamWaitEvent`; later ops see the calls before the event";
  let description = [{
    The op lists the buffers of those calls, which keeps them alive and in order
    until here. The ops between a call and its wait overlap with the call.

    ```mlir
    %done = nccl.record
    nccl.wait %done for %in, %out : memref<6xf32>, memref<6xf32>
    ```
  }];
  let arguments = (ins NCCL_EventType:$event,
                       Arg<Variadic<AnyMemRef>, "", [MemRead, MemWrite]>:$buffers);
  let assemblyFormat = "$event (`for` $buffers^ `:` type($buffers))? attr-dict";
}

def NCCL_RankOp : NCCL_Op<"rank", [Pure]> {
  let summary = "`ncclCommUserRank` on the communicator of all ranks";
  let description = [{
    Ranks count from 0, as in the tables of `nccl.comm` and in a `peer`.

    ```mlir
    %rank = nccl.rank
    ```
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // DTENSOR_DIALECT_NCCL_NCCL_TD
