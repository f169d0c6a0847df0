// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | diff %t -
// RUN: dtensor-run %s --check --all

// Moving any of these reductions would be wrong, or would send no less.

#mesh = #dtensor.mesh<x = 2, y = 2>
!f = tensor<4xf32>
!i = tensor<4xi32>

func.func @both_have_other_users(%a: !i, %b: !i) -> (!i, !i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  return %0, %r, %s : !i, !i, !i
}

func.func @one_has_another_user(%a: !i, %b: !i) -> (!i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  return %0, %r : !i, !i
}

func.func @add_broadcasts(%a: tensor<4x1xi32>, %b: tensor<1x4xi32>) -> tensor<4x4xi32> {
  %e = tensor.empty() : tensor<4x4xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4x1xi32>
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<1x4xi32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (0, j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%r, %s : tensor<4x1xi32>, tensor<1x4xi32>) outs(%e : tensor<4x4xi32>) {
  ^bb0(%u: i32, %v: i32, %out: i32):
    %1 = arith.addi %u, %v : i32
    linalg.yield %1 : i32
  } -> tensor<4x4xi32>
  return %0 : tensor<4x4xi32>
}

// The bound is a coordinate, so the loop counts as one trip.
func.func @add_is_in_a_loop(%a: !i, %b: !i, %start: !i) -> !i {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %y = dtensor.coordinate on #mesh [y]
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = scf.for %i = %y to %c5 step %c1 iter_args(%acc = %start) -> !i {
    %1 = arith.addi %r, %s : !i
    %2 = arith.xori %acc, %1 : !i
    scf.yield %2 : !i
  }
  return %0 : !i
}

func.func @add_is_in_a_branch_that_some_take(%a: !i, %b: !i) -> !i {
  %x = dtensor.coordinate on #mesh [x]
  %taken = arith.index_cast %x : index to i1
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = scf.if %taken -> !i {
    %1 = arith.addi %r, %s : !i
    scf.yield %1 : !i
  } else {
    scf.yield %a : !i
  }
  return %0 : !i
}

