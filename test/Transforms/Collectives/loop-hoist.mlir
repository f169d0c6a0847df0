// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | %check-collectives %s
// RUN: dtensor-run %s --check --all --partition-options="%no-passes sum-reordering=true lazy-loop-reduce=true"
// RUN: dtensor-run %s --check --all

// A reduction that a loop only accumulates runs once, after the loop.

#mesh = #dtensor.mesh<x = 2, y = 2>
!f = tensor<4xf32>
!i = tensor<4xi32>

// CHECK-LABEL: func @for_loop(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xf32>
func.func @for_loop(%gs: tensor<3x4xf32>) -> !f {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant dense<0.0> : !f
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %zero) -> !f {
    %g = tensor.extract_slice %gs[%i, 0] [1, 4] [1, 1] : tensor<3x4xf32> to !f
    %r = dtensor.all_reduce sum %g on #mesh [x] : !f
    %1 = arith.addf %acc, %r : !f
    scf.yield %1 : !f
  }
  return %0 : !f
}

// The two regions take the values in different orders.
// CHECK-LABEL: func @while_loop(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @while_loop(%gs: tensor<3x4xi32>, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0:2 = scf.while (%i = %c0, %acc = %start) : (index, !i) -> (!i, index) {
    %more = arith.cmpi slt, %i, %c3 : index
    scf.condition(%more) %acc, %i : !i, index
  } do {
  ^bb0(%acc: !i, %i: index):
    %g = tensor.extract_slice %gs[%i, 0] [1, 4] [1, 1] : tensor<3x4xi32> to !i
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %r, %acc : !i
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %1 : index, !i
  }
  return %0#0 : !i
}

// CHECK-LABEL: func @do_while_loop(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @do_while_loop(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0:2 = scf.while (%i = %c0, %acc = %start) : (index, !i) -> (index, !i) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    %next = arith.addi %i, %c1 : index
    %more = arith.cmpi slt, %next, %c3 : index
    scf.condition(%more) %next, %1 : index, !i
  } do {
  ^bb0(%i: index, %acc: !i):
    scf.yield %i, %acc : index, !i
  }
  return %0#1 : !i
}

