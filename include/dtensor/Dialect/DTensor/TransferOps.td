//===- TransferOps.td - Ops that cross between meshes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_TRANSFEROPS_TD
#define DTENSOR_DIALECT_DTENSOR_TRANSFEROPS_TD

include "dtensor/Dialect/DTensor/DTensorBase.td"
include "dtensor/Dialect/DTensor/TransferOpInterface.td"

def DTensor_CopyToMeshOp : DTensor_Op<"copy_to_mesh", [
    Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "copies a value to another mesh";
  let description = [{
    Returns its operand, bit for bit, on the mesh of the layout. It becomes a
    `dtensor.send` and a `dtensor.recv`, or a `dtensor.relayout` if the operand
    is on that mesh already.

    ```mlir
    %1 = dtensor.copy_to_mesh %0 to <#other, [x, _]> : tensor<8x8xf32>
    ```

    Constraints:
    - The layout fits the type, and has no `match`.
  }];
  let arguments = (ins AnyType:$input, DTensor_LayoutAttr:$layout);
  let results = (outs AnyType:$result);
  let assemblyFormat =
      "$input `to` custom<LayoutAndType>($layout, attr-dict, type($result))";
}

def DTensor_CopyLikeOp : DTensor_Op<"copy_like", [
    Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "copies a value to the mesh of another value";
  let description = [{
    The transpose of `dtensor.copy_to_mesh`: it takes a gradient back to where
    the operand came from. If `other` is bound to no mesh, the result is copied
    to the meshes of its users. It gets the layout declared for `other`, if
    there is one and the types are equal.

    ```mlir
    %1 = dtensor.copy_like %0 like %x : tensor<8x8xf32>, tensor<8x8xf32>
    ```
  }];
  let arguments = (ins AnyType:$input, AnyType:$other);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $input `like` $other attr-dict `:` type($result) `,` type($other)
  }];
  let hasVerifier = 0;
}

// The write keeps transfers in their order, and alive.
class DTensor_TransferOp<string mnemonic, list<Trait> traits = []>
    : DTensor_Op<mnemonic, !listconcat([
        MemoryEffects<[MemWrite]>, DTensor_TransferOpInterface], traits)>;

def DTensor_SendOp : DTensor_TransferOp<"send"> {
  let summary = "sends a value to another mesh";
  let description = [{
    Blocks until the target mesh reaches the `dtensor.recv` with the same key.
    `from` gives the layout that the value leaves in; propagation fills it in.

    ```mlir
    dtensor.send %0 "logits" to #other : tensor<8x8xf32>
    dtensor.send %0 "logits" to #other from <#mesh, [x, _]> : tensor<8x8xf32>
    ```

    Constraints:
    - The value is a scalar, or a tensor of static shape.
    - The layout fits the type, and is neither partial nor has `match`.
  }];
  let arguments = (ins AnyType:$input, StrAttr:$key, DTensor_MeshAttr:$target,
                       OptionalAttr<DTensor_LayoutAttr>:$layout);
  let assemblyFormat = [{
    $input $key `to` custom<Target>($target, $layout, attr-dict, type($input))
  }];
}

def DTensor_RecvOp : DTensor_TransferOp<"recv"> {
  let summary = "receives a value from another mesh";
  let description = [{
    Returns the value of the `dtensor.send` with the same key, in the given
    layout.

    ```mlir
    %0 = dtensor.recv "logits" <#other, [_, y]> : tensor<8x8xf32>
    ```

    Constraints:
    - Those of `dtensor.send`.
  }];
  let arguments = (ins StrAttr:$key, DTensor_LayoutAttr:$layout);
  let results = (outs AnyType:$result);
  let assemblyFormat =
      "$key custom<LayoutAndType>($layout, attr-dict, type($result))";
}

def DTensor_SendBlockOp : DTensor_TransferOp<"send_block"> {
  let summary = "sends each device's value to at most one of another mesh";
  let description = [{
    The per-device form of `dtensor.send`. A pair holds the position of a sender
    and that of its receiver. A device that is no sender does nothing. Pairs may
    come in runs, as in `dtensor.collective_permute`.

    ```mlir
    dtensor.send_block %0 "k" on #mesh to #other pairs = [[0, 1]] : tensor<8xf32>
    ```

    Constraints:
    - Every position is in its mesh, and no sender or receiver is repeated.
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, StrAttr:$key,
                       DTensor_MeshAttr:$mesh, DTensor_MeshAttr:$target,
                       DTensor_TableAttr:$pairs);
  let assemblyFormat = [{
    $input $key `on` qualified($mesh) `to` qualified($target)
    `pairs` `=` custom<Transfers>($pairs) `` custom<Attrs>(attr-dict) `:` type($input)
    `` custom<Reasons>(ref(attr-dict))
  }];
}

def DTensor_RecvBlockOp : DTensor_TransferOp<"recv_block", [
    AllTypesMatch<["fallback", "result"]>]> {
  let summary = "receives what a `dtensor.send_block` sends";
  let description = [{
    A device that is no receiver gets `fallback`.

    ```mlir
    %1 = dtensor.recv_block "k" on #other from #mesh pairs = [[0, 1]] else %0 : tensor<8xf32>
    ```

    Constraints:
    - Those of `dtensor.send_block`.
  }];
  let arguments = (ins AnyStaticShapeTensor:$fallback, StrAttr:$key,
                       DTensor_MeshAttr:$mesh, DTensor_MeshAttr:$source,
                       DTensor_TableAttr:$pairs);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $key `on` qualified($mesh) `from` qualified($source)
    `pairs` `=` custom<Transfers>($pairs) `else` $fallback attr-dict
    `:` type($result)
  }];
}

#endif // DTENSOR_DIALECT_DTENSOR_TRANSFEROPS_TD
