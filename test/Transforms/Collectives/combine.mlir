// RUN: dtensor-opt %s --dtensor-allreduce-combine-optimization | %check-collectives %s
// RUN: dtensor-run %s --check --all --partition-options="%no-passes combine=true"
// RUN: dtensor-run %s --check --all

// Independent collectives of one kind run as one.

#mesh = #dtensor.mesh<x = 2, y = 2>
!i = tensor<4xi32>

// CHECK-LABEL: func @all_reduces(
// CHECK-NEXT: %[[R:.*]]:3 = dtensor.all_reduce sum %arg0, %arg1, %arg2 on #mesh [x]
// CHECK-NEXT: return %[[R]]#0, %[[R]]#1, %[[R]]#2
func.func @all_reduces(%a: !i, %b: tensor<i32>, %c: tensor<3x5xi32>) -> (!i, tensor<i32>, tensor<3x5xi32>) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<i32>
  %t = dtensor.all_reduce sum %c on #mesh [x] : tensor<3x5xi32>
  return %r, %s, %t : !i, tensor<i32>, tensor<3x5xi32>
}

// CHECK-LABEL: func @all_gathers(
// CHECK: :2 = dtensor.all_gather
func.func @all_gathers(%a: !i, %b: tensor<3x2xi32>) -> (tensor<7xi32>, tensor<3x4xi32>) {
  %r = dtensor.all_gather %a on #mesh [x] : !i -> tensor<7xi32>
  %s = dtensor.all_gather %b on #mesh [_, x] : tensor<3x2xi32> -> tensor<3x4xi32>
  return %r, %s : tensor<7xi32>, tensor<3x4xi32>
}

// CHECK-LABEL: func @reduce_scatters(
// CHECK: :2 = dtensor.reduce_scatter max
func.func @reduce_scatters(%a: tensor<16xi32>, %b: tensor<2x4xi32>) -> (!i, tensor<1x2xi32>) {
  %r = dtensor.reduce_scatter max %a on #mesh [(x, y)] : tensor<16xi32> -> !i
  %s = dtensor.reduce_scatter max %b on #mesh [x, y] : tensor<2x4xi32> -> tensor<1x2xi32>
  return %r, %s : !i, tensor<1x2xi32>
}

// CHECK-LABEL: func @groups_compare_as_sets(
// CHECK: :3 = dtensor.all_reduce
func.func @groups_compare_as_sets(%a: !i, %b: !i, %c: !i) -> (!i, !i, !i) {
  %r:2 = dtensor.all_reduce sum %a, %b on #mesh [y] : !i, !i
  %s = dtensor.all_reduce sum %c on #mesh groups = [[3, 2], [1, 0]] : !i
  return %r#0, %r#1, %s : !i, !i, !i
}

// The user of the first stands before the operand of the second.
// CHECK-LABEL: func @user_in_between(
// CHECK: arith.xori
// CHECK: :2 = dtensor.all_reduce
// CHECK: arith.muli
func.func @user_in_between(%a: !i, %b: !i) -> (!i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %0 = arith.muli %r, %r : !i
  %1 = arith.xori %a, %b : !i
  %s = dtensor.all_reduce sum %1 on #mesh [x] : !i
  return %0, %s : !i, !i
}

// CHECK-LABEL: func @two_chains(
// CHECK-COUNT-2: :2 = dtensor.all_reduce
func.func @two_chains(%a: !i, %b: !i) -> (!i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %0 = arith.xori %r, %a : !i
  %s = dtensor.all_reduce sum %0 on #mesh [x] : !i
  %t = dtensor.all_reduce sum %b on #mesh [x] : !i
  %1 = arith.xori %t, %b : !i
  %u = dtensor.all_reduce sum %1 on #mesh [x] : !i
  return %s, %u : !i, !i
}

// Batching both the sums and the maxes would make each wait for the other.
// CHECK-LABEL: func @batches_would_form_a_cycle(
// CHECK-COUNT-3: dtensor.all_reduce
func.func @batches_would_form_a_cycle(%a: !i, %b: !i) -> (!i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce max %r on #mesh [y] : !i
  %t = dtensor.all_reduce max %b on #mesh [y] : !i
  %u = dtensor.all_reduce sum %t on #mesh [x] : !i
  return %s, %u : !i, !i
}

// CHECK-LABEL: func @inside_a_loop(
// CHECK: dtensor.all_reduce sum %arg2 on
// CHECK: scf.for
// CHECK: :2 = dtensor.all_reduce
// CHECK: scf.yield
func.func @inside_a_loop(%a: !i, %b: !i, %c: !i) -> (!i, !i, !i) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %outside = dtensor.all_reduce sum %c on #mesh [x] : !i
  %0:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %a, %q = %b) -> (!i, !i) {
    %r = dtensor.all_reduce sum %p on #mesh [x] : !i
    %s = dtensor.all_reduce sum %q on #mesh [x] : !i
    scf.yield %s, %r : !i, !i
  }
  return %0#0, %0#1, %outside : !i, !i, !i
}
