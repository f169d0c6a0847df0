// RUN: dtensor-opt %s | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --mlir-print-op-generic | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --emit-bytecode | dtensor-opt | FileCheck %s

#pairs = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>

// CHECK-LABEL: @reductions
func.func @reductions(%a: memref<4xf32>, %b: memref<4xf32>, %half: memref<2xf32>) {
  // CHECK-NEXT: "lmhlo.all_reduce"(%arg0, %arg1) <{replica_groups = dense<{{\[}}[0, 1], [2, -1]]>
  // CHECK: lmhlo.return %{{.*}} : f32
  "lmhlo.all_reduce"(%a, %b) <{replica_groups = dense<[[0, 1], [2, -1]]> : tensor<2x2xi64>}> ({
  ^bb0(%l: f32, %r: f32):
    %sum = arith.addf %l, %r : f32
    lmhlo.return %sum : f32
  }) : (memref<4xf32>, memref<4xf32>) -> ()
  // CHECK: "lmhlo.reduce_scatter"(%arg0, %arg2) {{.*}} scatter_dimension = 0
  "lmhlo.reduce_scatter"(%a, %half) <{replica_groups = #pairs, scatter_dimension = 0}> ({
  ^bb0(%l: f32, %r: f32):
    %max = arith.maximumf %l, %r : f32
    lmhlo.return %max : f32
  }) : (memref<4xf32>, memref<2xf32>) -> ()
  return
}

// CHECK-LABEL: @moves
func.func @moves(%a: memref<2x2xi8>, %b: memref<2x2xi8>, %wide: memref<2x4xi8>) {
  // CHECK-NEXT: "lmhlo.all_gather"(%arg0, %arg2) <{all_gather_dimension = 1 : i64, replica_groups = dense<> : tensor<0x0xi64>}>
  "lmhlo.all_gather"(%a, %wide) <{all_gather_dimension = 1, replica_groups = dense<> : tensor<0x0xi64>}>
      : (memref<2x2xi8>, memref<2x4xi8>) -> ()
  // CHECK-NEXT: "lmhlo.all_to_all"(%arg0, %arg1) {{.*}} split_dimension = 1
  "lmhlo.all_to_all"(%a, %b) <{replica_groups = #pairs, split_dimension = 1}>
      : (memref<2x2xi8>, memref<2x2xi8>) -> ()
  // CHECK-NEXT: "lmhlo.collective_broadcast"(%arg0, %arg2, %arg1, %arg2)
  "lmhlo.collective_broadcast"(%a, %wide, %b, %wide) <{replica_groups = #pairs}>
      : (memref<2x2xi8>, memref<2x4xi8>, memref<2x2xi8>, memref<2x4xi8>) -> ()
  return
}

// CHECK-LABEL: @point_to_point
func.func @point_to_point(%a: memref<4xf32>, %b: memref<4xf32>) {
  // CHECK-NEXT: "lmhlo.collective_permute"(%arg0, %arg1) <{source_target_pairs = dense<{{\[}}[0, 1], [2, 3]]>
  "lmhlo.collective_permute"(%a, %b) <{source_target_pairs = #pairs}> : (memref<4xf32>, memref<4xf32>) -> ()
  // CHECK-NEXT: "lmhlo.send"(%arg0)
  "lmhlo.send"(%a) <{source_target_pairs = #pairs}> : (memref<4xf32>) -> ()
  // CHECK-NEXT: "lmhlo.recv"(%arg1)
  "lmhlo.recv"(%b) <{source_target_pairs = #pairs}> : (memref<4xf32>) -> ()
  // CHECK-NEXT: lmhlo.replica_id
  %id = lmhlo.replica_id
  return
}
