// A reduction passes the ops whose rules say that they are linear.
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | FileCheck %s --implicit-check-not=dtensor.all_reduce
// RUN: dtensor-run %s --check --all

#mesh = #dtensor.mesh<x = 4>

// CHECK-LABEL: @lookup
// CHECK: dtensor.gather %arg0
// CHECK: dtensor.all_reduce max {{.*}} : tensor<2x8xi32>
func.func @lookup(%table: tensor<64x8xi32>) -> tensor<2x8xi32> {
  %ids = arith.constant dense<[[3], [60]]> : tensor<2x1xi32>
  %0 = dtensor.all_reduce max %table on #mesh [x] : tensor<64x8xi32>
  %1 = dtensor.gather %0[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
    : (tensor<64x8xi32>, tensor<2x1xi32>) -> tensor<2x8xi32>
  return %1 : tensor<2x8xi32>
}

// Each device has its own indices.
// CHECK-LABEL: @own_lookup
// CHECK: dtensor.all_reduce sum %arg0
func.func @own_lookup(%table: tensor<64x8xi32>, %ids: tensor<2x1xi32>) -> tensor<2x8xi32> {
  %0 = dtensor.all_reduce sum %table on #mesh [x] : tensor<64x8xi32>
  %1 = dtensor.gather %0[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
    : (tensor<64x8xi32>, tensor<2x1xi32>) -> tensor<2x8xi32>
  return %1 : tensor<2x8xi32>
}

// CHECK-LABEL: @pad_and_concat
// CHECK: tensor.pad %arg0
// CHECK: tensor.concat dim(0) %arg1, %arg2
// CHECK: dtensor.all_reduce sum {{.*}} : tensor<8xi32>
func.func @pad_and_concat(%a: tensor<6xi32>, %b: tensor<4xi32>, %c: tensor<4xi32>) -> tensor<8xi32> {
  %zero = arith.constant 0 : i32
  %0:3 = dtensor.all_reduce sum %a, %b, %c on #mesh [x] : tensor<6xi32>, tensor<4xi32>, tensor<4xi32>
  %1 = tensor.pad %0#0 low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : i32
  } : tensor<6xi32> to tensor<8xi32>
  %2 = tensor.concat dim(0) %0#1, %0#2 : (tensor<4xi32>, tensor<4xi32>) -> tensor<8xi32>
  %3 = arith.addi %1, %2 : tensor<8xi32>
  return %3 : tensor<8xi32>
}

// Each device would add the one.
// CHECK-LABEL: @pad_with_ones
// CHECK: dtensor.all_reduce sum %arg0
// CHECK: dtensor.all_reduce sum %arg1
func.func @pad_with_ones(%a: tensor<6xi32>, %b: tensor<8xi32>) -> tensor<8xi32> {
  %one = arith.constant 1 : i32
  %0 = dtensor.all_reduce sum %a on #mesh [x] : tensor<6xi32>
  %1 = dtensor.all_reduce sum %b on #mesh [x] : tensor<8xi32>
  %2 = tensor.pad %0 low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %one : i32
  } : tensor<6xi32> to tensor<8xi32>
  %3 = arith.addi %1, %2 : tensor<8xi32>
  return %3 : tensor<8xi32>
}
