// RUN: dtensor-opt %s --dtensor-unpartition | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#y = #dtensor.layout<#mesh, [y]>

// CHECK-LABEL: @global(%arg0: tensor<4xf32> {dtensor.donated}) -> tensor<4xf32> {
// CHECK-NEXT: return %arg0
func.func @global(%a: tensor<4xf32> {dtensor.donated, dtensor.layout = #x})
    -> (tensor<4xf32> {dtensor.layout = #y}) attributes {dtensor.mesh = #mesh} {
  %0 = dtensor.layout %a <#mesh, [x]> : tensor<4xf32>
  %1 = dtensor.relayout %0 to #y : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: @per_device(%arg0: tensor<4xf32> {dtensor.layout
// CHECK-NEXT: dtensor.all_reduce
func.func @per_device(%a: tensor<4xf32> {dtensor.layout = #x}) -> tensor<4xf32> {
  %0 = dtensor.all_reduce sum %a on #mesh [x] : tensor<4xf32>
  return %0 : tensor<4xf32>
}
