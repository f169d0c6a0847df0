// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#xy = #dtensor.layout<#mesh, [(x, y)]>
#whole = #dtensor.layout<#mesh, [_]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
#tiles = #dtensor.layout<#mesh, [x, y]>
#copies = #dtensor.layout<#mesh, [_, _]>

// CHECK-LABEL: @slice
// CHECK: dtensor.all_scatter %arg0 on #mesh [x, y] : tensor<5x4xf32> -> tensor<3x2xf32>
func.func @slice(%a: tensor<5x4xf32> {dtensor.layout = #copies}) -> tensor<5x4xf32> {
  %0 = dtensor.relayout %a to #tiles : tensor<5x4xf32>
  return %0 : tensor<5x4xf32>
}

// CHECK-LABEL: @gather_with_an_empty_block
// CHECK: dtensor.all_gather %arg0 on #mesh [(x, y)] : tensor<2xf32> -> tensor<5xf32>
func.func @gather_with_an_empty_block(%a: tensor<5xf32> {dtensor.layout = #xy}) -> tensor<5xf32> {
  %0 = dtensor.relayout %a to #whole : tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: @axis_moves_to_another_dim
// CHECK: dtensor.all_to_all %arg0 on #mesh [x] split 1 concat 0 : tensor<3x7xf32> -> tensor<5x4xf32>
func.func @axis_moves_to_another_dim(%a: tensor<5x7xf32> {dtensor.layout = #rows}) -> tensor<5x7xf32> {
  %0 = dtensor.relayout %a to #columns : tensor<5x7xf32>
  return %0 : tensor<5x7xf32>
}

// CHECK-LABEL: @axes_swap
// CHECK: dtensor.collective_permute %arg0
func.func @axes_swap(%a: tensor<4x6xf32> {dtensor.layout = #tiles}) -> tensor<4x6xf32> {
  %0 = dtensor.relayout %a to <#mesh, [y, x]> : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

#eight = #dtensor.mesh<x = 4, y = 2>

// CHECK-LABEL: @two_axes_move_without_a_full_copy
// CHECK-COUNT-2: dtensor.all_to_all
func.func @two_axes_move_without_a_full_copy(
    %a: tensor<8x8x8xf32> {dtensor.layout = #dtensor.layout<#eight, [y, _, x]>}) -> tensor<8x8x8xf32> {
  %0 = dtensor.relayout %a to <#eight, [_, (x, y), _]> : tensor<8x8x8xf32>
  return %0 : tensor<8x8x8xf32>
}

#line = #dtensor.mesh<x = 1, y = 4>

// CHECK-LABEL: @axis_of_size_one
// CHECK-NEXT: return %arg0
func.func @axis_of_size_one(
    %a: tensor<4x16xf32> {dtensor.layout = #dtensor.layout<#line, [_, y]>}) -> tensor<4x16xf32> {
  %0 = dtensor.relayout %a to <#line, [x, y]> : tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}

// CHECK-LABEL: @partial_to_split
// CHECK: dtensor.reduce_scatter max %arg0 on #mesh [x] : tensor<5xf32> -> tensor<3xf32>
func.func @partial_to_split(
    %a: tensor<5xf32> {dtensor.layout = #dtensor.layout<#mesh, [_], partial = max[x]>}) -> tensor<5xf32> {
  %0 = dtensor.relayout %a to #x : tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: @whole_to_partial
// CHECK: dtensor.coordinate on #mesh [x]
func.func @whole_to_partial(%a: tensor<5xf32> {dtensor.layout = #whole})
    -> (tensor<5xf32> {dtensor.layout = #dtensor.layout<#mesh, [_], partial = sum[x]>}) {
  return %a : tensor<5xf32>
}

// CHECK-LABEL: @match_forward
// CHECK: dtensor.all_scatter %arg0 on #mesh [_, y] : tensor<2x6xf32> -> tensor<2x3xf32>
func.func @match_forward(%a: tensor<4x6xf32> {dtensor.layout = #rows}) -> tensor<4x6xf32> {
  %0 = dtensor.relayout %a to <#mesh, [match, y]> : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

// CHECK-LABEL: @match_backward
// CHECK-SAME: %arg0: tensor<2x6xf32>
// CHECK: dtensor.all_scatter %arg0 on #mesh [_, y]
func.func @match_backward(%a: tensor<4x6xf32> {dtensor.layout = #dtensor.layout<#mesh, [?, _]>})
    -> (tensor<4x6xf32> {dtensor.layout = #tiles}) {
  %0 = dtensor.relayout %a to <#mesh, [match, y]> : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

// CHECK-LABEL: @match_of_an_axis_that_is_taken
// CHECK-SAME: -> (tensor<2x6xf32> {{.*}} [x, _]>})
// CHECK: dtensor.all_to_all
func.func @match_of_an_axis_that_is_taken(%a: tensor<4x6xf32> {dtensor.layout = #columns}) -> tensor<4x6xf32> {
  %0 = dtensor.relayout %a to <#mesh, [x, match]> : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

// CHECK-LABEL: @one_relayout_for_several_users
// CHECK: %[[WHOLE:.*]] = dtensor.all_gather %arg0
// CHECK: return %[[WHOLE]], %[[WHOLE]]
func.func @one_relayout_for_several_users(%a: tensor<4xf32> {dtensor.layout = #x}) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = dtensor.layout %a <#mesh, [_]> : tensor<4xf32>
  %1 = dtensor.relayout %a to #whole : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
