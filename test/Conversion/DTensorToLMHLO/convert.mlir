// RUN: dtensor-opt %s --dtensor-flatten-collectives --convert-dtensor-to-lmhlo -split-input-file | FileCheck %s
// RUN: not dtensor-opt %s --convert-dtensor-to-lmhlo -split-input-file 2>&1 | FileCheck %s --check-prefix=NOT-FLAT

// NOT-FLAT: error: 'dtensor.all_gather' op is not flat; run --dtensor-flatten-collectives

#mesh = #dtensor.mesh<x = 2, y = 2>

// CHECK-LABEL: @axes_become_groups
func.func @axes_become_groups(%a: tensor<4x3xf32>) -> tensor<4x12xf32> {
  // CHECK: lmhlo.all_reduce
  // CHECK-SAME{LITERAL}: replica_groups = dense<[[0, 2], [1, 3]]>
  // CHECK: arith.maximumf
  %0 = dtensor.all_reduce max %a on #mesh [x] : tensor<4x3xf32>
  // CHECK: lmhlo.collective_permute
  // CHECK-SAME{LITERAL}: source_target_pairs = dense<[[0, 1], [2, 3]]>
  %1 = dtensor.collective_permute %0 on #mesh [y] pairs = [[0, 1]] : tensor<4x3xf32>
  // CHECK: lmhlo.collective_broadcast
  // CHECK-SAME{LITERAL}: replica_groups = dense<[[1, 0], [3, 2]]>
  %2 = dtensor.broadcast %1 on #mesh [y] root = 1 : tensor<4x3xf32>
  // CHECK: lmhlo.all_gather
  // CHECK-SAME{LITERAL}: all_gather_dimension = 0 : i64, replica_groups = dense<[[0, 2, 1, 3]]>
  %3 = dtensor.all_gather %2 on #mesh [_, (y, x)] : tensor<4x3xf32> -> tensor<4x12xf32>
  return %3 : tensor<4x12xf32>
}

// -----

#mesh = #dtensor.mesh<x = 3, devices = [9, 4, 7]>

// CHECK-LABEL: @ranks_follow_device_ids
// CHECK: lmhlo.reduce_scatter
// CHECK-SAME{LITERAL}: replica_groups = dense<[[2, 0, 1]]>
func.func @ranks_follow_device_ids(%a: tensor<6xf32>) -> tensor<2xf32> {
  %0 = dtensor.reduce_scatter sum %a on #mesh [x] : tensor<6xf32> -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
