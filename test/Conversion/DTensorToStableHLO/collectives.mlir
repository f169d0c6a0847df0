// RUN: dtensor-opt %s --dtensor-to-stablehlo | FileCheck %s --implicit-check-not=dtensor
// RUN: mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin %s \
// RUN:   --pass-pipeline="builtin.module(dtensor-to-stablehlo)" | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 2>

// CHECK: module attributes {mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 1 : i32}

// CHECK-LABEL: @batched_sum
// CHECK-NEXT: "stablehlo.all_reduce"(%arg0)
// CHECK: "stablehlo.add"
// CHECK: replica_groups = dense<{{\[}}[0, 2], [1, 3]]> : tensor<2x2xi64>, use_global_device_ids
// CHECK-NEXT: "stablehlo.all_reduce"(%arg1)
func.func @batched_sum(%a: tensor<4xf32>, %b: tensor<f32>) -> (tensor<4xf32>, tensor<f32>) {
  %0:2 = dtensor.all_reduce sum %a, %b on #mesh [x] : tensor<4xf32>, tensor<f32>
  return %0#0, %0#1 : tensor<4xf32>, tensor<f32>
}

// The extremum is that of integer keys, since XLA's own would drop a NaN.
// CHECK-LABEL: @float_maximum
// CHECK: "stablehlo.all_reduce"
// CHECK: "stablehlo.maximum"{{.*}} -> tensor<i32>
func.func @float_maximum(%a: tensor<4xbf16>) -> tensor<4xbf16> {
  %0 = dtensor.all_reduce max %a on #mesh [y] : tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// The members of a group stand in the order of their blocks.
// CHECK-LABEL: @gather
// CHECK-NEXT: "stablehlo.all_gather"(%arg0) {all_gather_dim = 1 : i64
// CHECK-SAME: replica_groups = dense<{{\[}}[0, 2, 1, 3]]>
// CHECK-NEXT: return
func.func @gather(%a: tensor<3x2xf32>) -> tensor<3x8xf32> {
  %0 = dtensor.all_gather %a on #mesh [_, (y, x)] : tensor<3x2xf32> -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

// CHECK-LABEL: @uneven_reduce_scatter
// CHECK: "stablehlo.pad"{{.*}} -> tensor<6xf32>
// CHECK: "stablehlo.reduce_scatter"
func.func @uneven_reduce_scatter(%a: tensor<5xf32>) -> tensor<3xf32> {
  %0 = dtensor.reduce_scatter sum %a on #mesh [x] : tensor<5xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @permute
// CHECK-NEXT: "stablehlo.collective_permute"(%arg0)
// CHECK-SAME: source_target_pairs = dense<{{\[}}[0, 2], [1, 3]]>
func.func @permute(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[0, 1]] : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @own_block
// CHECK-NEXT: "stablehlo.partition_id"
// CHECK: "stablehlo.dynamic_slice"(%arg0,
func.func @own_block(%a: tensor<8xf32>) -> tensor<4xf32> {
  %0 = dtensor.all_scatter %a on #mesh [x] : tensor<8xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @second_gather
// CHECK-NEXT: %[[HIDDEN:.*]] = "stablehlo.optimization_barrier"(%arg0)
// CHECK-NEXT: "stablehlo.all_gather"(%[[HIDDEN]])
func.func @second_gather(%a: tensor<2xf32>) -> tensor<4xf32> {
  %0 = dtensor.all_gather %a on #mesh [x] {dtensor.repeat = 1} : tensor<2xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @signs(%arg0: tensor<2xui8>) -> (tensor<2xui8>, tensor<i64>)
func.func @signs(%a: tensor<2xi8> {dtensor.unsigned}) -> (tensor<2xi8> {dtensor.unsigned}, index) {
  %0 = dtensor.coordinate on #mesh [y]
  return %a, %0 : tensor<2xi8>, index
}
