// Slices of several rows, which straddle blocks, of a table that stays split.
// RUN: dtensor-opt %s --dtensor-partition -verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not='dtensor.{{all_gather|all_reduce|all_to_all|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 4>
#rows = #dtensor.layout<#mesh, [x, _]>
#whole = #dtensor.layout<#mesh, [_, _]>
!table = tensor<62x2xf32>

// CHECK-LABEL: @dynamic_slice
// CHECK: dtensor.all_reduce sum {{.*}} : tensor<3x2xf32>
func.func @dynamic_slice(%a: !table {dtensor.layout = #rows}, %i: index) -> (tensor<3x2xf32> {dtensor.layout = #whole}) {
  %c1 = arith.constant 1 : index
  %c14 = arith.constant 14 : index
  %bit = arith.andi %i, %c1 : index
  %start = arith.addi %bit, %c14 : index
  %0 = tensor.extract_slice %a[%start, 0] [3, 2] [1, 1] : !table to tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// CHECK-LABEL: @dynamic_update
// CHECK-SAME: -> (tensor<16x2xf32>
func.func @dynamic_update(%a: !table {dtensor.layout = #rows}, %b: tensor<3x2xf32> {dtensor.layout = #whole}, %i: index) -> !table {
  %c1 = arith.constant 1 : index
  %c14 = arith.constant 14 : index
  %bit = arith.andi %i, %c1 : index
  %start = arith.addi %bit, %c14 : index
  %0 = tensor.insert_slice %b into %a[%start, 0] [3, 2] [2, 1] : tensor<3x2xf32> into !table
  return %0 : !table
}

// The first start and the last are clamped.
// CHECK-LABEL: @gather
// CHECK: dtensor.all_reduce sum {{.*}} : tensor<4x3x2xf32>
func.func @gather(%a: !table {dtensor.layout = #rows}) -> (tensor<4x3x2xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, _, _]>}) {
  %starts = arith.constant dense<[[-2], [15], [46], [61]]> : tensor<4x1xi32>
  %0 = dtensor.gather %a[%starts] table_dims = [1, 2] index_dims = [0] indexed_dims = [0]
      : (!table, tensor<4x1xi32>) -> tensor<4x3x2xf32>
  return %0 : tensor<4x3x2xf32>
}

// The first slice and the last are dropped, and the others overlap.
// CHECK-LABEL: @scatter
// CHECK-SAME: -> (tensor<16x2xf32>
func.func @scatter(%a: !table {dtensor.layout = #rows}, %b: tensor<4x3x2xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, _, _]>}) -> !table {
  %starts = arith.constant dense<[[-2], [15], [14], [60]]> : tensor<4x1xi32>
  %0 = dtensor.scatter %b into %a[%starts] table_dims = [1, 2] index_dims = [0] indexed_dims = [0] {
  ^bb0(%old: f32, %update: f32):
    %sum = arith.addf %old, %update : f32
    dtensor.yield %sum : f32
  } : (!table, tensor<4x1xi32>, tensor<4x3x2xf32>) -> !table
  return %0 : !table
}
