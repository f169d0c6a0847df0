// RUN: dtensor-opt %s --dtensor-collective-cleanup | %check-collectives %s
// RUN: dtensor-run %s --check --all --partition-options="%no-passes cleanup=true"
// RUN: dtensor-run %s --check --all

// Neighbouring collectives join, cancel and shrink.

#mesh = #dtensor.mesh<x = 2, y = 2, one = 1>
!whole = tensor<8xi32>
!half = tensor<4xi32>

// CHECK-LABEL: func @chain(
// CHECK-NEXT: dtensor.all_reduce sum %arg0 on #mesh [x, y]
func.func @chain(%a: tensor<4xf32>) -> tensor<4xf32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4xf32>
  %s = dtensor.all_reduce sum %r on #mesh [y] : tensor<4xf32>
  return %s : tensor<4xf32>
}

// CHECK-LABEL: func @chain_of_tables(
// CHECK-NEXT: dtensor.all_reduce max %arg0 on
func.func @chain_of_tables(%a: !half) -> !half {
  %r = dtensor.all_reduce max %a on #mesh groups = [[1, 0], [2, 3]] : !half
  %s = dtensor.all_reduce max %r on #mesh groups = [[3, 1], [0, 2]] : !half
  return %s : !half
}

// CHECK-LABEL: func @max_twice(
// CHECK-NEXT: dtensor.all_reduce max %arg0 on #mesh [x]
func.func @max_twice(%a: !half) -> !half {
  %r = dtensor.all_reduce max %a on #mesh [x] : !half
  %s = dtensor.all_reduce max %r on #mesh [x] : !half
  return %s : !half
}

// CHECK-LABEL: func @scatter_of_a_gather(
// CHECK-NEXT: return %arg0
func.func @scatter_of_a_gather(%a: !half) -> !half {
  %0 = dtensor.all_gather %a on #mesh [x] : !half -> !whole
  %1 = dtensor.all_scatter %0 on #mesh [x] : !whole -> !half
  return %1 : !half
}

// CHECK-LABEL: func @gather_of_a_scattered_argument(
// CHECK-NEXT: return %arg0
func.func @gather_of_a_scattered_argument(%a: !whole {dtensor.layout = #dtensor.layout<#mesh, [y]>}) -> !whole {
  %0 = dtensor.all_scatter %a on #mesh [x] : !whole -> !half
  %1 = dtensor.all_gather %0 on #mesh [x] : !half -> !whole
  return %1 : !whole
}

// CHECK-LABEL: func @gather_of_a_scattered_sum(
// CHECK-NEXT: %[[R:.*]] = dtensor.all_reduce sum %arg0
// CHECK-NEXT: return %[[R]]
func.func @gather_of_a_scattered_sum(%a: tensor<7xi32>) -> tensor<7xi32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<7xi32>
  %0 = dtensor.all_scatter %r on #mesh [x] : tensor<7xi32> -> !half
  %1 = dtensor.all_gather %0 on #mesh [x] : !half -> tensor<7xi32>
  return %1 : tensor<7xi32>
}

// CHECK-LABEL: func @inverse_all_to_alls(
// CHECK-NEXT: return %arg0
func.func @inverse_all_to_alls(%a: tensor<2x4xi32>) -> tensor<2x4xi32> {
  %0 = dtensor.all_to_all %a on #mesh [x] split 1 concat 0 : tensor<2x4xi32> -> tensor<4x2xi32>
  %1 = dtensor.all_to_all %0 on #mesh [x] split 0 concat 1 : tensor<4x2xi32> -> tensor<2x4xi32>
  return %1 : tensor<2x4xi32>
}

// CHECK-LABEL: func @inverse_permutes(
// CHECK-NEXT: return %arg0
func.func @inverse_permutes(%a: !half) -> !half {
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 1], [1, 2], [2, 3], [3, 0]] : !half
  %1 = dtensor.collective_permute %0 on #mesh pairs = [[1, 0], [2, 1], [3, 2], [0, 3]] : !half
  return %1 : !half
}

// CHECK-LABEL: func @groups_of_one(
// CHECK-NEXT: return %arg0
func.func @groups_of_one(%a: !half) -> !half {
  %0 = dtensor.all_reduce sum %a on #mesh [one] : !half
  %1 = dtensor.all_reduce mean %0 on #mesh groups = [[2], [0], [1], [3]] : !half
  %2 = dtensor.all_gather %1 on #mesh [one] : !half -> !half
  %3 = dtensor.reduce_scatter max %2 on #mesh [one] : !half -> !half
  %4 = dtensor.broadcast %3 on #mesh [one] root = 0 : !half
  return %4 : !half
}

