// RUN: dtensor-opt %s --dtensor-mixed-precision-reduce | %check-collectives %s -DEIGHT=bf16 -DSIXTEEN=f32
// RUN: dtensor-opt %s --dtensor-mixed-precision-reduce=max-group-size=4 | %check-collectives %s -DEIGHT=f32 -DSIXTEEN=f32
// RUN: dtensor-opt %s --dtensor-mixed-precision-reduce=max-group-size=16 | %check-collectives %s -DEIGHT=bf16 -DSIXTEEN=bf16
// RUN: dtensor-opt %s --dtensor-partition | %check-collectives %s -DEIGHT=bf16 -DSIXTEEN=bf16
// RUN: dtensor-opt %s --dtensor-partition=mixed-precision-reduce=true | %check-collectives %s -DEIGHT=bf16 -DSIXTEEN=f32
// RUN: dtensor-run %s --check --all --print --partition-options=mixed-precision-reduce=true | FileCheck %s --check-prefix=VALUE

// Sums and means of bf16 over large groups are taken in f32, if asked for.

#mesh = #dtensor.mesh<x = 2, y = 8>
!h = tensor<4xbf16>

// Added one by one in bf16, the ones would vanish: 256 + 15 rounds to 272.
// VALUE-LABEL: sum:
// VALUE-NEXT: = [272, 272,
// CHECK-LABEL: func @sum(
// CHECK: dtensor.all_reduce sum %{{.*}} : tensor<[[SIXTEEN]]>
// CHECK: return %{{.*}} : tensor<bf16>
func.func @sum() -> tensor<bf16> {
  %c0 = arith.constant 0 : index
  %large = arith.constant dense<256.0> : tensor<bf16>
  %small = arith.constant dense<1.0> : tensor<bf16>
  %position = dtensor.coordinate on #mesh [x, y]
  %first = arith.cmpi eq, %position, %c0 : index
  %a = arith.select %first, %large, %small : tensor<bf16>
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<bf16>
  return %r : tensor<bf16>
}

// CHECK-LABEL: func @batch_of_means(
// CHECK: dtensor.all_reduce mean %{{.*}} : tensor<4x[[SIXTEEN]]>, tensor<4x[[SIXTEEN]]>
func.func @batch_of_means(%a: !h, %b: !h) -> (!h, !h) {
  %r:2 = dtensor.all_reduce mean %a, %b on #mesh [x, y] : !h, !h
  return %r#0, %r#1 : !h, !h
}

// CHECK-LABEL: func @reduce_scatter(
// CHECK: dtensor.reduce_scatter sum %{{.*}} : tensor<64x[[SIXTEEN]]> -> tensor<4x[[SIXTEEN]]>
func.func @reduce_scatter(%a: tensor<64xbf16>) -> !h {
  %r = dtensor.reduce_scatter sum %a on #mesh [(y, x)] : tensor<64xbf16> -> !h
  return %r : !h
}

// CHECK-LABEL: func @group_of_eight(
// CHECK: dtensor.all_reduce sum %{{.*}} : tensor<4x[[EIGHT]]>
func.func @group_of_eight(%a: !h) -> !h {
  %r = dtensor.all_reduce sum %a on #mesh [y] : !h
  return %r : !h
}

// CHECK-LABEL: func @max_is_exact(
// CHECK: dtensor.all_reduce max %arg0
func.func @max_is_exact(%a: !h) -> !h {
  %r = dtensor.all_reduce max %a on #mesh [x, y] : !h
  return %r : !h
}

// CHECK-LABEL: func @other_types(
// CHECK: dtensor.all_reduce sum %arg0
func.func @other_types(%a: tensor<4xf16>) -> tensor<4xf16> {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<4xf16>
  return %r : tensor<4xf16>
}
