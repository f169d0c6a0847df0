// RUN: dtensor-opt %s | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --mlir-print-op-generic | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --mlir-print-local-scope | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --emit-bytecode | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --canonicalize --cse | FileCheck %s --check-prefix=KEPT

// CHECK-DAG: #[[$A:.*]] = #dtensor.mesh<x = 2>
// CHECK-DAG: #[[$B:.*]] = #dtensor.mesh<"b", y = 3, devices = [9, 8, 7], kind = gpu>
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<"b", y = 3, devices = [9, 8, 7], kind = gpu>
#rows = #dtensor.layout<#b, [y, _]>

// A copy with no user goes.
// KEPT-LABEL: @copies
// KEPT-NEXT: return
// CHECK-LABEL: @copies
func.func @copies(%t: tensor<4x5xf32>, %s: i1) {
  // CHECK-NEXT: dtensor.copy_to_mesh %arg0 to <#[[$B]], [y, ?]> : tensor<4x5xf32>
  %0 = dtensor.copy_to_mesh %t to <#b, [y, ?]> : tensor<4x5xf32>
  // CHECK-NEXT: dtensor.copy_to_mesh %arg0 to <#[[$B]], [y, _]> : tensor<4x5xf32>
  %1 = dtensor.copy_to_mesh %t to #rows : tensor<4x5xf32>
  // CHECK-NEXT: dtensor.copy_to_mesh %arg1 to <#[[$A]], []> : i1
  %2 = dtensor.copy_to_mesh %s to <#a, []> : i1
  // CHECK-NEXT: dtensor.copy_like %0 like %arg1 : tensor<4x5xf32>, i1
  %3 = dtensor.copy_like %0 like %s : tensor<4x5xf32>, i1
  return
}

// A receive with no user stays, or its send would wait for ever.
// KEPT-LABEL: @global
// KEPT-COUNT-3: dtensor.send
// KEPT-COUNT-2: dtensor.recv
// CHECK-LABEL: @global
func.func @global(%t: tensor<4x5xf32>, %s: complex<f64>) {
  // CHECK-NEXT: dtensor.send %arg0 "k" to #[[$B]] : tensor<4x5xf32>
  dtensor.send %t "k" to #b : tensor<4x5xf32>
  // CHECK-NEXT: dtensor.send %arg0 "a key" to #[[$B]] from <#[[$A]], [x, _]> : tensor<4x5xf32>
  dtensor.send %t "a key" to #b from <#a, [x, _]> : tensor<4x5xf32>
  // CHECK-NEXT: dtensor.send %arg1 "s" to #[[$B]] : complex<f64>
  dtensor.send %s "s" to #b : complex<f64>
  // CHECK-NEXT: dtensor.recv "k" <#[[$B]], [_, y]> : tensor<4x5xf32>
  %0 = dtensor.recv "k" <#b, [_, y]> : tensor<4x5xf32>
  // CHECK-NEXT: dtensor.recv "s" <#[[$B]], []> : complex<f64>
  %1 = dtensor.recv "s" <#b, []> : complex<f64>
  return
}

// KEPT-LABEL: @per_device
// KEPT-NEXT: dtensor.send_block
// KEPT-NEXT: dtensor.recv_block
// CHECK-LABEL: @per_device
func.func @per_device(%t: tensor<4xf32>) {
  // CHECK-NEXT: dtensor.send_block %arg0 "k" on #[[$A]] to #[[$B]] pairs = {{\[}}[0, 2], [1, 0]] : tensor<4xf32>
  dtensor.send_block %t "k" on #a to #b pairs = [[0, 2], [1, 0]] : tensor<4xf32>
  // CHECK-NEXT: dtensor.recv_block "r" on #[[$A]] from #[[$B]] pairs = {{\[}}[2, 1]] else %arg0 : tensor<4xf32>
  %0 = dtensor.recv_block "r" on #a from #b pairs = [[2, 1]] else %t : tensor<4xf32>
  return
}

// A branch that holds only a send has an effect.
// KEPT-LABEL: @send_in_branch
// KEPT-NEXT: scf.if
// KEPT-NEXT: dtensor.send
func.func @send_in_branch(%t: tensor<4xf32>, %taken: i1) {
  scf.if %taken {
    dtensor.send %t "k" to #b : tensor<4xf32>
  }
  return
}
