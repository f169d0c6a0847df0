// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#y = #dtensor.layout<#mesh, [y]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>

// CHECK-LABEL: @for
// CHECK: scf.for {{.*}} -> (tensor<3xf32>)
func.func @for(%a: tensor<5xf32> {dtensor.layout = #x}) -> tensor<5xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %ones = arith.constant dense<1.0> : tensor<5xf32>
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%power = %ones) -> tensor<5xf32> {
    %next = arith.mulf %power, %a : tensor<5xf32>
    scf.yield %next : tensor<5xf32>
  }
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: @invariant_relayout_leaves_the_loop
// CHECK: dtensor.all_to_all %arg1
// CHECK: scf.for
func.func @invariant_relayout_leaves_the_loop(%a: tensor<4x6xf32> {dtensor.layout = #rows},
                                              %b: tensor<4x6xf32> {dtensor.layout = #columns}) -> tensor<4x6xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%state = %a) -> tensor<4x6xf32> {
    %next = arith.mulf %state, %b : tensor<4x6xf32>
    scf.yield %next : tensor<4x6xf32>
  }
  return %0 : tensor<4x6xf32>
}

// All devices must agree on when to stop.
// CHECK-LABEL: @while
// CHECK: scf.while {{.*}} : (tensor<3xi32>) -> tensor<3xi32>
// CHECK: dtensor.all_reduce sum
// CHECK: scf.condition
func.func @while(%a: tensor<5xi32> {dtensor.layout = #x}) -> tensor<5xi32> {
  %zero = arith.constant dense<0> : tensor<i32>
  %ones = arith.constant dense<1> : tensor<5xi32>
  %limit = arith.constant 100 : i32
  %0 = scf.while (%state = %a) : (tensor<5xi32>) -> tensor<5xi32> {
    %sum = linalg.reduce { arith.addi } ins(%state : tensor<5xi32>) outs(%zero : tensor<i32>) dimensions = [0]
    %total = tensor.extract %sum[] : tensor<i32>
    %more = arith.cmpi slt, %total, %limit : i32
    scf.condition(%more) %state : tensor<5xi32>
  } do {
  ^bb0(%state: tensor<5xi32>):
    %next = arith.addi %state, %ones : tensor<5xi32>
    scf.yield %next : tensor<5xi32>
  }
  return %0 : tensor<5xi32>
}

// CHECK-LABEL: @if
// CHECK: scf.if %arg0 -> (tensor<3xf32>)
func.func @if(%c: i1, %a: tensor<5xf32> {dtensor.layout = #x}, %b: tensor<5xf32>) -> tensor<5xf32> {
  %0 = scf.if %c -> tensor<5xf32> {
    %negated = arith.negf %a : tensor<5xf32>
    scf.yield %negated : tensor<5xf32>
  } else {
    scf.yield %b : tensor<5xf32>
  }
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: @index_switch
// CHECK: scf.index_switch %arg0 -> tensor<2xf32>
func.func @index_switch(%i: index, %a: tensor<4xf32>, %b: tensor<4xf32>)
    -> (tensor<4xf32> {dtensor.layout = #y}) {
  %0 = scf.index_switch %i -> tensor<4xf32>
  case 0 {
    scf.yield %a : tensor<4xf32>
  }
  default {
    %sum = arith.addf %a, %b : tensor<4xf32>
    scf.yield %sum : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

func.func private @square(%a: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = arith.mulf %a, %a : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

// CHECK-LABEL: @each_call_has_its_own_layouts
// CHECK: arith.mulf %arg0, %arg0 : tensor<2x6xf32>
// CHECK: arith.mulf %arg1, %arg1 : tensor<4x3xf32>
func.func @each_call_has_its_own_layouts(%a: tensor<4x6xf32> {dtensor.layout = #rows},
                                         %b: tensor<4x6xf32> {dtensor.layout = #columns})
    -> (tensor<4x6xf32>, tensor<4x6xf32>) {
  %0 = call @square(%a) : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %1 = call @square(%b) : (tensor<4x6xf32>) -> tensor<4x6xf32>
  return %0, %1 : tensor<4x6xf32>, tensor<4x6xf32>
}