func.func @other_axes(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [y] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

func.func @other_groups(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh groups = [[0, 1], [2, 3]] : !i
  %s = dtensor.all_reduce sum %b on #mesh groups = [[0, 3], [1, 2]] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

func.func @mean_and_sum(%a: !f, %b: !f) -> !f {
  %r = dtensor.all_reduce mean %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = arith.addf %r, %s : !f
  return %0 : !f
}

func.func @sum_of_maxes(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce max %a on #mesh [x] : !i
  %s = dtensor.all_reduce max %b on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

func.func @unsigned_max_of_signed_maxes(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce max %a on #mesh [x] : !i
  %s = dtensor.all_reduce max %b on #mesh [x] : !i
  %0 = arith.maxui %r, %s : !i
  return %0 : !i
}

// `maxnumf` drops a NaN, which the all-reduce keeps.
func.func @max_that_ignores_nan(%a: !f, %b: !f) -> !f {
  %r = dtensor.all_reduce max %a on #mesh [x] : !f
  %s = dtensor.all_reduce max %b on #mesh [x] : !f
  %0 = arith.maxnumf %r, %s : !f
  return %0 : !f
}

func.func @negated_max(%a: !f, %b: !f) -> !f {
  %r = dtensor.all_reduce max %a on #mesh [x] : !f
  %s = dtensor.all_reduce max %b on #mesh [x] : !f
  %0 = arith.negf %r : !f
  %1 = arith.maximumf %0, %s : !f
  return %1 : !f
}

func.func @product_of_sums(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %s : !i
  return %0 : !i
}

func.func @scale_varies(%a: !i, %b: !i, %k: !i {dtensor.layout = #dtensor.layout<#mesh, [x]>}) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %k : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

func.func @scale_is_reduced_over_other_groups(%a: !i, %b: !i, %k: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %rk = dtensor.all_reduce max %k on #mesh [y] : !i
  %0 = arith.muli %r, %rk : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

// Each device holds a term of the scale.
func.func @scale_is_partial(
    %a: !i, %b: !i, %k: !i {dtensor.layout = #dtensor.layout<#mesh, [_], partial = sum[x]>}) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.muli %r, %k : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

// A zero divisor would turn an infinity into NaN.
func.func @divisor_is_not_constant(
    %a: !f, %b: !f, %k: !f {dtensor.layout = #dtensor.layout<#mesh, [_]>}) -> !f {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = arith.divf %r, %k : !f
  %1 = arith.addf %0, %s : !f
  return %1 : !f
}

func.func @sum_is_the_divisor(%a: !f, %b: !f) -> !f {
  %k = arith.constant dense<2.0> : !f
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x] : !f
  %0 = arith.divf %k, %r : !f
  %1 = arith.addf %0, %s : !f
  return %1 : !f
}

func.func @integer_division(%a: !i, %b: !i) -> !i {
  %k = arith.constant dense<2> : !i
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.divsi %r, %k : !i
  %1 = arith.addi %0, %s : !i
  return %1 : !i
}

func.func @reshape_before_an_add_that_cannot_merge(%a: tensor<2x2xi32>, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<2x2xi32>
  %0 = tensor.collapse_shape %r [[0, 1]] : tensor<2x2xi32> into !i
  %1 = arith.addi %0, %b : !i
  return %1 : !i
}

func.func @offset_varies(%a: tensor<16xi32>) -> !i {
  %x = dtensor.coordinate on #mesh [x]
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<16xi32>
  %0 = tensor.extract_slice %r[%x] [4] [1] : tensor<16xi32> to !i
  return %0 : !i
}

func.func @max_reduction_of_a_sum(%a: tensor<4x8xi32>, %init: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4x8xi32>
  %0 = linalg.reduce { arith.maxsi } ins(%r : tensor<4x8xi32>) outs(%init : !i) dimensions = [1]
  return %0 : !i
}

// The members of the groups are the same, but their pieces are not.
func.func @reduce_scatters_in_another_order(%a: tensor<16xi32>, %b: tensor<16xi32>) -> !i {
  %r = dtensor.reduce_scatter sum %a on #mesh [(x, y)] : tensor<16xi32> -> !i
  %s = dtensor.reduce_scatter sum %b on #mesh [(y, x)] : tensor<16xi32> -> !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

func.func @reduce_scatters_of_other_dims(%a: tensor<4x2xi32>, %b: tensor<2x4xi32>) -> tensor<2x2xi32> {
  %r = dtensor.reduce_scatter sum %a on #mesh [x, _] : tensor<4x2xi32> -> tensor<2x2xi32>
  %s = dtensor.reduce_scatter sum %b on #mesh [_, x] : tensor<2x4xi32> -> tensor<2x2xi32>
  %0 = arith.addi %r, %s : tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}

func.func @slice_of_a_reduce_scatter_varies(%a: tensor<16xi32>) -> !i {
  %x = dtensor.coordinate on #mesh [x]
  %r = dtensor.reduce_scatter sum %a on #mesh [x] : tensor<16xi32> -> tensor<8xi32>
  %0 = tensor.extract_slice %r[%x] [4] [1] : tensor<8xi32> to !i
  return %0 : !i
}

// Terms of both signs would become infinities that add up to NaN.
func.func @infinite_scale(%a: !f, %b: !f) -> !f {
  %k = arith.constant dense<[1.0, 0x7F800000, 0x7F800000, 0x7F800000]> : !f
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : !f
  %s = dtensor.all_reduce sum %b on #mesh [x, y] : !f
  %0 = arith.mulf %r, %k : !f
  %1 = arith.addf %0, %s : !f
  return %1 : !f
}

func.func private @declaration(!i) -> !i
