// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | diff %t -
// RUN: dtensor-run %s --check --all

// Hoisting any of these reductions would be wrong, or would send more.

#mesh = #dtensor.mesh<x = 2, y = 2>
!i = tensor<4xi32>

func.func @another_user_in_the_body(%g: !i, %start: !i) -> (!i, !i) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %start, %q = %start) -> (!i, !i) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %p, %r : !i
    %2 = arith.xori %q, %r : !i
    scf.yield %1, %2 : !i, !i
  }
  return %0#0, %0#1 : !i, !i
}

func.func @scalar_is_broadcast(%g: tensor<i32>, %start: tensor<64xi32>) -> tensor<64xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %e = tensor.empty() : tensor<64xi32>
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> tensor<64xi32> {
    %r = dtensor.all_reduce sum %g on #mesh [x] : tensor<i32>
    %1 = linalg.broadcast ins(%r : tensor<i32>) outs(%e : tensor<64xi32>) dimensions = [0]
    %2 = arith.addi %acc, %1 : tensor<64xi32>
    scf.yield %2 : tensor<64xi32>
  }
  return %0 : tensor<64xi32>
}

func.func @addend_depends_on_the_accumulator(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %1 = arith.muli %acc, %g : !i
    %r = dtensor.all_reduce sum %1 on #mesh [x] : !i
    %2 = arith.addi %acc, %r : !i
    scf.yield %2 : !i
  }
  return %0 : !i
}

func.func @integer_mean(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.all_reduce mean %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    scf.yield %1 : !i
  }
  return %0 : !i
}

func.func @decay_varies(%g: !i, %decay: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.muli %acc, %decay : !i
    %2 = arith.addi %1, %r : !i
    scf.yield %2 : !i
  }
  return %0 : !i
}

// The scale is the same everywhere on the first trip only.
func.func @scale_comes_to_vary(%g: !i, %other: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant dense<1> : !i
  %0:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start, %k = %one) -> (!i, !i) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.muli %r, %k : !i
    %2 = arith.addi %acc, %1 : !i
    scf.yield %2, %other : !i, !i
  }
  return %0#0 : !i
}

// The members of a group double their terms a different number of times.
func.func @trips_vary_across_the_group(%a: !i, %b: !i) -> !i {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %x = dtensor.coordinate on #mesh [x]
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = scf.for %i = %x to %c3 step %c1 iter_args(%acc = %r) -> !i {
    %1 = arith.addi %acc, %acc : !i
    scf.yield %1 : !i
  }
  %2 = arith.addi %0, %s : !i
  return %2 : !i
}

// The same, by a condition.
func.func @condition_varies_across_the_group(%a: !i, %b: !i) -> !i {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %x = dtensor.coordinate on #mesh [x]
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0:2 = scf.while (%i = %x, %acc = %r) : (index, !i) -> (index, !i) {
    %more = arith.cmpi slt, %i, %c3 : index
    scf.condition(%more) %i, %acc : index, !i
  } do {
  ^bb0(%i: index, %acc: !i):
    %1 = arith.addi %acc, %acc : !i
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %1 : index, !i
  }
  %2 = arith.addi %0#1, %s : !i
  return %2 : !i
}

func.func @never_runs(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c3 to %c0 step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    scf.yield %1 : !i
  }
  return %0 : !i
}

// The reduction in the first loop makes the pass look through the second, whose
// trips differ within the group.
func.func @two_start_values_and_a_condition_that_varies(%a: !i, %b: !i) -> (!i, !i) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %a) -> !i {
    %r = dtensor.all_reduce sum %acc on #mesh [x] : !i
    %1 = arith.xori %r, %b : !i
    scf.yield %1 : !i
  }
  %x = dtensor.coordinate on #mesh [x]
  %s = dtensor.all_reduce sum %a on #mesh [x] : !i
  %t = dtensor.all_reduce sum %b on #mesh [x] : !i
  %2:3 = scf.while (%i = %x, %p = %s, %q = %t) : (index, !i, !i) -> (index, !i, !i) {
    %more = arith.cmpi slt, %i, %c3 : index
    scf.condition(%more) %i, %p, %q : index, !i, !i
  } do {
  ^bb0(%i: index, %p: !i, %q: !i):
    %3 = arith.addi %p, %q : !i
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %3, %p : index, !i, !i
  }
  return %0, %2#1 : !i, !i
}
