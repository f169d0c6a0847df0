// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#xy = #dtensor.layout<#mesh, [(x, y)]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
#tiles = #dtensor.layout<#mesh, [x, y]>

// CHECK-LABEL: @collapse
// CHECK: tensor.collapse_shape %arg0 {{.*}} : tensor<2x3xf32> into tensor<6xf32>
func.func @collapse(%a: tensor<4x3xf32> {dtensor.layout = #rows}) -> tensor<12xf32> {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<4x3xf32> into tensor<12xf32>
  return %0 : tensor<12xf32>
}

// CHECK-LABEL: @expand_parts_the_axes
// CHECK-SAME: -> (tensor<1x3xf32> {{.*}} [x, y]>})
func.func @expand_parts_the_axes(%a: tensor<12xf32> {dtensor.layout = #xy}) -> tensor<2x6xf32> {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [2, 6] : tensor<12xf32> into tensor<2x6xf32>
  return %0 : tensor<2x6xf32>
}

// CHECK-LABEL: @expand_parts_one_axis
// CHECK-SAME: -> (tensor<1x2xf32> {{.*}} [z:(1)2, z:(2)2]>})
func.func @expand_parts_one_axis(
    %a: tensor<8xf32> {dtensor.layout = #dtensor.layout<#dtensor.mesh<z = 4>, [z]>}) -> tensor<2x4xf32> {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [2, 4] : tensor<8xf32> into tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// The flat tensor in the middle could not keep `y`.
// CHECK-LABEL: @collapse_then_expand
// CHECK-SAME: -> (tensor<2x1x3xf32> {{.*}} [x, y, _]>})
func.func @collapse_then_expand(%a: tensor<4x6xf32> {dtensor.layout = #tiles}) -> tensor<4x2x3xf32> {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %1 = tensor.expand_shape %0 [[0, 1, 2]] output_shape [4, 2, 3] : tensor<24xf32> into tensor<4x2x3xf32>
  return %1 : tensor<4x2x3xf32>
}

// CHECK-LABEL: @common_factor
// CHECK-SAME: -> (tensor<3x4xf32> {{.*}} [x, _]>})
func.func @common_factor(%a: tensor<4x6xf32> {dtensor.layout = #rows}) -> tensor<6x4xf32> {
  %shape = arith.constant dense<[6, 4]> : tensor<2xindex>
  %0 = tensor.reshape %a(%shape) : (tensor<4x6xf32>, tensor<2xindex>) -> tensor<6x4xf32>
  return %0 : tensor<6x4xf32>
}

// CHECK-LABEL: @uneven_dim_is_kept
// CHECK: tensor<3x3xf32> into tensor<3x1x3x1xf32>
func.func @uneven_dim_is_kept(%a: tensor<5x6xf32> {dtensor.layout = #tiles}) -> tensor<5x1x6x1xf32> {
  %0 = tensor.expand_shape %a [[0, 1], [2, 3]] output_shape [5, 1, 6, 1] : tensor<5x6xf32> into tensor<5x1x6x1xf32>
  return %0 : tensor<5x1x6x1xf32>
}

// CHECK-LABEL: @minor_dim_is_split
// CHECK: dtensor.all_to_all %arg0 on #mesh [x] split 0 concat 1
func.func @minor_dim_is_split(%a: tensor<4x6xf32> {dtensor.layout = #columns})
    -> (tensor<24xf32> {dtensor.layout = #x}) {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  return %0 : tensor<24xf32>
}
