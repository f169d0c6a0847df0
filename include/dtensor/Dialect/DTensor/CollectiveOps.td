//===- CollectiveOps.td - Ops of per-device programs ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_COLLECTIVEOPS_TD
#define DTENSOR_DIALECT_DTENSOR_COLLECTIVEOPS_TD

include "dtensor/Dialect/DTensor/CollectiveOpInterface.td"
include "dtensor/Dialect/DTensor/DTensorBase.td"

// A collective touches no memory, but may not be speculated: the other members
// of its group have to reach it too.
class DTensor_CollectiveOp<string mnemonic, list<Trait> traits = []>
    : DTensor_Op<mnemonic, !listconcat([
        NoMemoryEffect,
        DeclareOpInterfaceMethods<DTensor_CollectiveOpInterface,
                                  ["getDeviceGroups", "getBytesSent"]>
      ], traits)> {
  let hasFolder = 1;
}

def DTensor_CoordinateOp : DTensor_Op<"coordinate", [Pure]> {
  let summary = "the device's coordinate along some axes";
  let description = [{
    With several axes, the first is the most significant.

    ```mlir
    %i = dtensor.coordinate on #mesh [x, y]
    ```

    Constraints:
    - The axes are in the mesh, and do not overlap.
  }];
  let arguments = (ins DTensor_MeshAttr:$mesh, DTensor_AxisListAttr:$axes);
  let results = (outs Index:$result);
  let assemblyFormat = "`on` qualified($mesh) custom<Axes>($axes) attr-dict";
  let builders = [OpBuilder<(ins "MeshAttr":$mesh, "ArrayRef<Axis>":$axes)>];
  let hasFolder = 1;
}

def DTensor_AllReduceOp : DTensor_CollectiveOp<"all_reduce", [
    RangedTypesMatchWith<"each result has the type of its operand", "inputs",
                         "results", "llvm::make_range($_self.begin(), $_self.end())">]> {
  let summary = "gives every device the reduction over its group";
  let description = [{
    A group is the devices that differ only along the given axes, or a row of
    mesh positions. All members get the same bits. Several operands are reduced
    independently, in one exchange.

    `min` and `max` return NaN if any member holds one, and read signless
    integers as signed; `umin` and `umax` read them as unsigned. `mean` divides
    the sum by the size of the group, and rounds integers toward zero.

    ```mlir
    %1 = dtensor.all_reduce sum %0 on #mesh [y] : tensor<8x8xf32>
    %2 = dtensor.all_reduce max %0 on #mesh groups = [[0, 1], [2, 3]] : tensor<8x8xf32>
    ```

    Constraints:
    - There are axes or groups, and not both.
    - The groups have one size, and list every position of the mesh once.
    - The reduction is defined on the element type: `any` and `all` on `i1`,
      the others on numbers, with no order on complex ones.
  }];
  let arguments = (ins
    DTensor_Reduction:$reduction,
    Variadic<AnyRankedTensor>:$inputs,
    DTensor_MeshAttr:$mesh,
    OptionalAttr<DTensor_AxisListAttr>:$axes,
    OptionalAttr<DTensor_TableAttr>:$groups);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $reduction $inputs `on` qualified($mesh) custom<Groups>($axes, $groups)
    `` custom<Attrs>(attr-dict) `:` type($inputs)
    `` custom<Reasons>(ref(attr-dict))
  }];
  let builders = [
    OpBuilder<(ins "Reduction":$reduction, "ValueRange":$inputs,
                   "const DeviceGroups &":$groups)>
  ];
}

def DTensor_AllScatterOp : DTensor_Op<"all_scatter", [Pure]> {
  let summary = "keeps the device's own block";
  let description = [{
    A local slice, with no communication. Each dim is cut into blocks of
    `ceil(size / n)`, and the device keeps the block at its coordinate.

    ```mlir
    %1 = dtensor.all_scatter %0 on #mesh [y, _] : tensor<8x8xf32> -> tensor<2x8xf32>
    ```

    Constraints:
    - There is a closed entry for each dim, and no dynamic dim is split.
    - The result has the shape of a block.
  }];
  let arguments = (ins AnyRankedTensor:$input, DTensor_MeshAttr:$mesh,
                       DTensor_DimListAttr:$dims);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `on` qualified($mesh) custom<Dims>($dims) attr-dict
    `:` type($input) `->` type($result)
  }];
  let builders = [
    OpBuilder<(ins "Value":$input, "MeshAttr":$mesh, "const Sharding &":$split)>
  ];
  let extraClassDeclaration = [{
    /// The axes that the op adds to each dim.
    Sharding getSplit();
  }];
  let hasFolder = 1;
}

def DTensor_AllGatherOp : DTensor_CollectiveOp<"all_gather"> {
  let summary = "joins the blocks of a group";
  let description = [{
    Concatenates the blocks along each dim in the order of their coordinates,
    and drops the padding that the result has no room for. Several operands are
    gathered independently, in one exchange.

    ```mlir
    %1 = dtensor.all_gather %0 on #mesh [y, _] : tensor<2x8xf32> -> tensor<8x8xf32>
    ```

    Constraints:
    - Each operand has a list of dims, and all lists name the same axes in the
      same order.
    - Each operand has the shape of a block of its result.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs,
                       DTensor_MeshAttr:$mesh, DTensor_DimListsAttr:$dims);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $inputs `on` qualified($mesh) custom<DimLists>($dims)
    `` custom<Attrs>(attr-dict) `:` type($inputs) `->` type($results)
    `` custom<Reasons>(ref(attr-dict))
  }];
  let builders = [
    OpBuilder<(ins "Type":$type, "Value":$input, "MeshAttr":$mesh,
                   "const Sharding &":$split)>
  ];
  let extraClassDeclaration = [{
    /// The axes that the op removes from each dim of an operand.
    Sharding getSplit(unsigned operand = 0);
  }];
}

