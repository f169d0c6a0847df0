// RUN: dtensor-opt %s --dtensor-lower-to-generics --dtensor-bufferize | FileCheck %s
// RUN: dtensor-run --all --print %s | FileCheck %s --check-prefix=VALUE

// CHECK-LABEL: @results_become_arguments
// CHECK-SAME: (%arg0: memref<2xf32>, %arg1: memref<i32>, %arg2: memref<i32>, %arg3: memref<2xf32>) {
func.func @results_become_arguments(%a: tensor<2xf32>, %n: i32) -> (i32, tensor<2xf32>) {
  return %n, %a : i32, tensor<2xf32>
}

// CHECK-LABEL: @result_overwrites_a_donated_argument
// CHECK-SAME: (%arg0: memref<2xf32>) {
func.func @result_overwrites_a_donated_argument(%a: tensor<2xf32> {dtensor.donated}) -> tensor<2xf32> {
  %0 = arith.negf %a : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// Each carried value is read after the other has been replaced.
// CHECK-LABEL: @fibonacci
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %[[A:[^ ]*]], %{{.*}} = %[[B:[^ ]*]]) ->
// CHECK: scf.yield %[[A]], %[[B]]
// VALUE-LABEL: fibonacci:
// VALUE-NEXT: = [5, 11]
// VALUE-NEXT: = [8, 18]
func.func @fibonacci() -> (tensor<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %first = arith.constant dense<[0, 2]> : tensor<2xi32>
  %second = arith.constant dense<1> : tensor<2xi32>
  %0:2 = scf.for %i = %c0 to %c5 step %c1 iter_args(%a = %first, %b = %second) -> (tensor<2xi32>, tensor<2xi32>) {
    %sum = arith.addi %a, %b : tensor<2xi32>
    scf.yield %b, %sum : tensor<2xi32>, tensor<2xi32>
  }
  return %0#0, %0#1 : tensor<2xi32>, tensor<2xi32>
}

// CHECK-LABEL: @branches_in_a_loop
// VALUE-LABEL: branches_in_a_loop:
// VALUE-NEXT: = [-4, -8]
func.func @branches_in_a_loop() -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %start) -> tensor<2xf32> {
    %isSecond = arith.cmpi eq, %i, %c1 : index
    %next = scf.if %isSecond -> tensor<2xf32> {
      %negated = arith.negf %a : tensor<2xf32>
      scf.yield %negated : tensor<2xf32>
    } else {
      %doubled = arith.addf %a, %a : tensor<2xf32>
      scf.yield %doubled : tensor<2xf32>
    }
    scf.yield %next : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @no_elements
// VALUE-LABEL: no_elements:
// VALUE-NEXT: float32[0, 3] = []
func.func @no_elements(%a: tensor<0x3xf32>) -> tensor<0x3xf32> {
  %0 = arith.negf %a : tensor<0x3xf32>
  return %0 : tensor<0x3xf32>
}
