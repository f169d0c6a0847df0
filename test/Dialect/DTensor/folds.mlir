// RUN: dtensor-opt %s --canonicalize | FileCheck %s

#mesh = #dtensor.mesh<x = 3, y = 3, one = 1>

// CHECK-LABEL: @repeated_constraint
// CHECK-NEXT: %[[A:.*]] = dtensor.relayout %arg0 to <#mesh, [x]>
// CHECK-NEXT: return %[[A]]
func.func @repeated_constraint(%a: tensor<6xf32>) -> tensor<6xf32> {
  %0 = dtensor.relayout %a to <#mesh, [x]> : tensor<6xf32>
  %1 = dtensor.layout %0 <#mesh, [x]> : tensor<6xf32>
  %2 = dtensor.relayout %1 to <#mesh, [x]> : tensor<6xf32>
  return %2 : tensor<6xf32>
}

// CHECK-LABEL: @different_constraints_on_a_constant
// CHECK: dtensor.layout %{{.*}} <#mesh, [x]>
// CHECK-NEXT: dtensor.layout %{{.*}} <#mesh, [y]>
func.func @different_constraints_on_a_constant() -> tensor<6xf32> {
  %ones = arith.constant dense<1.0> : tensor<6xf32>
  %0 = dtensor.layout %ones <#mesh, [x]> : tensor<6xf32>
  %1 = dtensor.layout %0 <#mesh, [y]> : tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @coordinate_on_one_device
// CHECK-NEXT: arith.constant 0 : index
// CHECK-NEXT: return
func.func @coordinate_on_one_device() -> index {
  %0 = dtensor.coordinate on #mesh [one]
  return %0 : index
}

// CHECK-LABEL: @groups_of_one
// CHECK-NEXT: return %arg0
func.func @groups_of_one(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = dtensor.all_reduce sum %a on #mesh [one] : tensor<2x2xf32>
  %1 = dtensor.all_reduce mean %0 on #mesh groups = [[8], [7], [6], [5], [4], [3], [2], [1], [0]] : tensor<2x2xf32>
  %2 = dtensor.all_scatter %1 on #mesh [one, _] : tensor<2x2xf32> -> tensor<2x2xf32>
  %3 = dtensor.all_gather %2 on #mesh [_, _] : tensor<2x2xf32> -> tensor<2x2xf32>
  %4 = dtensor.reduce_scatter max %3 on #mesh [_, one] : tensor<2x2xf32> -> tensor<2x2xf32>
  %5 = dtensor.all_to_all %4 on #mesh [one] split 0 concat 1 : tensor<2x2xf32> -> tensor<2x2xf32>
  %6 = dtensor.broadcast %5 on #mesh [one] root = 0 : tensor<2x2xf32>
  return %6 : tensor<2x2xf32>
}

// CHECK-LABEL: @unused_collective
// CHECK-NEXT: return
func.func @unused_collective(%a: tensor<2xf32>) {
  %0 = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xf32>
  return
}

// CHECK-LABEL: @scatter_of_splat
// CHECK-NEXT: arith.constant dense<7> : tensor<2xi32>
// CHECK-NEXT: return
func.func @scatter_of_splat() -> tensor<2xi32> {
  %sevens = arith.constant dense<7> : tensor<5xi32>
  %0 = dtensor.all_scatter %sevens on #mesh [x] : tensor<5xi32> -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: @scatter_of_gather
// CHECK-NEXT: return %arg0
func.func @scatter_of_gather(%a: tensor<2xf32>) -> tensor<2xf32> {
  %0 = dtensor.all_gather %a on #mesh [x] : tensor<2xf32> -> tensor<6xf32>
  %1 = dtensor.all_scatter %0 on #mesh [x] : tensor<6xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: @scatter_along_another_axis
// CHECK-NEXT: dtensor.all_gather
// CHECK-NEXT: dtensor.all_scatter
func.func @scatter_along_another_axis(%a: tensor<2xf32>) -> tensor<2xf32> {
  %0 = dtensor.all_gather %a on #mesh [x] : tensor<2xf32> -> tensor<6xf32>
  %1 = dtensor.all_scatter %0 on #mesh [y] : tensor<6xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// The devices may hold different values, of which this makes a mixture.
// CHECK-LABEL: @gather_of_scatter
// CHECK-NEXT: dtensor.all_scatter
// CHECK-NEXT: dtensor.all_gather
func.func @gather_of_scatter(%a: tensor<6xf32>) -> tensor<6xf32> {
  %0 = dtensor.all_scatter %a on #mesh [x] : tensor<6xf32> -> tensor<2xf32>
  %1 = dtensor.all_gather %0 on #mesh [x] : tensor<2xf32> -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @inverse_all_to_all
// CHECK-NEXT: return %arg0
func.func @inverse_all_to_all(%a: tensor<1x3xf32>) -> tensor<1x3xf32> {
  %0 = dtensor.all_to_all %a on #mesh [x] split 1 concat 0 : tensor<1x3xf32> -> tensor<3x1xf32>
  %1 = dtensor.all_to_all %0 on #mesh [x] split 0 concat 1 : tensor<3x1xf32> -> tensor<1x3xf32>
  return %1 : tensor<1x3xf32>
}

// CHECK-LABEL: @all_to_all_along_another_axis
// CHECK-COUNT-2: dtensor.all_to_all
func.func @all_to_all_along_another_axis(%a: tensor<1x3xf32>) -> tensor<1x3xf32> {
  %0 = dtensor.all_to_all %a on #mesh [x] split 1 concat 0 : tensor<1x3xf32> -> tensor<3x1xf32>
  %1 = dtensor.all_to_all %0 on #mesh [y] split 0 concat 1 : tensor<3x1xf32> -> tensor<1x3xf32>
  return %1 : tensor<1x3xf32>
}

// CHECK-LABEL: @identity_and_inverse_permutes
// CHECK-NEXT: return %arg0
func.func @identity_and_inverse_permutes(%a: tensor<f32>) -> tensor<f32> {
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[0, 0], [1, 1], [2, 2]] : tensor<f32>
  %1 = dtensor.collective_permute %0 on #mesh [x] pairs = [[0, 1], [1, 2], [2, 0]] : tensor<f32>
  %2 = dtensor.collective_permute %1 on #mesh [x] pairs = [[0, 2], [1, 0], [2, 1]] : tensor<f32>
  return %2 : tensor<f32>
}

// A device that is no receiver gets zeros.
// CHECK-LABEL: @incomplete_permutes
// CHECK-COUNT-3: dtensor.collective_permute
func.func @incomplete_permutes(%a: tensor<f32>) -> tensor<f32> {
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[0, 0], [1, 1]] : tensor<f32>
  %1 = dtensor.collective_permute %0 on #mesh [y] pairs = [[0, 1], [1, 2]] : tensor<f32>
  %2 = dtensor.collective_permute %1 on #mesh [y] pairs = [[1, 0], [2, 1]] : tensor<f32>
  return %2 : tensor<f32>
}