def DTensor_ReduceScatterOp : DTensor_CollectiveOp<"reduce_scatter"> {
  let summary = "gives every device its block of the reduction";
  let description = [{
    Equals `dtensor.all_reduce` over all the named axes followed by
    `dtensor.all_scatter`, and sends half as much. Several operands are reduced
    independently, in one exchange.

    ```mlir
    %1 = dtensor.reduce_scatter sum %0 on #mesh [y, _] : tensor<8x8xf32> -> tensor<2x8xf32>
    ```

    Constraints:
    - Each operand has a list of dims, and all lists name the same axes in the
      same order.
    - Each result has the shape of a block of its operand.
    - The reduction is defined on the element type.
  }];
  let arguments = (ins DTensor_Reduction:$reduction,
                       Variadic<AnyRankedTensor>:$inputs,
                       DTensor_MeshAttr:$mesh, DTensor_DimListsAttr:$dims);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $reduction $inputs `on` qualified($mesh) custom<DimLists>($dims)
    `` custom<Attrs>(attr-dict) `:` type($inputs) `->` type($results)
    `` custom<Reasons>(ref(attr-dict))
  }];
  let builders = [
    OpBuilder<(ins "Reduction":$reduction, "Value":$input, "MeshAttr":$mesh,
                   "const Sharding &":$split)>
  ];
  let extraClassDeclaration = [{
    /// The axes that the op adds to each dim of an operand.
    Sharding getSplit(unsigned operand = 0);
  }];
}

def DTensor_AllToAllOp : DTensor_CollectiveOp<"all_to_all"> {
  let summary = "moves axes from one dim to another";
  let description = [{
    Every device cuts dim `split` into blocks, sends block `i` to the member with
    coordinate `i`, and concatenates what it receives along dim `concat`. Padding
    is added and dropped as in `dtensor.all_scatter` and `dtensor.all_gather`.

    ```mlir
    %1 = dtensor.all_to_all %0 on #mesh [y] split 1 concat 0 : tensor<2x8xf32> -> tensor<8x2xf32>
    ```

    Constraints:
    - `split` and `concat` are different, static dims.
    - The result is a block of the operand along `split`, the operand is a block
      of the result along `concat`, and they agree on all other dims.
  }];
  let arguments = (ins AnyRankedTensor:$input, DTensor_MeshAttr:$mesh,
                       DTensor_AxisListAttr:$axes, I64Attr:$split_dim,
                       I64Attr:$concat_dim);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `on` qualified($mesh) custom<Axes>($axes) `split` $split_dim
    `concat` $concat_dim `` custom<Attrs>(attr-dict) `:` type($input) `->` type($result)
    `` custom<Reasons>(ref(attr-dict))
  }];
}

def DTensor_CollectivePermuteOp : DTensor_CollectiveOp<"collective_permute", [
    AllTypesMatch<["input", "result"]>]> {
  let summary = "sends each device's value to at most one other";
  let description = [{
    A pair holds the coordinates, along the axes, of a sender and its receiver.
    With no list of axes it holds mesh positions. A device that is no receiver
    gets zeros.

    A pair with a `step` and a `count` stands for a run of that many pairs, each
    one step from the last. So a shift does not list the devices. These two ops
    are the same:

    ```mlir
    %1 = dtensor.collective_permute %0 on #mesh [y] pairs = [[0, 1], [1, 2]] : tensor<8xf32>
    %2 = dtensor.collective_permute %0 on #mesh [y] pairs = [[0, 1] step [1, 1] count 2] : tensor<8xf32>
    ```

    Constraints:
    - Every coordinate is in range, and no sender or receiver is repeated.
  }];
  let arguments = (ins AnyRankedTensor:$input, DTensor_MeshAttr:$mesh,
                       OptionalAttr<DTensor_AxisListAttr>:$axes,
                       DTensor_TableAttr:$pairs);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `on` qualified($mesh) custom<Pairs>($axes, $pairs)
    `` custom<Attrs>(attr-dict) `:` type($result)
    `` custom<Reasons>(ref(attr-dict))
  }];
  let builders = [
    OpBuilder<(ins "Value":$input, "MeshAttr":$mesh, "ArrayRef<Axis>":$axes,
                   "ArrayRef<Transfer>":$transfers)>
  ];
  let extraClassDeclaration = [{
    /// The axes that the coordinates of the pairs count along.
    AxisList getPairAxes();
  }];
}

def DTensor_BroadcastOp : DTensor_CollectiveOp<"broadcast", [
    AllTypesMatch<["input", "result"]>]> {
  let summary = "gives every device the value of one member of its group";
  let description = [{
    The value arrives bit for bit.

    ```mlir
    %1 = dtensor.broadcast %0 on #mesh [y] root = 0 : tensor<8xf32>
    ```

    Constraints:
    - `root` is a coordinate along the axes.
  }];
  let arguments = (ins AnyRankedTensor:$input, DTensor_MeshAttr:$mesh,
                       DTensor_AxisListAttr:$axes, I64Attr:$root);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `on` qualified($mesh) custom<Axes>($axes) `root` `=` $root
    `` custom<Attrs>(attr-dict) `:` type($result)
    `` custom<Reasons>(ref(attr-dict))
  }];
}

#endif // DTENSOR_DIALECT_DTENSOR_COLLECTIVEOPS_TD