// The devices with y = 0 make no trip.
// CHECK-LABEL: func @unknown_trips(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @unknown_trips(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %y = dtensor.coordinate on #mesh [y]
  %n = arith.muli %y, %c3 : index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    scf.yield %1 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @several_addends_and_a_scale(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @several_addends_and_a_scale(%g: !i, %h: !i, %other: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %trip = arith.index_cast %i : index to i32
    %k = tensor.splat %trip : !i
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %s = dtensor.all_reduce sum %h on #mesh groups = [[3, 1], [0, 2]] : !i
    %1 = arith.muli %r, %k : !i
    %2 = arith.addi %acc, %1 : !i
    %3 = arith.addi %2, %other : !i
    %4 = arith.subi %3, %s : !i
    scf.yield %4 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @accumulator_decays(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @accumulator_decays(%g: !f, %start: !f) -> !f {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %decay = arith.constant dense<0.9> : !f
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !f {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !f
    %1 = arith.mulf %acc, %decay : !f
    %2 = arith.addf %1, %r : !f
    scf.yield %2 : !f
  }
  return %0 : !f
}

// CHECK-LABEL: func @an_accumulator_for_each_reduction(
// CHECK: scf.yield
// CHECK-COUNT-4: dtensor.all_reduce {{max|min|prod|mean}} %{{[^,]*}} on
func.func @an_accumulator_for_each_reduction(%g: !f, %h: !i, %a: !f, %b: !i) -> (!f, !i, !i, !f) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0:4 = scf.for %i = %c0 to %c3 step %c1 iter_args(%max = %a, %min = %b, %prod = %b, %mean = %a)
      -> (!f, !i, !i, !f) {
    %r = dtensor.all_reduce max %g on #mesh [x] : !f
    %s = dtensor.all_reduce min %h on #mesh [y] : !i
    %t = dtensor.all_reduce prod %h on #mesh [x] : !i
    %u = dtensor.all_reduce mean %g on #mesh [x, y] : !f
    %1 = arith.maximumf %max, %r : !f
    %2 = arith.minsi %min, %s : !i
    %3 = arith.muli %prod, %t : !i
    %4 = arith.addf %mean, %u : !f
    scf.yield %1, %2, %3, %4 : !f, !i, !i, !f
  }
  return %0#0, %0#1, %0#2, %0#3 : !f, !i, !i, !f
}

// CHECK-LABEL: func @one_accumulator_for_two_kinds_of_groups(
// CHECK: scf.yield
// CHECK-COUNT-2: dtensor.all_reduce sum %{{[^,]*}} on
func.func @one_accumulator_for_two_kinds_of_groups(%g: !i, %h: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %s = dtensor.all_reduce sum %h on #mesh [y] : !i
    %1 = arith.addi %acc, %r : !i
    %2 = arith.addi %1, %s : !i
    scf.yield %2 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @nested_loops(
// CHECK-COUNT-2: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @nested_loops(%g: !i, %h: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%outer = %start) -> !i {
    %1 = scf.for %j = %c0 to %i step %c1 iter_args(%inner = %outer) -> !i {
      %r = dtensor.all_reduce sum %g on #mesh [x] : !i
      %2 = arith.addi %inner, %r : !i
      scf.yield %2 : !i
    }
    %s = dtensor.all_reduce sum %h on #mesh [x] : !i
    %3 = arith.addi %1, %s : !i
    scf.yield %3 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @leaves_the_inner_loop_only(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
// CHECK: scf.yield
func.func @leaves_the_inner_loop_only(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%outer = %start) -> !i {
    %1 = scf.for %j = %c0 to %c3 step %c1 iter_args(%inner = %outer) -> !i {
      %r = dtensor.all_reduce sum %g on #mesh [x] : !i
      %2 = arith.addi %inner, %r : !i
      scf.yield %2 : !i
    }
    %3 = arith.xori %1, %g : !i
    scf.yield %3 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @merges_with_those_around_the_loop(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @merges_with_those_around_the_loop(%a: !i, %g: !i, %b: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %before = dtensor.all_reduce sum %a on #mesh [x] : !i
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %before) -> !i {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    scf.yield %1 : !i
  }
  %after = dtensor.all_reduce sum %b on #mesh [x] : !i
  %2 = arith.addi %0, %after : !i
  return %2 : !i
}

// CHECK-LABEL: func @reduce_scatter(
// CHECK: scf.yield
// CHECK: dtensor.reduce_scatter sum %{{[^,]*}} on #mesh [x] : tensor<8xi32> -> tensor<4xi32>
func.func @reduce_scatter(%g: tensor<8xi32>, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %r = dtensor.reduce_scatter sum %g on #mesh [x] : tensor<8xi32> -> !i
    %1 = arith.addi %acc, %r : !i
    scf.yield %1 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @some_trips_are_masked(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @some_trips_are_masked(%g: !i, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %counts = arith.cmpi ne, %i, %c1 : index
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = arith.addi %acc, %r : !i
    %2 = arith.select %counts, %1, %acc : !i
    scf.yield %2 : !i
  }
  return %0 : !i
}

// Hoisting both factors would be wrong. The small one stays.
// CHECK-LABEL: func @scaled_by_a_reduced_scalar(
// CHECK: scf.for
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<i32>
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @scaled_by_a_reduced_scalar(%g: !i, %k: tensor<i32>, %start: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %e = tensor.empty() : !i
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !i {
    %s = dtensor.all_reduce sum %k on #mesh [x] : tensor<i32>
    %r = dtensor.all_reduce sum %g on #mesh [x] : !i
    %1 = linalg.broadcast ins(%s : tensor<i32>) outs(%e : !i) dimensions = [0]
    %2 = linalg.mul ins(%1, %r : !i, !i) outs(%e : !i) -> !i
    %3 = linalg.add ins(%acc, %2 : !i, !i) outs(%e : !i) -> !i
    scf.yield %3 : !i
  }
  return %0 : !i
}

// CHECK-LABEL: func @only_one_accumulator_is_read(
// CHECK: scf.for
// CHECK: dtensor.all_reduce sum %arg0 on
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @only_one_accumulator_is_read(%g: !i, %h: !i, %start: !i) -> (!i, !i) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %start, %q = %start) -> (!i, !i) {
    %r:2 = dtensor.all_reduce sum %g, %h on #mesh [x] : !i, !i
    %1 = arith.xori %p, %r#0 : !i
    %2 = arith.addi %q, %r#1 : !i
    scf.yield %1, %2 : !i, !i
  }
  return %0#0, %0#1 : !i, !i
}

// The addend is the function's second argument, not the loop's second value.
// CHECK-LABEL: func @addend_is_an_argument(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum
func.func @addend_is_an_argument(%g: !i, %c: !i) -> !i {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zeros = arith.constant dense<0> : !i
  %0:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%p = %zeros, %h = %g) -> (!i, !i) {
    %r = dtensor.all_reduce sum %h on #mesh [x] : !i
    %1 = arith.addi %c, %r : !i
    %2 = arith.muli %h, %g : !i
    scf.yield %1, %2 : !i, !i
  }
  return %0#0 : !i
}
