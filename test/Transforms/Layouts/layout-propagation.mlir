// RUN: dtensor-opt %s --dtensor-layout-propagation | FileCheck %s
// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-layout-propagation | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#y = #dtensor.layout<#mesh, [y]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
#tiles = #dtensor.layout<#mesh, [x, y]>

// CHECK-LABEL: @forward
// CHECK-SAME: -> (tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>})
// CHECK-NEXT: %[[EXP:.*]] = math.exp
// CHECK-NEXT: dtensor.layout %[[EXP]] <#mesh, [x, _]>
// CHECK-NEXT: return
func.func @forward(%a: tensor<4x4xf32> {dtensor.layout = #rows}) -> tensor<4x4xf32> {
  %0 = math.exp %a : tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @backward
// CHECK-SAME: %arg0: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>}
// CHECK-SAME: %arg1: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, y]>}
// CHECK-SAME: %arg2: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, y]>}
func.func @backward(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf32>)
    -> (tensor<4x4xf32> {dtensor.layout = #tiles}) {
  %0 = linalg.matmul ins(%a, %b : tensor<4x4xf32>, tensor<4x4xf32>) outs(%c : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @back_and_forth
// CHECK-SAME: %arg2: tensor<4xf32> {dtensor.layout = #dtensor.layout<#mesh, [y]>}
func.func @back_and_forth(%a: tensor<4xf32> {dtensor.layout = #y}, %b: tensor<4xf32>, %c: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = arith.addf %b, %c : tensor<4xf32>
  %1 = arith.addf %a, %b : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @only_open_dims_gain_axes
// CHECK-SAME: %arg0: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [(x, y), _]>}
// CHECK-SAME: %arg1: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>}
func.func @only_open_dims_gain_axes(%a: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [(x, ?), ?]>},
                                    %b: tensor<4x4xf32> {dtensor.layout = #rows}) -> tensor<4x4xf32> {
  %0 = arith.addf %a, %b : tensor<4x4xf32>
  %1 = dtensor.layout %0 <#mesh, [(x, y), _]> : tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// CHECK-LABEL: @largest_operand_wins
// CHECK: linalg.matmul
// CHECK-NEXT: dtensor.layout %{{.*}} <#mesh, [_, x]>
func.func @largest_operand_wins(%a: tensor<2x8xf32> {dtensor.layout = #rows},
                                %b: tensor<8x64xf32> {dtensor.layout = #columns}) -> tensor<2x64xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x64xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<2x8xf32>, tensor<8x64xf32>) outs(%zeros : tensor<2x64xf32>) -> tensor<2x64xf32>
  return %0 : tensor<2x64xf32>
}

// CHECK-LABEL: @relayout_yields_to_the_producer
// CHECK: math.exp
// CHECK-NEXT: dtensor.layout %{{.*}} <#mesh, [x, _]>
// CHECK-NEXT: dtensor.relayout %{{.*}} to <#mesh, [_, x]>
func.func @relayout_yields_to_the_producer(%a: tensor<4x4xf32> {dtensor.layout = #rows}) -> tensor<4x4xf32> {
  %0 = math.exp %a : tensor<4x4xf32>
  %1 = dtensor.relayout %0 to #columns : tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// CHECK-LABEL: @match_is_resolved
// CHECK-NEXT: dtensor.relayout %arg0 to <#mesh, [x, y]>
func.func @match_is_resolved(%a: tensor<4x4xf32> {dtensor.layout = #rows}) -> tensor<4x4xf32> {
  %0 = dtensor.relayout %a to <#mesh, [match, y]> : tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @free_values_get_no_layout
// CHECK-NEXT: %[[ONES:.*]] = arith.constant
// CHECK-NEXT: arith.addf %arg0, %[[ONES]]
// CHECK: arith.addf %arg1, %[[ONES]]
func.func @free_values_get_no_layout(%a: tensor<4xf32> {dtensor.layout = #x}, %b: tensor<4xf32> {dtensor.layout = #y})
    -> (tensor<4xf32>, tensor<4xf32>) {
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %0 = arith.addf %a, %ones : tensor<4xf32>
  %1 = arith.addf %b, %ones : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @dynamic_dim_stays_whole
// CHECK-SAME: -> (tensor<?x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, y]>})
func.func @dynamic_dim_stays_whole(%a: tensor<4x4xf32> {dtensor.layout = #tiles}) -> tensor<?x4xf32> {
  %0 = tensor.cast %a : tensor<4x4xf32> to tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @mesh_without_layouts
// CHECK-SAME: %arg0: tensor<4xf32> {dtensor.layout = #dtensor.layout<#mesh, [_]>}
func.func @mesh_without_layouts(%a: tensor<4xf32>) attributes {dtensor.mesh = #mesh} {
  return
}

// CHECK-LABEL: @no_mesh(%arg0: tensor<4xf32>) {
func.func @no_mesh(%a: tensor<4xf32>) {
  return
}
