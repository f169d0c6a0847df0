// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#xy = #dtensor.layout<#mesh, [(x, y)]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
#tiles = #dtensor.layout<#mesh, [x, y]>
#copies = #dtensor.layout<#mesh, [_, _]>

// CHECK-LABEL: @same_layout
// CHECK: arith.addf %arg0, %arg1 : tensor<2x3xf32>
// CHECK: math.tanh %{{.*}} : tensor<2x3xf32>
func.func @same_layout(%a: tensor<4x6xf32> {dtensor.layout = #tiles}, %b: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = arith.addf %a, %b : tensor<4x6xf32>
  %1 = math.tanh %0 : tensor<4x6xf32>
  return %1 : tensor<4x6xf32>
}

// CHECK-LABEL: @whole_operand_is_sliced
// CHECK: dtensor.all_scatter %arg1 on #mesh [x, y] : tensor<5x3xf32> -> tensor<3x2xf32>
func.func @whole_operand_is_sliced(%a: tensor<5x3xf32> {dtensor.layout = #tiles},
                                   %b: tensor<5x3xf32> {dtensor.layout = #copies}) -> tensor<5x3xf32> {
  %0 = arith.mulf %a, %b : tensor<5x3xf32>
  return %0 : tensor<5x3xf32>
}

// CHECK-LABEL: @operands_disagree
// CHECK: dtensor.all_to_all %arg1 on #mesh [x] split 0 concat 1
func.func @operands_disagree(%a: tensor<4x6xf32> {dtensor.layout = #rows},
                             %b: tensor<4x6xf32> {dtensor.layout = #columns})
    -> (tensor<4x6xf32> {dtensor.layout = #rows}) {
  %0 = arith.subf %a, %b : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

// CHECK-LABEL: @constants
// CHECK: arith.constant dense<3> : tensor<3xi32>
// CHECK: dtensor.all_scatter %{{.*}} on #mesh [x] : tensor<5xi32> -> tensor<3xi32>
func.func @constants(%a: tensor<5xi32> {dtensor.layout = #x}) -> tensor<5xi32> {
  %splat = arith.constant dense<3> : tensor<5xi32>
  %table = arith.constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32>
  %0 = arith.muli %a, %splat : tensor<5xi32>
  %1 = arith.xori %0, %table : tensor<5xi32>
  return %1 : tensor<5xi32>
}

// CHECK-LABEL: @scalar_condition
// CHECK: arith.select %arg0, %arg1, %arg2 : tensor<3xf32>
func.func @scalar_condition(%c: i1, %a: tensor<5xf32> {dtensor.layout = #x}, %b: tensor<5xf32>) -> tensor<5xf32> {
  %0 = arith.select %c, %a, %b : tensor<5xf32>
  return %0 : tensor<5xf32>
}

// The divisor is never zero, but for its padding.
// CHECK-LABEL: @division_by_padding
// CHECK: dtensor.all_scatter
// CHECK: arith.divsi {{.*}} : tensor<2xi32>
func.func @division_by_padding(%a: tensor<5xi32> {dtensor.layout = #xy}) -> tensor<5xi32> {
  %divisor = arith.constant dense<[1, 2, 3, -1, -2]> : tensor<5xi32>
  %0 = arith.divsi %a, %divisor : tensor<5xi32>
  return %0 : tensor<5xi32>
}

// CHECK-LABEL: @partial_sum_is_reduced_before_a_cast
// CHECK: %[[SUM:.*]] = dtensor.all_reduce sum %arg0 on #mesh [x]
// CHECK: arith.sitofp %[[SUM]]
func.func @partial_sum_is_reduced_before_a_cast(
    %a: tensor<3xi8> {dtensor.layout = #dtensor.layout<#mesh, [_], partial = sum[x]>}) -> tensor<3xf32> {
  %0 = arith.sitofp %a : tensor<3xi8> to tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @unused_argument
// CHECK-SAME: %arg0: tensor<2xf32>
func.func @unused_argument(%a: tensor<4xf32> {dtensor.layout = #x}, %b: tensor<f32>) -> tensor<f32> {
  %0 = arith.negf %b : tensor<f32>
  return %0 : tensor<f32>
}
