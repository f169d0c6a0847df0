// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | %check-collectives %s
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization=lazy-loop-reduce=false | %check-collectives %s
// RUN: dtensor-run %s --check --all --partition-options="%no-passes sum-reordering=true lazy-loop-reduce=true"
// RUN: dtensor-run %s --check --all

// Reductions that are only combined become one.

#mesh = #dtensor.mesh<x = 2, y = 2>
#whole = #dtensor.layout<#mesh, [_]>
#by_y = #dtensor.layout<#mesh, [y]>
!f = tensor<4xf32>
!i = tensor<4xi32>

// CHECK-LABEL: func @add(
// CHECK: %[[SUM:.*]] = arith.addf %arg0, %arg1
// CHECK: %[[R:.*]] = dtensor.all_reduce sum %[[SUM]] on #mesh [x] : tensor<4xf32>
// CHECK: return %[[R]]
func.func @add(%a: !f, %b: !f) -> !f {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = arith.addf %r, %s : !f
  return %0 : !f
}

// CHECK-LABEL: func @subtract_negate_and_scale(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xf32>
func.func @subtract_negate_and_scale(%a: !f, %b: !f, %c: !f, %d: !f) -> !f {
  %k = arith.constant dense<[3.0, -1.5, 0.25, 7.0]> : !f
  %three = arith.constant dense<3.0> : !f
  %ra = dtensor.all_reduce sum %a on #mesh [x] : !f
  %rb = dtensor.all_reduce sum %b on #mesh [x] : !f
  %rc = dtensor.all_reduce sum %c on #mesh [x] : !f
  %rd = dtensor.all_reduce sum %d on #mesh [x] : !f
  %0 = arith.negf %ra : !f
  %1 = arith.mulf %k, %rb : !f
  %2 = arith.divf %rc, %three : !f
  %3 = arith.subf %0, %1 : !f
  %4 = arith.subf %2, %rd : !f
  %5 = arith.addf %3, %4 : !f
  return %5 : !f
}

// CHECK-LABEL: func @a_divisor_for_each_element(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @a_divisor_for_each_element(%a: !f, %b: !f) -> !f {
  %k = arith.constant dense<[3.0, -1.5, 0.25, 7.0]> : !f
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = arith.divf %r, %k : !f
  %1 = arith.addf %0, %s : !f
  return %1 : !f
}

// CHECK-LABEL: func @integers(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x, y] : tensor<4xi8>
func.func @integers(%a: tensor<4xi8>, %b: tensor<4xi8>) -> tensor<4xi8> {
  %wraps = arith.constant dense<77> : tensor<4xi8>
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<4xi8>
  %s = dtensor.all_reduce sum %b on #mesh [x, y] : tensor<4xi8>
  %0 = arith.muli %r, %wraps : tensor<4xi8>
  %1 = arith.subi %0, %s : tensor<4xi8>
  return %1 : tensor<4xi8>
}

// CHECK-LABEL: func @scale_is_a_replicated_argument(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @scale_is_a_replicated_argument(%a: !i, %b: !i, %k: !i {dtensor.layout = #whole}) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %k : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

// CHECK-LABEL: func @scale_varies_between_groups_only(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @scale_varies_between_groups_only(%a: !i, %b: !i, %k: !i {dtensor.layout = #by_y}) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %k : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

// One factor of a product is the scale, and must still be reduced first.
// CHECK-LABEL: func @scale_is_a_reduced_value(
// CHECK: dtensor.all_reduce sum %arg{{[01]}} on
// CHECK: arith.muli
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @scale_is_a_reduced_value(%a: !i, %k: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %rk = dtensor.all_reduce sum %k on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %rk : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

// CHECK-LABEL: func @integer_zero(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @integer_zero(%a: !i, %b: !i) -> !i {
  %zero = arith.constant dense<0> : !i
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.subi %zero, %r : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

// CHECK-LABEL: func @broadcast_zeros(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @broadcast_zeros(%a: !f, %b: !f) -> !f {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : !f
  %filled = linalg.fill ins(%zero : f32) outs(%e : !f) -> !f
  %splat = tensor.splat %zero : !f
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = arith.addf %filled, %r : !f
  %1 = arith.addf %s, %splat : !f
  %2 = arith.addf %0, %1 : !f
  return %2 : !f
}