// CHECK-LABEL: func @gather_moves_ahead_of_a_broadcast(
// CHECK: dtensor.all_gather %{{.*}} : tensor<{{(1x)?}}4xi32> -> tensor<{{(1x)?}}7xi32>
func.func @gather_moves_ahead_of_a_broadcast(%a: !half) -> tensor<16x7xi32> {
  %e = tensor.empty() : tensor<16x4xi32>
  %0 = linalg.broadcast ins(%a : !half) outs(%e : tensor<16x4xi32>) dimensions = [0]
  %1 = dtensor.all_gather %0 on #mesh [_, x] : tensor<16x4xi32> -> tensor<16x7xi32>
  return %1 : tensor<16x7xi32>
}

// CHECK-LABEL: func @broadcast_is_a_generic(
// CHECK: dtensor.all_gather %{{.*}} : tensor<4x{{(1x)?}}i32> -> tensor<8x{{(1x)?}}i32>
func.func @broadcast_is_a_generic(%a: !half) -> tensor<8x16xi32> {
  %e = tensor.empty() : tensor<4x16xi32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%a : !half) outs(%e : tensor<4x16xi32>) {
  ^bb0(%u: i32, %out: i32):
    linalg.yield %u : i32
  } -> tensor<4x16xi32>
  %1 = dtensor.all_gather %0 on #mesh [x, _] : tensor<4x16xi32> -> tensor<8x16xi32>
  return %1 : tensor<8x16xi32>
}

// The operand differs between devices, so one row of each is still gathered.
// CHECK-LABEL: func @gather_along_the_broadcast_dim(
// CHECK: dtensor.all_gather %{{.*}} -> tensor<2x4xi32>
func.func @gather_along_the_broadcast_dim(%a: !half) -> tensor<6x4xi32> {
  %e = tensor.empty() : tensor<3x4xi32>
  %0 = linalg.broadcast ins(%a : !half) outs(%e : tensor<3x4xi32>) dimensions = [0]
  %1 = dtensor.all_gather %0 on #mesh [x, _] : tensor<3x4xi32> -> tensor<6x4xi32>
  return %1 : tensor<6x4xi32>
}

// CHECK-LABEL: func @gather_before_widening(
// CHECK: dtensor.all_gather %arg0 on #mesh [x] : tensor<4xbf16> -> tensor<8xbf16>
func.func @gather_before_widening(%a: tensor<4xbf16>) -> tensor<8xf32> {
  %0 = arith.extf %a : tensor<4xbf16> to tensor<4xf32>
  %1 = dtensor.all_gather %0 on #mesh [x] : tensor<4xf32> -> tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: func @gather_after_narrowing(
// CHECK: dtensor.all_gather %{{.*}} : tensor<4xbf16> -> tensor<8xbf16>
func.func @gather_after_narrowing(%a: tensor<4xf32>) -> tensor<8xbf16> {
  %e = tensor.empty() : tensor<8xbf16>
  %0 = dtensor.all_gather %a on #mesh [x] : tensor<4xf32> -> tensor<8xf32>
  %1 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%0 : tensor<8xf32>) outs(%e : tensor<8xbf16>) {
  ^bb0(%u: f32, %out: bf16):
    %2 = arith.truncf %u : f32 to bf16
    linalg.yield %2 : bf16
  } -> tensor<8xbf16>
  return %1 : tensor<8xbf16>
}

// CHECK-LABEL: func @other_moves_in_the_narrow_type(
// CHECK: dtensor.all_to_all %{{.*}} : tensor<2x4xi8> -> tensor<4x2xi8>
// CHECK: dtensor.collective_permute %{{.*}} : tensor<4x2xi8>
// CHECK: dtensor.broadcast %{{.*}} : tensor<4x2xi8>
func.func @other_moves_in_the_narrow_type(%a: tensor<2x4xi8>) -> tensor<4x2xi32> {
  %0 = arith.extsi %a : tensor<2x4xi8> to tensor<2x4xi32>
  %1 = dtensor.all_to_all %0 on #mesh [x] split 1 concat 0 : tensor<2x4xi32> -> tensor<4x2xi32>
  %2 = dtensor.collective_permute %1 on #mesh [x] pairs = [[0, 1]] : tensor<4x2xi32>
  %3 = dtensor.broadcast %2 on #mesh [y] root = 1 : tensor<4x2xi32>
  return %3 : tensor<4x2xi32>
}

// CHECK-LABEL: func @joined_pair_joins_again(
// CHECK-NEXT: dtensor.all_reduce sum %arg0 on #mesh [x, y]
func.func @joined_pair_joins_again(%a: !whole) -> !whole {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.reduce_scatter sum %r on #mesh [y] : !whole -> !half
  %1 = dtensor.all_gather %0 on #mesh [y] : !half -> !whole
  return %1 : !whole
}

// CHECK-LABEL: func @inverse_pair_around_a_cast(
// CHECK: dtensor.all_reduce sum %arg0
func.func @inverse_pair_around_a_cast(%a: tensor<8xi8>) -> !whole {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<8xi8>
  %0 = dtensor.all_scatter %r on #mesh [x] : tensor<8xi8> -> tensor<4xi8>
  %1 = arith.extsi %0 : tensor<4xi8> to !half
  %2 = dtensor.all_gather %1 on #mesh [x] : !half -> !whole
  return %2 : !whole
}
