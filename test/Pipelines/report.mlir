// RUN: dtensor-opt %s --dtensor-partition --dtensor-report -o /dev/null 2>&1 | FileCheck %s
// RUN: dtensor-opt %s --dtensor-partition --dtensor-report="json file=%t" -o /dev/null
// RUN: FileCheck %s --check-prefix=JSON < %t
// RUN: not dtensor-opt %s --dtensor-partition --dtensor-report=file=%t/below-a-file 2>&1 | FileCheck %s --check-prefix=UNWRITTEN
// UNWRITTEN: error: cannot write the report

// A budget counts a loop at its bound.
// RUN: dtensor-opt %s --dtensor-partition=max-bytes=672 -o /dev/null
// RUN: not dtensor-opt %s --dtensor-partition=max-bytes=671 2>&1 | FileCheck %s --check-prefix=LOOP
// LOOP: error: a device sends 672 bytes, which is more than the 671 allowed
// LOOP-COUNT-2: note: all_to_all [x]: 48 bytes, at most 7 times
// RUN: not dtensor-opt %s --dtensor-partition=max-bytes=0 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: error: a device sends 384 bytes, which is more than the 0 allowed
// ZERO: model.py:3:1: note: all_reduce sum [x]: 384 bytes, as each device holds only a part

#mesh = #dtensor.mesh<x = 4>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
#whole = #dtensor.layout<#mesh, [_, _]>
!t = tensor<8x8xf32>

// CHECK-LABEL: @product, for each device and call:
// CHECK-NEXT: all_reduce sum [x]: 384 bytes
// CHECK-NEXT: model.py:3:1: tensor<8x8xf32> from [_, _] partial sum[x] to [_, _]: each device holds only a part
// CHECK-NEXT: bytes sent: 384
// CHECK-NEXT: flops: 256
// CHECK-NEXT: peak memory: {{[0-9]+}}
// JSON: "bytes_sent": 384
// JSON: "kind": "all_reduce"
// JSON: "location": "model.py:3:1"
// JSON: "times_known": true
// JSON: "flops": 256
// JSON: "name": "product"
func.func @product(%a: !t {dtensor.layout = #columns}, %b: !t {dtensor.layout = #rows}) -> (!t {dtensor.layout = #whole}) {
  %zero = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%a, %b : !t, !t) outs(%zero : !t) -> !t loc("model.py":3:1)
  return %0 : !t
}

// CHECK-LABEL: @bounded,
// CHECK-NEXT: all_to_all [x]: 48 bytes, at most 7 times
// CHECK-NEXT: from [x, _] to [_, x]: the program asks for this layout
// CHECK: bytes sent: 672
// JSON: "times": 7
// JSON-NEXT: "times_bounded": true
// JSON-NEXT: "times_known": false
// JSON: "name": "bounded"
func.func @bounded(%a: !t {dtensor.layout = #rows}, %go: i1) -> !t {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c7 = arith.constant 7 : i32
  %0:2 = scf.while (%i = %c0, %x = %a) : (i32, !t) -> (i32, !t) {
    %below = arith.cmpi slt, %i, %c7 : i32
    %both = arith.andi %below, %go : i1
    scf.condition(%both) %i, %x : i32, !t
  } do {
  ^bb0(%i: i32, %x: !t):
    %next = arith.addi %i, %c1 : i32
    %1 = dtensor.relayout %x to #columns : !t
    %2 = math.sin %1 : !t
    %3 = dtensor.relayout %2 to #rows : !t
    %4 = math.sin %3 : !t
    scf.yield %next, %4 : i32, !t
  }
  return %0#1 : !t
}

// CHECK-LABEL: @unbounded,
// CHECK-NEXT: all_to_all [x]: 48 bytes, in a loop or a branch that is counted once
// CHECK: bytes sent: 96
// JSON: "times": 1
// JSON-NEXT: "times_bounded": false
// JSON-NEXT: "times_known": false
func.func @unbounded(%a: !t {dtensor.layout = #rows}, %n: index) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> !t {
    %1 = dtensor.relayout %x to #columns : !t
    %2 = math.sin %1 : !t
    %3 = dtensor.relayout %2 to #rows : !t
    %4 = math.sin %3 : !t
    scf.yield %4 : !t
  }
  return %0 : !t
}