!c = tensor<4xcomplex<f32>>
// CHECK-LABEL: func @complex_zero(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xcomplex<f32>>
func.func @complex_zero(%a: !c, %b: !c) -> !c {
  %zero = arith.constant dense<(0.0, 0.0)> : !c
  %e = tensor.empty() : !c
  %r = dtensor.all_reduce sum %a on #mesh [x] : !c
  %s = dtensor.all_reduce sum %b on #mesh [x] : !c
  %0 = linalg.add ins(%r, %zero : !c, !c) outs(%e : !c) -> !c
  %1 = linalg.sub ins(%0, %s : !c, !c) outs(%e : !c) -> !c
  return %1 : !c
}

// The other terms differ between devices, so they can only be added afterwards.
// CHECK-LABEL: func @other_terms(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @other_terms(%a: !i, %b: !i, %c: !i, %d: !i) -> !i {
  %three = arith.constant dense<3> : !i
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.subi %c, %r : !i
  %1 = arith.muli %0, %three : !i
  %2 = arith.addi %s, %d : !i
  %3 = arith.subi %1, %2 : !i
  return %3 : !i
}

// CHECK-LABEL: func @two_kinds_of_groups_interleaved(
// CHECK-COUNT-2: dtensor.all_reduce sum %{{[^,]*}} on
func.func @two_kinds_of_groups_interleaved(%a: !i, %b: !i, %c: !i, %d: !i) -> !i {
  %ra = dtensor.all_reduce sum %a on #mesh [x] : !i
  %rb = dtensor.all_reduce sum %b on #mesh [y] : !i
  %rc = dtensor.all_reduce sum %c on #mesh [x] : !i
  %rd = dtensor.all_reduce sum %d on #mesh [y] : !i
  %0 = arith.addi %ra, %rb : !i
  %1 = arith.addi %0, %rc : !i
  %2 = arith.subi %1, %rd : !i
  return %2 : !i
}

// CHECK-LABEL: func @groups_compare_as_sets(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @groups_compare_as_sets(%a: !i, %b: !i, %c: !i) -> !i {
  %ra = dtensor.all_reduce sum %a on #mesh [y] : !i
  %rb = dtensor.all_reduce sum %b on #mesh groups = [[0, 1], [2, 3]] : !i
  %rc = dtensor.all_reduce sum %c on #mesh groups = [[3, 2], [1, 0]] : !i
  %0 = arith.addi %ra, %rb : !i
  %1 = arith.addi %0, %rc : !i
  return %1 : !i
}

// CHECK-LABEL: func @axes_in_another_order(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @axes_in_another_order(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : !i
  %s = dtensor.all_reduce sum %b on #mesh [y, x] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

