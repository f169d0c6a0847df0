// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>

// CHECK-LABEL: @slice_of_a_whole_dim
// CHECK: tensor.extract_slice %arg0[0, 1] [3, 3] [1, 2] : tensor<3x8xf32> to tensor<3x3xf32>
func.func @slice_of_a_whole_dim(%a: tensor<5x8xf32> {dtensor.layout = #rows}) -> tensor<5x3xf32> {
  %0 = tensor.extract_slice %a[0, 1] [5, 3] [1, 2] : tensor<5x8xf32> to tensor<5x3xf32>
  return %0 : tensor<5x3xf32>
}

// CHECK-LABEL: @slice_drops_a_dim
// CHECK: tensor.extract_slice %arg0[%{{.*}}, 0] [1, 3] [1, 1] : tensor<16x3xf32> to tensor<3xf32>
func.func @slice_drops_a_dim(%a: tensor<16x6xf32> {dtensor.layout = #columns}, %i: index) -> tensor<6xf32> {
  %last = arith.constant 15 : index
  %row = arith.andi %i, %last : index
  %0 = tensor.extract_slice %a[%row, 0] [1, 6] [1, 1] : tensor<16x6xf32> to tensor<6xf32>
  return %0 : tensor<6xf32>
}

// CHECK-LABEL: @insert_into_a_whole_dim
// CHECK: tensor.insert_slice %arg1 into %arg0[0, 3] [3, 2] [1, 1] : tensor<3x2xf32> into tensor<3x8xf32>
func.func @insert_into_a_whole_dim(%a: tensor<5x8xf32> {dtensor.layout = #rows}, %b: tensor<5x2xf32>) -> tensor<5x8xf32> {
  %0 = tensor.insert_slice %b into %a[0, 3] [5, 2] [1, 1] : tensor<5x2xf32> into tensor<5x8xf32>
  return %0 : tensor<5x8xf32>
}

// CHECK-LABEL: @pad_of_a_whole_dim
// CHECK: tensor.pad %arg0 low[0, 1] high[0, 2]
// CHECK: tensor<3x4xf32> to tensor<3x7xf32>
func.func @pad_of_a_whole_dim(%a: tensor<5x4xf32> {dtensor.layout = #rows}, %fill: f32) -> tensor<5x7xf32> {
  %0 = tensor.pad %a low[0, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : f32
  } : tensor<5x4xf32> to tensor<5x7xf32>
  return %0 : tensor<5x7xf32>
}

// CHECK-LABEL: @concat_along_a_whole_dim
// CHECK: tensor.concat dim(1) %arg0, %arg1 : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x5xf32>
func.func @concat_along_a_whole_dim(%a: tensor<4x2xf32> {dtensor.layout = #rows}, %b: tensor<4x3xf32>) -> tensor<4x5xf32> {
  %0 = tensor.concat dim(1) %a, %b : (tensor<4x2xf32>, tensor<4x3xf32>) -> tensor<4x5xf32>
  return %0 : tensor<4x5xf32>
}

// CHECK-LABEL: @dim_is_global
// CHECK: arith.constant 5 : index
func.func @dim_is_global(%a: tensor<5xf32> {dtensor.layout = #x}) -> index {
  %c0 = arith.constant 0 : index
  %0 = tensor.dim %a, %c0 : tensor<5xf32>
  return %0 : index
}

// CHECK-LABEL: @splat
// CHECK: tensor.splat %arg0 : tensor<3xf32>
func.func @splat(%a: f32) -> (tensor<5xf32> {dtensor.layout = #x}) {
  %0 = tensor.splat %a : tensor<5xf32>
  return %0 : tensor<5xf32>
}
