// RUN: dtensor-opt %s --dtensor-allreduce-scatter-optimization | %check-collectives %s
// RUN: dtensor-run %s --check --all --partition-options="%no-passes reduce-scatter-fusion=true"
// RUN: dtensor-run %s --check --all

// An all-reduce of which each device keeps its block becomes a reduce-scatter.

#mesh = #dtensor.mesh<x = 2, y = 2>
!whole = tensor<8xi32>
!half = tensor<4xi32>

// CHECK-LABEL: func @one_dim(
// CHECK-NEXT: %[[R:.*]] = dtensor.reduce_scatter sum %arg0 on #mesh [_, x] : tensor<3x8xf32> -> tensor<3x4xf32>
// CHECK-NEXT: return %[[R]]
func.func @one_dim(%a: tensor<3x8xf32>) -> tensor<3x4xf32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<3x8xf32>
  %0 = dtensor.all_scatter %r on #mesh [_, x] : tensor<3x8xf32> -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

// CHECK-LABEL: func @keeps_the_reduction(
// CHECK: dtensor.reduce_scatter umin %arg0
func.func @keeps_the_reduction(%a: !whole) -> !half {
  %r = dtensor.all_reduce umin %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0 : !half
}

// CHECK-LABEL: func @permuted_groups(
// CHECK: dtensor.reduce_scatter sum %arg0 on #mesh [y]
func.func @permuted_groups(%a: !whole) -> !half {
  %r = dtensor.all_reduce sum %a on #mesh groups = [[3, 2], [0, 1]] : !whole
  %0 = dtensor.all_scatter %r on #mesh [y] : !whole -> !half
  return %0 : !half
}

// CHECK-LABEL: func @order_of_the_slice(
// CHECK: dtensor.reduce_scatter sum %arg0 on #mesh [(y, x)]
func.func @order_of_the_slice(%a: !whole) -> tensor<2xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : !whole
  %0 = dtensor.all_scatter %r on #mesh [(y, x)] : !whole -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: func @two_reduced_dims(
// CHECK: dtensor.reduce_scatter sum %arg0 on #mesh [y, x]
func.func @two_reduced_dims(%a: tensor<4x6xi32>) -> tensor<2x3xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<4x6xi32>
  %0 = dtensor.all_scatter %r on #mesh [y, x] : tensor<4x6xi32> -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// CHECK-LABEL: func @other_dim_is_sliced_first(
// CHECK: dtensor.all_scatter %arg0 on #mesh [y, _]
// CHECK: dtensor.reduce_scatter sum %{{.*}} on #mesh [_, x] : tensor<2x6xi32> -> tensor<2x3xi32>
func.func @other_dim_is_sliced_first(%a: tensor<4x6xi32>) -> tensor<2x3xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4x6xi32>
  %0 = dtensor.all_scatter %r on #mesh [y, x] : tensor<4x6xi32> -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// CHECK-LABEL: func @other_axis_is_major(
// CHECK: dtensor.reduce_scatter sum %{{.*}} : tensor<4xi32> -> tensor<2xi32>
func.func @other_axis_is_major(%a: !whole) -> tensor<2xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [(y, x)] : !whole -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: func @other_axis_is_minor(
// CHECK: dtensor.reduce_scatter sum
func.func @other_axis_is_minor(%a: !whole) -> tensor<2xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [(x, y)] : !whole -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: func @part_of_the_reduced_axes(
// CHECK: dtensor.reduce_scatter sum %arg0 on #mesh [x]
// CHECK: dtensor.all_reduce sum %{{.*}} on #mesh [y] : tensor<4xi32>
func.func @part_of_the_reduced_axes(%a: !whole) -> !half {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0 : !half
}

// CHECK-LABEL: func @float_mean_over_part_of_the_axes(
// CHECK: dtensor.reduce_scatter
// CHECK: dtensor.all_reduce
func.func @float_mean_over_part_of_the_axes(%a: tensor<8xf32>) -> tensor<4xf32> {
  %r = dtensor.all_reduce mean %a on #mesh [x, y] : tensor<8xf32>
  %0 = dtensor.all_scatter %r on #mesh [y] : tensor<8xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A mean of means would round twice.
// CHECK-LABEL: func @integer_mean_over_part_of_the_axes(
// CHECK: dtensor.reduce_scatter sum
// CHECK: dtensor.all_reduce sum
func.func @integer_mean_over_part_of_the_axes(%a: !whole) -> !half {
  %r = dtensor.all_reduce mean %a on #mesh [x, y] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0 : !half
}

// The gather drops the padding.
// CHECK-LABEL: func @uneven(
// CHECK: dtensor.reduce_scatter sum %arg0 on #mesh [x] : tensor<5xi32> -> tensor<3xi32>
// CHECK: dtensor.all_gather
func.func @uneven(%a: tensor<5xi32>, %b: tensor<3xi32>) -> tensor<5xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<5xi32>
  %0 = dtensor.all_scatter %r on #mesh [x] : tensor<5xi32> -> tensor<3xi32>
  %1 = arith.xori %0, %b : tensor<3xi32>
  %2 = dtensor.all_gather %1 on #mesh [x] : tensor<3xi32> -> tensor<5xi32>
  return %2 : tensor<5xi32>
}

// CHECK-LABEL: func @two_identical_slices(
// CHECK: dtensor.reduce_scatter sum %arg0
func.func @two_identical_slices(%a: !whole) -> (!half, !half) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  %1 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0, %1 : !half, !half
}

// CHECK-LABEL: func @elementwise_ops_in_between(
// CHECK: dtensor.reduce_scatter sum %arg0
// CHECK: math.exp %{{.*}} : tensor<4xf32>
func.func @elementwise_ops_in_between(%a: tensor<8xf32>, %b: tensor<8xf32>) -> tensor<4xbf16> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<8xf32>
  %0 = math.exp %r : tensor<8xf32>
  %1 = arith.addf %0, %b : tensor<8xf32>
  %2 = arith.mulf %1, %r : tensor<8xf32>
  %3 = arith.truncf %2 : tensor<8xf32> to tensor<8xbf16>
  %4 = dtensor.all_scatter %3 on #mesh [x] : tensor<8xbf16> -> tensor<4xbf16>
  return %4 : tensor<4xbf16>
}

