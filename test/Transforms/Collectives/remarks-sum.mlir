// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization=remarks=true --verify-diagnostics
// RUN: grep -v expected- %s | dtensor-opt --dtensor-allreduce-sum-optimization -o /dev/null 2>&1 | count 0
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization="remarks=true reorder-float-sums=false" -o /dev/null 2>&1 | FileCheck %s
// RUN: dtensor-run %s --check --all

// Each rewrite has a remark, and each near miss one with its reason.

#mesh = #dtensor.mesh<x = 2, y = 2>
!f = tensor<4xf32>
!i = tensor<4xi32>

// CHECK: remark: all_reduce not merged: that would reorder a float sum, and reorder-float-sums is off
func.func @merged(%a: !f, %b: !f) -> !f {
  // expected-remark @+1 {{all_reduce merged with 1 more}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  // expected-remark @+1 {{all_reduce merged with 1 more}}
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  // expected-note @+1 {{this is reduced instead}}
  %0 = arith.addf %r, %s : !f
  return %0 : !f
}

func.func @sunk(%a: !i) -> tensor<4xi8> {
  // expected-remark @+1 {{all_reduce moved to where it sends less}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  // expected-note @+1 {{this is reduced instead}}
  %0 = arith.trunci %r : !i to tensor<4xi8>
  return %0 : tensor<4xi8>
}

func.func @loop(%g: !i, %h: !i, %start: !i) -> (!i, !i) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  // expected-note @+1 {{this is reduced instead}}
  %0:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %start, %q = %start) -> (!i, !i) {
    // expected-remark @+1 {{all_reduce moved out of its loop}}
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %p, %r : !i
    %2 = arith.xori %q, %h : !i
    // expected-remark @+1 {{all_reduce stays in its loop: the loop reads its accumulator}}
    %s = dtensor.all_reduce sum %2 on #mesh [x] : !i
    // expected-note @+1 {{its result is combined here}}
    %3 = arith.addi %q, %s : !i
    scf.yield %1, %3 : !i, !i
  }
  return %0#0, %0#1 : !i, !i
}

func.func @other_users(%a: !i, %b: !i) -> (!i, !i) {
  // expected-remark @+1 {{all_reduce not merged: a reduced value has other users}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.addi %s, %r : !i
  return %1, %r : !i, !i
}

func.func @other_groups(%a: !i, %b: !i) -> !i {
  // expected-remark @+1 {{all_reduce not merged: the reductions are over different groups}}
  %r = dtensor.all_reduce sum %a on #mesh [y] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.addi %s, %r : !i
  return %1 : !i
}

func.func @other_reduction(%a: !i, %b: !i) -> !i {
  // expected-remark @+1 {{all_reduce not merged: the reductions are of different kinds}}
  %r = dtensor.all_reduce max %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.addi %s, %r : !i
  return %1 : !i
}

func.func @product_of_sums(%a: !i, %b: !i) -> !i {
  // expected-remark @+1 {{all_reduce not merged: the op that combines them is not the reduction's own}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.muli %s, %r : !i
  return %1 : !i
}

func.func @integer_means(%a: !i, %b: !i) -> !i {
  // expected-remark @+1 {{all_reduce not merged: each integer mean rounds on its own}}
  %r = dtensor.all_reduce mean %a on #mesh [x] : !i
  %s = dtensor.all_reduce mean %b on #mesh [x] : !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.addi %s, %r : !i
  return %1 : !i
}

func.func @scale_varies(%a: !i, %b: !i) -> !i {
  // expected-remark @+1 {{all_reduce not merged: a scale, mask or offset may differ within the group}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %b : !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.addi %s, %0 : !i
  return %1 : !i
}

func.func @cast(%a: tensor<4xi8>, %b: !i) -> !i {
  // expected-remark @+1 {{all_reduce not merged: a cast in between does not commute with the reduction}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4xi8>
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.extsi %r : tensor<4xi8> to !i
  // expected-note @+1 {{its result is combined here}}
  %1 = arith.addi %s, %0 : !i
  return %1 : !i
}
