// RUN: dtensor-opt %s --dtensor-spmd-expansion | FileCheck %s
// RUN: dtensor-opt %s --dtensor-spmd-expansion --dtensor-spmd-expansion | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>

// Without propagation, what has no layout is replicated.
// CHECK-LABEL: @boundary
// CHECK-SAME: %arg0: tensor<3xf32> {dtensor.global_shape = array<i64: 5>, dtensor.layout = #dtensor.layout<#mesh, [x]>}
// CHECK-SAME: %arg1: tensor<5xf32> {dtensor.layout = #dtensor.layout<#mesh, [_]>}
// CHECK-SAME: -> (tensor<5xf32> {dtensor.layout = #dtensor.layout<#mesh, [_]>})
// CHECK-SAME: attributes {dtensor.mesh = #mesh, dtensor.per_device}
// CHECK-NEXT: %[[WHOLE:.*]] = dtensor.all_gather %arg0 on #mesh [x]
// CHECK-NEXT: return %[[WHOLE]]
func.func @boundary(%a: tensor<5xf32> {dtensor.layout = #x}, %b: tensor<5xf32>) -> tensor<5xf32> {
  return %a : tensor<5xf32>
}