// CHECK-LABEL: func @two_all_reduces_meet(
// CHECK-COUNT-2: dtensor.reduce_scatter
func.func @two_all_reduces_meet(%a: !whole, %b: !whole) -> !half {
  %e = tensor.empty() : !whole
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %s = dtensor.all_reduce max %b on #mesh [x] : !whole
  %0 = linalg.mul ins(%r, %s : !whole, !whole) outs(%e : !whole) -> !whole
  %1 = dtensor.all_scatter %0 on #mesh [x] : !whole -> !half
  return %1 : !half
}

// CHECK-LABEL: func @generic_with_a_bias(
// CHECK: dtensor.reduce_scatter sum %arg0 on #mesh [_, x]
func.func @generic_with_a_bias(%a: tensor<3x8xi32>, %bias: !whole) -> tensor<3x4xi32> {
  %e = tensor.empty() : tensor<3x8xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<3x8xi32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%r, %bias : tensor<3x8xi32>, !whole) outs(%e : tensor<3x8xi32>) {
  ^bb0(%u: i32, %v: i32, %out: i32):
    %1 = arith.addi %u, %v : i32
    linalg.yield %1 : i32
  } -> tensor<3x8xi32>
  %2 = dtensor.all_scatter %0 on #mesh [_, x] : tensor<3x8xi32> -> tensor<3x4xi32>
  return %2 : tensor<3x4xi32>
}

// CHECK-LABEL: func @one_result_of_a_batch(
// CHECK-COUNT-2: dtensor.{{all_reduce sum %arg1 on|reduce_scatter sum %arg0 on}}
func.func @one_result_of_a_batch(%a: !whole, %b: !whole) -> (!half, !whole) {
  %r:2 = dtensor.all_reduce sum %a, %b on #mesh [x] : !whole, !whole
  %0 = dtensor.all_scatter %r#0 on #mesh [x] : !whole -> !half
  return %0, %r#1 : !half, !whole
}

// Only some devices take the branch, so the collective stays before it.
// CHECK-LABEL: func @slice_is_in_a_branch(
// CHECK: dtensor.{{all_reduce|reduce_scatter}} sum
// CHECK: scf.if
func.func @slice_is_in_a_branch(%a: !whole, %b: !half) -> !half {
  %x = dtensor.coordinate on #mesh [x]
  %taken = arith.index_cast %x : index to i1
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = scf.if %taken -> !half {
    %1 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
    scf.yield %1 : !half
  } else {
    scf.yield %b : !half
  }
  return %0 : !half
}

// Fused or not, the body must see the index of the whole value.
// CHECK-LABEL: func @body_reads_its_index(
// CHECK: dtensor.{{all_reduce|reduce_scatter}} sum
func.func @body_reads_its_index(%a: !whole) -> !half {
  %e = tensor.empty() : !whole
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%r : !whole) outs(%e : !whole) {
  ^bb0(%u: i32, %out: i32):
    %i = linalg.index 0 : index
    %1 = arith.index_cast %i : index to i32
    %2 = arith.addi %u, %1 : i32
    linalg.yield %2 : i32
  } -> !whole
  %3 = dtensor.all_scatter %0 on #mesh [x] : !whole -> !half
  return %3 : !half
}

// Fused or not, padding must not become a zero divisor.
// CHECK-LABEL: func @division_of_an_uneven_dim(
// CHECK: dtensor.{{all_reduce|reduce_scatter}} umax
// CHECK: dtensor.all_gather
func.func @division_of_an_uneven_dim(%a: tensor<5xi32>, %b: tensor<5xi32>) -> tensor<5xi32> {
  %one = arith.constant dense<1> : tensor<5xi32>
  %odd = arith.ori %a, %one : tensor<5xi32>
  %r = dtensor.all_reduce umax %odd on #mesh [x] : tensor<5xi32>
  %0 = arith.divui %b, %r : tensor<5xi32>
  %1 = dtensor.all_scatter %0 on #mesh [x] : tensor<5xi32> -> tensor<3xi32>
  %2 = dtensor.all_gather %1 on #mesh [x] : tensor<3xi32> -> tensor<5xi32>
  return %2 : tensor<5xi32>
}