// CHECK-LABEL: func @groups_along_no_axis(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh groups
func.func @groups_along_no_axis(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh groups = [[0, 3], [1, 2]] : !i
  %s = dtensor.all_reduce sum %b on #mesh groups = [[2, 1], [3, 0]] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

// CHECK-LABEL: func @max_of_max(
// CHECK: dtensor.all_reduce max %{{[^,]*}} on
func.func @max_of_max(%a: !f, %b: !f, %c: !f) -> !f {
  %r = dtensor.all_reduce max %a on #mesh [x] : !f
  %s = dtensor.all_reduce max %b on #mesh [x] : !f
  %0 = arith.maximumf %r, %c : !f
  %1 = arith.maximumf %0, %s : !f
  return %1 : !f
}

// CHECK-LABEL: func @min_of_min(
// CHECK: dtensor.all_reduce min %{{[^,]*}} on
func.func @min_of_min(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce min %a on #mesh [x] : !i
  %s = dtensor.all_reduce min %b on #mesh [x] : !i
  %0 = arith.minsi %r, %s : !i
  return %0 : !i
}

// CHECK-LABEL: func @unsigned_max(
// CHECK: dtensor.all_reduce umax %{{[^,]*}} on
func.func @unsigned_max(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce umax %a on #mesh [x] : !i
  %s = dtensor.all_reduce umax %b on #mesh [x] : !i
  %0 = arith.maxui %r, %s : !i
  return %0 : !i
}

// CHECK-LABEL: func @product_with_a_factor(
// CHECK: dtensor.all_reduce prod %{{[^,]*}} on
func.func @product_with_a_factor(%a: !i, %b: !i) -> !i {
  %three = arith.constant dense<3> : !i
  %r = dtensor.all_reduce prod %a on #mesh [x] : !i
  %s = dtensor.all_reduce prod %b on #mesh [x] : !i
  %0 = arith.muli %r, %three : !i
  %1 = arith.muli %0, %s : !i
  return %1 : !i
}

!b = tensor<16xi1>
// CHECK-LABEL: func @any_and_all(
// CHECK: dtensor.all_reduce {{any|all}} %{{[^,]*}} on
// CHECK: dtensor.all_reduce {{any|all}} %{{[^,]*}} on
func.func @any_and_all(%a: !b, %b: !b) -> (!b, !b) {
  %r = dtensor.all_reduce any %a on #mesh [x] : !b
  %s = dtensor.all_reduce any %b on #mesh [x] : !b
  %t = dtensor.all_reduce all %a on #mesh [x] : !b
  %u = dtensor.all_reduce all %b on #mesh [x] : !b
  %0 = arith.ori %r, %s : !b
  %1 = arith.andi %t, %u : !b
  return %0, %1 : !b, !b
}

// CHECK-LABEL: func @float_means(
// CHECK: dtensor.all_reduce mean %{{[^,]*}} on
func.func @float_means(%a: !f, %b: !f, %c: !f) -> !f {
  %r = dtensor.all_reduce mean %a on #mesh [x] : !f
  %s = dtensor.all_reduce mean %b on #mesh [x] : !f
  %0 = arith.addf %r, %c : !f
  %1 = arith.subf %0, %s : !f
  return %1 : !f
}

// CHECK-LABEL: func @reduce_scatters(
// CHECK: dtensor.reduce_scatter sum %{{[^,]*}} on #mesh [x] : tensor<8xi32> -> tensor<4xi32>
func.func @reduce_scatters(%a: tensor<8xi32>, %b: tensor<8xi32>, %c: !i) -> !i {
  %three = arith.constant dense<3> : !i
  %r = dtensor.reduce_scatter sum %a on #mesh [x] : tensor<8xi32> -> !i
  %s = dtensor.reduce_scatter sum %b on #mesh [x] : tensor<8xi32> -> !i
  %0 = arith.muli %r, %three : !i
  %1 = arith.addi %0, %c : !i
  %2 = arith.subi %1, %s : !i
  return %2 : !i
}

// CHECK-LABEL: func @uneven_reduce_scatters(
// CHECK: dtensor.reduce_scatter max %{{[^,]*}} on #mesh [x] : tensor<7xi32> -> tensor<4xi32>
func.func @uneven_reduce_scatters(%a: tensor<7xi32>, %b: tensor<7xi32>) -> tensor<7xi32> {
  %r = dtensor.reduce_scatter max %a on #mesh [x] : tensor<7xi32> -> !i
  %s = dtensor.reduce_scatter max %b on #mesh [x] : tensor<7xi32> -> !i
  %0 = arith.maxsi %r, %s : !i
  // CHECK: dtensor.all_gather
  %1 = dtensor.all_gather %0 on #mesh [x] : !i -> tensor<7xi32>
  return %1 : tensor<7xi32>
}

// CHECK-LABEL: func @named_linalg_ops(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @named_linalg_ops(%a: !f, %b: !f, %c: !f, %d: !f) -> !f {
  %k = arith.constant dense<3.0> : !f
  %e = tensor.empty() : !f
  %ra = dtensor.all_reduce sum %a on #mesh [x] : !f
  %rb = dtensor.all_reduce sum %b on #mesh [x] : !f
  %rc = dtensor.all_reduce sum %c on #mesh [x] : !f
  %0 = linalg.add ins(%ra, %d : !f, !f) outs(%e : !f) -> !f
  %1 = linalg.mul ins(%0, %k : !f, !f) outs(%e : !f) -> !f
  %2 = linalg.negf ins(%rb : !f) outs(%e : !f) -> !f
  %3 = linalg.sub ins(%1, %2 : !f, !f) outs(%e : !f) -> !f
  %4 = linalg.elementwise kind=#linalg.elementwise_kind<add> ins(%3, %rc : !f, !f) outs(%e : !f) -> !f
  return %4 : !f
}

