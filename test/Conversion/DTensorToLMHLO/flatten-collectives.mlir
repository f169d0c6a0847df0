// RUN: dtensor-opt %s --dtensor-flatten-collectives | FileCheck %s

#mesh = #dtensor.mesh<x = 2>

// CHECK-LABEL: @all_scatter_is_a_slice
// CHECK: dtensor.coordinate on #mesh [x]
// CHECK: tensor.extract_slice
// CHECK-NOT: dtensor.all_scatter
func.func @all_scatter_is_a_slice(%a: tensor<6xf32>) -> tensor<3xf32> {
  %0 = dtensor.all_scatter %a on #mesh [x] : tensor<6xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @mean_is_a_sum_and_a_division
// CHECK: dtensor.all_reduce sum
// CHECK: arith.divf
func.func @mean_is_a_sum_and_a_division(%a: tensor<6xf32>) -> tensor<6xf32> {
  %0 = dtensor.all_reduce mean %a on #mesh [x] : tensor<6xf32>
  return %0 : tensor<6xf32>
}

// CHECK-LABEL: @uneven_inner_dim
// CHECK: dtensor.reduce_scatter sum %{{.*}} on #mesh [x, _, _] : tensor<2x4x3xf32> -> tensor<1x4x3xf32>
func.func @uneven_inner_dim(%a: tensor<4x5xf32>) -> tensor<4x3xf32> {
  %0 = dtensor.reduce_scatter sum %a on #mesh [_, x] : tensor<4x5xf32> -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}
