// Ops that work on each block, and then exchange a summary of it.
// RUN: dtensor-opt %s --dtensor-partition -verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not='dtensor.{{all_gather|all_reduce|all_to_all|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 4>
#x = #dtensor.layout<#mesh, [x]>

// CHECK-LABEL: @running_sum
// CHECK: dtensor.scan %arg0
// CHECK: dtensor.all_gather {{.*}} : tensor<1xi32> -> tensor<4xi32>
// CHECK: dtensor.scan
func.func @running_sum(%a: tensor<30xi32> {dtensor.layout = #x}) -> (tensor<30xi32> {dtensor.layout = #x}) {
  %zero = arith.constant 0 : i32
  %0 = dtensor.scan %a, %zero along 0 {
  ^bb0(%sum: i32, %element: i32):
    %next = arith.addi %sum, %element : i32
    dtensor.yield %next : i32
  } : tensor<30xi32>
  return %0 : tensor<30xi32>
}

// The combiner is not commutative, and the last block is all padding.
// CHECK-LABEL: @reverse_scan
// CHECK: dtensor.all_gather {{.*}} : tensor<1xi32> -> tensor<4xi32>
func.func @reverse_scan(%a: tensor<9xi32> {dtensor.layout = #x}) -> (tensor<9xi32> {dtensor.layout = #x}) {
  %zero = arith.constant 0 : i32
  %0 = dtensor.scan %a, %zero along 0 reverse {
  ^bb0(%seen: i32, %element: i32):
    %isSet = arith.cmpi ne, %seen, %zero : i32
    %next = arith.select %isSet, %seen, %element : i32
    dtensor.yield %next : i32
  } : tensor<9xi32>
  return %0 : tensor<9xi32>
}

// CHECK-LABEL: @top_k
// CHECK: dtensor.sort %arg0
// CHECK: dtensor.all_gather {{.*}} : tensor<3xf32> -> tensor<12xf32>
// CHECK: dtensor.sort
func.func @top_k(%a: tensor<61xf32> {dtensor.layout = #x}) -> tensor<3xf32> {
  %0 = dtensor.sort %a along 0 {
  ^bb0(%lhs: f32, %rhs: f32):
    %greater = arith.cmpf ogt, %lhs, %rhs : f32
    dtensor.yield %greater : i1
  } : tensor<61xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// No collective has this reducer.
// CHECK-LABEL: @associative
// CHECK: dtensor.all_gather {{.*}} : tensor<1xi32> -> tensor<4xi32>
func.func @associative(%a: tensor<30xi32> {dtensor.layout = #x}, %init: tensor<i32>) -> tensor<i32> {
  %0 = linalg.reduce ins(%a : tensor<30xi32>) outs(%init : tensor<i32>) dimensions = [0] {dtensor.associative}
    (%element: i32, %total: i32) {
      %sum = arith.addi %element, %total : i32
      %product = arith.muli %element, %total : i32
      %twice = arith.addi %product, %product : i32
      %next = arith.addi %sum, %twice : i32
      linalg.yield %next : i32
    }
  return %0 : tensor<i32>
}

// CHECK-LABEL: @not_marked
// CHECK: dtensor.all_gather %arg0 {{.*}} -> tensor<30xi32>
func.func @not_marked(%a: tensor<30xi32> {dtensor.layout = #x}, %init: tensor<i32>) -> tensor<i32> {
  // expected-warning @below {{cannot keep its 'tensor<30xi32>' split}}
  %0 = linalg.reduce ins(%a : tensor<30xi32>) outs(%init : tensor<i32>) dimensions = [0]
    (%element: i32, %total: i32) {
      %next = arith.subi %element, %total : i32
      linalg.yield %next : i32
    }
  return %0 : tensor<i32>
}
