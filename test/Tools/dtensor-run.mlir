// RUN: dtensor-run --print %s | FileCheck %s --check-prefix=MAIN
// RUN: dtensor-opt --emit-bytecode %s | dtensor-run --print | FileCheck %s --check-prefix=MAIN
// MAIN: 2 devices, 0 bytes sent per device
// MAIN-NEXT: result 0: int8[3] = [1, 2, -3]

// The results of one run are the arguments of the next.
// RUN: dtensor-run --outputs %t.npz %s
// RUN: dtensor-run --entry double --inputs %t.npz --print --check %s | FileCheck %s --check-prefix=DOUBLE
// DOUBLE: double: 2 devices, 2 bytes sent per device
// DOUBLE-NEXT: result 0: uint8[3] = [2, 4, 250]
// DOUBLE-NEXT: check passed

// RUN: not dtensor-run --entry wider --inputs %t.npz %s 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: error: '{{.*}}' in {{.*}}.npz is int8[3], but argument 0 is float32[3]
// RUN: not dtensor-run --entry longer --inputs %t.npz %s 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: error: '{{.*}}' in {{.*}}.npz is int8[3], but argument 0 is int8[4]
// RUN: not dtensor-run --inputs %t.npz %s 2>&1 | FileCheck %s --check-prefix=NUMBER
// NUMBER: error: {{.*}}.npz holds 1 arrays, but the program takes 0

// With no results to save, an earlier file stays.
// RUN: cp %t.npz %t.old.npz
// RUN: not dtensor-run --entry nothing --outputs %t.npz %s 2>&1 | FileCheck %s --check-prefix=EMPTY
// RUN: cmp %t.npz %t.old.npz
// EMPTY: error: cannot write {{.*}}.npz: there are no arrays to save

// RUN: dtensor-run --entry wider --print --seed 1 %s > %t.one
// RUN: dtensor-run --entry wider --print --seed 1 %s | diff - %t.one
// RUN: dtensor-run --entry wider --print --seed 2 %s | not diff - %t.one

// RUN: dtensor-run --bench %s | FileCheck %s --check-prefix=BENCH
// BENCH: step: median {{[0-9.]+}} ms

#mesh = #dtensor.mesh<x = 2>

func.func @main() -> (tensor<3xi8> {dtensor.layout = #dtensor.layout<#mesh, [x]>}) {
  %0 = arith.constant dense<[1, 2, -3]> : tensor<3xi8>
  return %0 : tensor<3xi8>
}

func.func @double(%a: tensor<3xi8> {dtensor.layout = #dtensor.layout<#mesh, [x]>})
    -> (tensor<3xi8> {dtensor.layout = #dtensor.layout<#mesh, [_]>, dtensor.unsigned}) {
  %0 = arith.addi %a, %a : tensor<3xi8>
  return %0 : tensor<3xi8>
}

func.func @wider(%a: tensor<3xf32>) -> tensor<3xf32> {
  return %a : tensor<3xf32>
}

func.func @longer(%a: tensor<4xi8>) -> tensor<4xi8> {
  return %a : tensor<4xi8>
}

func.func @nothing() {
  return
}
