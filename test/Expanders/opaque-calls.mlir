// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#whole = #dtensor.layout<#mesh, [_]>

// A call that cannot be inlined keeps to the layouts that its callee declares.

// CHECK-LABEL: func.func private @external(tensor<2xf32> {{.*}}) -> (tensor<4xf32>
func.func private @external(tensor<4xf32> {dtensor.layout = #x}) -> tensor<4xf32>

// CHECK-LABEL: @caller
// CHECK-NEXT: %[[BLOCK:.*]] = dtensor.all_scatter %arg0 on #mesh [x]
// CHECK-NEXT: call @external(%[[BLOCK]]) : (tensor<2xf32>) -> tensor<4xf32>
// CHECK-NEXT: return
func.func @caller(%a: tensor<4xf32> {dtensor.layout = #whole}) -> tensor<4xf32> {
  %0 = call @external(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @recursive
// CHECK-NEXT: call @recursive(%arg0) : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: return
func.func @recursive(%a: tensor<4xf32> {dtensor.layout = #x}) -> (tensor<4xf32> {dtensor.layout = #x}) {
  %0 = call @recursive(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
