// RUN: dtensor-opt %s --dtensor-mesh-propagation | FileCheck %s
// RUN: dtensor-opt %s --dtensor-mesh-propagation | dtensor-opt --dtensor-mesh-propagation | FileCheck %s
// RUN: %stock-opt %s --pass-pipeline='builtin.module(dtensor-mesh-propagation)' | FileCheck %s
// RUN: dtensor-opt %s --dtensor-mesh-propagation | dtensor-run --all --check

// CHECK-DAG: #[[$A:.*]] = #dtensor.mesh<"a"
// CHECK-DAG: #[[$B:.*]] = #dtensor.mesh<"b"
#a = #dtensor.mesh<"a", x = 2>
#b = #dtensor.mesh<"b", x = 2, devices = [2, 3]>
#on_a = #dtensor.layout<#a, [x]>
#on_b = #dtensor.layout<#b, [x]>
!t = tensor<4xi32>

// CHECK-LABEL: @one_mesh
// CHECK-SAME: attributes {dtensor.mesh = #[[$A]]}
// CHECK-NEXT: arith.addi %arg0, %arg0 : tensor
func.func @one_mesh(%x: !t {dtensor.layout = #on_a}) -> !t {
  %0 = arith.addi %x, %x : !t
  return %0 : !t
}

// CHECK-LABEL: @from_operands
// CHECK-NEXT: arith.addi {{.*}} {dtensor.mesh = #[[$A]]}
// CHECK-NEXT: dtensor.copy_to_mesh
// CHECK-NEXT: arith.muli {{.*}} {dtensor.mesh = #[[$B]]}
// CHECK-NEXT: dtensor.copy_like {{.*}} {dtensor.mesh = #[[$A]]}
// CHECK-NEXT: arith.subi {{.*}} {dtensor.mesh = #[[$A]]}
func.func @from_operands(%x: !t {dtensor.layout = #on_a}) -> !t {
  %0 = arith.addi %x, %x : !t
  %1 = dtensor.copy_to_mesh %0 to #on_b : !t
  %2 = arith.muli %1, %1 : !t
  %3 = dtensor.copy_like %2 like %x : !t, !t
  %4 = arith.subi %3, %x : !t
  return %4 : !t
}

// CHECK-LABEL: @from_users
// CHECK-NEXT: arith.muli {{.*}} {dtensor.mesh = #[[$B]]}
// CHECK-NEXT: arith.xori {{.*}} {dtensor.meshes = [#[[$A]], #[[$B]]]}
func.func @from_users(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}, %free: !t) -> (!t, !t) {
  %for_b = arith.muli %free, %free : !t
  %for_both = arith.xori %free, %free : !t
  %0 = arith.addi %x, %for_both : !t
  %1 = arith.addi %y, %for_b : !t
  %2 = arith.addi %1, %for_both : !t
  return %0, %2 : !t, !t
}

// The carried value starts free, and is bound only by what is yielded.
// CHECK-LABEL: @round_a_loop
// CHECK: scf.for
// CHECK-NEXT: arith.muli {{.*}} {dtensor.mesh = #[[$B]]}
// CHECK: } {dtensor.meshes = [#[[$A]], #[[$B]]]}
// CHECK-NEXT: scf.for
// CHECK: } {dtensor.mesh = #[[$B]]}
func.func @round_a_loop(%x: !t {dtensor.layout = #on_a}, %start: !t, %n: index) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %spanning = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %start) -> !t {
    %square = arith.muli %sum, %sum : !t
    %0 = arith.addi %x, %x : !t
    %1 = dtensor.copy_to_mesh %0 to #on_b : !t
    %2 = arith.addi %square, %1 : !t
    scf.yield %2 : !t
  }
  %local = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %spanning) -> !t {
    %0 = arith.addi %sum, %sum : !t
    scf.yield %0 : !t
  }
  return %local : !t
}

// An op may be placed by hand.
// CHECK-LABEL: @placed
// CHECK-NEXT: arith.muli {{.*}} {dtensor.mesh = #[[$B]]}
// CHECK-NEXT: arith.addi {{.*}} {dtensor.mesh = #[[$B]]}
func.func @placed(%x: !t {dtensor.layout = #on_a}, %free: !t) -> !t {
  %0 = arith.muli %free, %free {dtensor.mesh = #b} : !t
  %1 = arith.addi %0, %0 : !t
  return %1 : !t
}