#id = affine_map<(i) -> (i)>
#binary = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel"]}
#ternary = {indexing_maps = [#id, #id, #id, #id], iterator_types = ["parallel"]}

// CHECK-LABEL: func @generic_body(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @generic_body(%a: !f, %b: !f, %c: !f) -> !f {
  %k = arith.constant 3.0 : f32
  %e = tensor.empty() : !f
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = linalg.generic #ternary ins(%r, %c, %s : !f, !f, !f) outs(%e : !f) {
  ^bb0(%u: f32, %v: f32, %w: f32, %out: f32):
    %1 = arith.addf %u, %v : f32
    %2 = arith.mulf %1, %k : f32
    %3 = arith.subf %2, %w : f32
    linalg.yield %3 : f32
  } -> !f
  return %0 : !f
}

// CHECK-LABEL: func @sum_inside_a_non_linear_body(
// CHECK: arith.addf
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
// CHECK: math.exp
func.func @sum_inside_a_non_linear_body(%a: !f, %b: !f) -> !f {
  %e = tensor.empty() : !f
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = linalg.generic #binary ins(%r, %s : !f, !f) outs(%e : !f) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %1 = arith.addf %u, %v : f32
    %2 = math.exp %1 : f32
    linalg.yield %2 : f32
  } -> !f
  return %0 : !f
}

// CHECK-LABEL: func @addend_is_the_init(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @addend_is_the_init(%a: !i, %b: !i, %c: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = linalg.generic #binary ins(%r, %c : !i, !i) outs(%s : !i) {
  ^bb0(%u: i32, %v: i32, %out: i32):
    %1 = arith.addi %u, %v : i32
    %2 = arith.subi %out, %1 : i32
    linalg.yield %2 : i32
  } -> !i
  return %0 : !i
}

// CHECK-LABEL: func @generic_of_two_results(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @generic_of_two_results(%a: !i, %b: !i) -> (!i, !i) {
  %e = tensor.empty() : !i
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0:2 = linalg.generic #ternary ins(%r, %s : !i, !i) outs(%e, %a : !i, !i) {
  ^bb0(%u: i32, %v: i32, %out: i32, %old: i32):
    %1 = arith.addi %u, %v : i32
    %2 = arith.muli %1, %old : i32
    linalg.yield %1, %2 : i32, i32
  } -> (!i, !i)
  return %0#0, %0#1 : !i, !i
}

// Neither add pays alone; together they turn three into two.
// CHECK-LABEL: func @shared_addend(
// CHECK-COUNT-2: dtensor.all_reduce sum %{{[^,]*}} on
func.func @shared_addend(%a: !i, %b: !i, %c: !i) -> (!i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %t = dtensor.all_reduce sum %c on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  %1 = arith.addi %r, %t : !i
  return %0, %1 : !i, !i
}

// CHECK-LABEL: func @one_of_three_has_another_user(
// CHECK-COUNT-2: dtensor.all_reduce sum %{{[^,]*}} on
func.func @one_of_three_has_another_user(%a: !i, %b: !i, %c: !i) -> (!i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %t = dtensor.all_reduce sum %c on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  %1 = arith.addi %0, %t : !i
  return %1, %s : !i, !i
}

// CHECK-LABEL: func @results_of_one_batch(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @results_of_one_batch(%a: !i, %b: !i) -> !i {
  %r:2 = dtensor.all_reduce sum %a, %b on #mesh [x] : !i, !i
  %0 = arith.addi %r#0, %r#1 : !i
  return %0 : !i
}

// CHECK-LABEL: func @inside_a_branch(
// CHECK: scf.if
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
// CHECK: else
func.func @inside_a_branch(%a: !i, %b: !i) -> !i {
  %y = dtensor.coordinate on #mesh [y]
  %taken = arith.index_cast %y : index to i1
  %0 = scf.if %taken -> !i {
    %r = dtensor.all_reduce sum %a on #mesh [x] : !i
    %s = dtensor.all_reduce sum %b on #mesh [x] : !i
    %1 = arith.addi %r, %s : !i
    scf.yield %1 : !i
  } else {
    scf.yield %a : !i
  }
  return %0 : !i
}
