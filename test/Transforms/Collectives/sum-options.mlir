// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization=sum-reordering=false | %check-collectives %s --check-prefixes=CHECK,APART,HOISTED
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization=lazy-loop-reduce=false | %check-collectives %s --check-prefixes=CHECK,MERGED,INSIDE
// RUN: dtensor-opt %s --dtensor-partition="%no-passes lazy-loop-reduce=true" | %check-collectives %s --check-prefixes=CHECK,APART,HOISTED
// RUN: dtensor-opt %s --dtensor-partition="%no-passes sum-reordering=true" | %check-collectives %s --check-prefixes=CHECK,MERGED,INSIDE
// RUN: dtensor-opt %s --dtensor-partition="%no-passes" | %check-collectives %s --check-prefixes=CHECK,APART,INSIDE
// RUN: dtensor-opt %s --dtensor-partition | %check-collectives %s --check-prefixes=CHECK,MERGED,HOISTED
// RUN: dtensor-run %s --check --all --partition-options=sum-reordering=false
// RUN: dtensor-run %s --check --all --partition-options=lazy-loop-reduce=false

// Each half of the pass can run without the other.

#mesh = #dtensor.mesh<x = 2>
!i = tensor<4xi32>

// CHECK-LABEL: func @add(
// APART-COUNT-2: dtensor.all_reduce
// MERGED: dtensor.all_reduce sum %{{[^,]*}} on
func.func @add(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

// CHECK-LABEL: func @loop(
// INSIDE: dtensor.all_reduce
// CHECK: scf.yield
// HOISTED: dtensor.all_reduce
func.func @loop(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    scf.yield %1 : !i
  }
  return %0 : !i
}
