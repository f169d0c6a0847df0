// RUN: dtensor-run --all --check %s 2>&1 | FileCheck %s --implicit-check-not=warning
// RUN: dtensor-opt --dtensor-partition %s | FileCheck %s --check-prefix=IR
// RUN: dtensor-opt --dtensor-partition %s | dtensor-run --all --check 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=warning

// What travels between meshes, in a program and in the same program partitioned a second time.

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<x = 2, devices = [2, 3]>
#on_a = #dtensor.layout<#a, [x]>
#on_b = #dtensor.layout<#b, [x]>
!t = tensor<4xf32>

// CHECK: dead_and_repeated: 4 devices, 8 bytes
func.func @dead_and_repeated(%x: !t {dtensor.layout = #on_a}) -> (!t, !t) {
  %square = arith.mulf %x, %x : !t
  %dead = dtensor.copy_to_mesh %square to #on_b : !t
  %0 = dtensor.copy_to_mesh %x to #on_b : !t
  %1 = dtensor.copy_to_mesh %x to #on_b : !t
  return %0, %1 : !t, !t
}

// A mesh that only sends in a loop has its own constant bounds.
// CHECK: only_sends_in_a_loop: 4 devices, 72 bytes
// IR: func @only_sends_in_a_loop.0({{.*}}dtensor.checked
func.func @only_sends_in_a_loop(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %r = scf.for %i = %c0 to %c9 step %c1 iter_args(%sum = %y) -> !t {
    %0 = dtensor.copy_to_mesh %x to #on_b : !t
    %1 = arith.addf %sum, %0 : !t
    scf.yield %1 : !t
  }
  return %r : !t
}

// The mesh that decides folds the branch away, and the other keeps it.
// CHECK: folded_on_one_mesh: 4 devices
func.func @folded_on_one_mesh(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> !t {
  %zero = arith.constant 0.0 : f32
  %taken = arith.cmpf oeq, %zero, %zero : f32
  %r = scf.if %taken -> !t {
    %twice = arith.addf %x, %x : !t
    %0 = dtensor.copy_to_mesh %twice to #on_b : !t
    scf.yield %0 : !t
  } else {
    scf.yield %y : !t
  }
  return %r : !t
}

// Mesh propagation puts %c on #a, which must not bind the copy there.
// CHECK: like_a_constant: 4 devices, 8 bytes
func.func @like_a_constant(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t) {
  %c = arith.constant dense<1.0> : !t
  %p = arith.addf %c, %x : !t
  %0 = dtensor.copy_like %p like %c : !t, !t
  %1 = arith.addf %0, %x : !t
  %2 = arith.addf %0, %y : !t
  return %1, %2 : !t, !t
}
