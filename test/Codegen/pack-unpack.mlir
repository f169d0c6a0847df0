// RUN: dtensor-run --print --check %s | FileCheck %s

// Several tiles, the last of them padded, of a tensor that is split.

#mesh = #dtensor.mesh<x = 2>

func.func @main() -> (tensor<2x2x2xi32>, tensor<2x3xi32>) {
  %whole = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %a = dtensor.layout %whole <#mesh, [x, _]> : tensor<2x3xi32>
  %nine = arith.constant 9 : i32
  %tiles = tensor.empty() : tensor<2x2x2xi32>
  // CHECK{LITERAL}: = [[[1, 2], [4, 5]], [[3, 9], [6, 9]]]
  %packed = linalg.pack %a padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [1]
      inner_tiles = [2] into %tiles : tensor<2x3xi32> -> tensor<2x2x2xi32>
  %twice = arith.addi %packed, %packed : tensor<2x2x2xi32>
  %rows = tensor.empty() : tensor<2x3xi32>
  // CHECK-NEXT{LITERAL}: = [[2, 4, 6], [8, 10, 12]]
  %unpacked = linalg.unpack %twice outer_dims_perm = [1, 0] inner_dims_pos = [1]
      inner_tiles = [2] into %rows : tensor<2x2x2xi32> -> tensor<2x3xi32>
  return %packed, %unpacked : tensor<2x2x2xi32>, tensor<2x3xi32>
}
