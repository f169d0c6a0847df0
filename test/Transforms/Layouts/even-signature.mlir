// RUN: dtensor-opt %s --dtensor-layout-propagation | FileCheck %s --check-prefixes=CHECK,ANY
// RUN: dtensor-opt %s --dtensor-layout-propagation=even-signature=true | FileCheck %s --check-prefixes=CHECK,EVEN
// RUN: dtensor-opt %s --dtensor-solve-layouts | FileCheck %s --check-prefixes=CHECK,ANY
// RUN: dtensor-opt %s --dtensor-solve-layouts=even-signature=true | FileCheck %s --check-prefixes=CHECK,EVEN
// RUN: dtensor-opt %s --dtensor-partition=even-signature=true | FileCheck %s --check-prefixes=CHECK,EVEN
// RUN: dtensor-run --check --all --partition-options=even-signature=true %s

#mesh = #dtensor.mesh<x = 4>
#x = #dtensor.layout<#mesh, [x]>

// A layout that is given stays, even if it is uneven.
// CHECK-LABEL: func @uneven(
// CHECK-SAME: %arg0: {{[^%]*}}[x]>
// ANY-SAME: %arg1: {{[^%]*}}[x]>{{.*}} -> {{.*}}[x]>
// EVEN-SAME: %arg1: {{[^%]*}}[_]>{{.*}} -> {{.*}}[_]>
func.func @uneven(%a: tensor<7xf32> {dtensor.layout = #x}, %b: tensor<7xf32>) -> tensor<7xf32> {
  %0 = arith.addf %a, %b : tensor<7xf32>
  return %0 : tensor<7xf32>
}

// CHECK-LABEL: func @even(
// CHECK-SAME: %arg1: {{[^%]*}}[x]>{{.*}} -> {{.*}}[x]>
func.func @even(%a: tensor<8xf32> {dtensor.layout = #x}, %b: tensor<8xf32>) -> tensor<8xf32> {
  %0 = arith.addf %a, %b : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// The reshape cuts the axis in two.
// CHECK-LABEL: func @sub_axes(
// ANY-SAME: -> {{.*}}x:
// EVEN-NOT: -> ({{.*}}x:
// CHECK: return
func.func @sub_axes(%a: tensor<8xf32> {dtensor.layout = #x}) -> tensor<2x4xf32> {
  %0 = tensor.expand_shape %a [[0, 1]] output_shape [2, 4] : tensor<8xf32> into tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}
