// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization=reorder-float-sums=false \
// RUN:   --dtensor-allreduce-scatter-optimization=reorder-float-sums=false \
// RUN:   --dtensor-collective-cleanup=reorder-float-sums=false | %check-collectives %s
// RUN: dtensor-opt %s --dtensor-partition="reorder-float-sums=false combine=false" | %check-collectives %s
// RUN: dtensor-run %s --check --all --tolerance=0 --print --partition-options=reorder-float-sums=false | FileCheck %s --check-prefix=KEPT
// RUN: dtensor-run %s --entry=edge_of_the_range --print | FileCheck %s --check-prefix=REORDERED

// With reorder-float-sums=false every result keeps its bits, and the rewrites
// that are exact still happen.

#mesh = #dtensor.mesh<x = 2, y = 2>
!f = tensor<4xf32>
!i = tensor<4xi32>

// KEPT-LABEL: edge_of_the_range:
// KEPT-NEXT: = [0, 0, 0, 0]
// REORDERED: nan
// CHECK-LABEL: func @edge_of_the_range(
// CHECK-COUNT-2: dtensor.all_reduce sum
func.func @edge_of_the_range() -> tensor<f16> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[60000.0, -60000.0]> : tensor<2xf16>
  %bs = arith.constant dense<[50000.0, -50000.0]> : tensor<2xf16>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xf16> to tensor<f16>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xf16> to tensor<f16>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<f16>
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<f16>
  %0 = arith.addf %r, %s : tensor<f16>
  return %0 : tensor<f16>
}

// CHECK-LABEL: func @products(
// CHECK-COUNT-2: dtensor.all_reduce prod
func.func @products(%a: !f, %b: !f) -> !f {
  %r = dtensor.all_reduce prod %a on #mesh [x] : !f
  %s = dtensor.all_reduce prod %b on #mesh [x] : !f
  %0 = arith.mulf %r, %s : !f
  return %0 : !f
}

// CHECK-LABEL: func @loop(
// CHECK: dtensor.all_reduce mean
// CHECK: scf.yield
func.func @loop(%g: !f, %start: !f) -> !f {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %start) -> !f {
    %r = dtensor.all_reduce mean %g on #mesh [x] : !f
    %1 = arith.addf %acc, %r : !f
    scf.yield %1 : !f
  }
  return %0 : !f
}

// CHECK-LABEL: func @linalg_reduction(
// CHECK: dtensor.all_reduce sum %arg0
func.func @linalg_reduction(%a: tensor<8x4xf32>, %init: !f) -> !f {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<8x4xf32>
  %0 = linalg.reduce { arith.addf } ins(%r : tensor<8x4xf32>) outs(%init : !f) dimensions = [0]
  return %0 : !f
}

// CHECK-LABEL: func @chain(
// CHECK: dtensor.all_reduce sum %{{.*}} on #mesh [x]
// CHECK: dtensor.all_reduce sum %{{.*}} on #mesh [y]
func.func @chain(%a: !f) -> !f {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !f
  %s = dtensor.all_reduce sum %r on #mesh [y] : !f
  return %s : !f
}

// Two stages would group the terms in another way.
// CHECK-LABEL: func @scatter_on_part_of_the_axes(
// CHECK: dtensor.all_reduce sum %arg0 on #mesh [x, y]
func.func @scatter_on_part_of_the_axes(%a: tensor<8xf32>) -> !f {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<8xf32>
  %0 = dtensor.all_scatter %r on #mesh [x] : tensor<8xf32> -> !f
  return %0 : !f
}

// CHECK-LABEL: func @integers_merge(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @integers_merge(%a: !i, %b: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %0 = arith.addi %r, %s : !i
  return %0 : !i
}

// CHECK-LABEL: func @maxes_merge(
// CHECK: dtensor.all_reduce max %{{[^,]*}} on
func.func @maxes_merge(%a: !f, %b: !f) -> !f {
  %r = dtensor.all_reduce max %a on #mesh [x] : !f
  %s = dtensor.all_reduce max %b on #mesh [x] : !f
  %0 = arith.maximumf %r, %s : !f
  return %0 : !f
}

// CHECK-LABEL: func @slice_goes_first(
// CHECK: dtensor.all_reduce sum %{{.*}} : tensor<4xf32>
func.func @slice_goes_first(%a: tensor<8xf32>) -> !f {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<8xf32>
  %0 = tensor.extract_slice %r[1] [4] [1] : tensor<8xf32> to !f
  return %0 : !f
}
