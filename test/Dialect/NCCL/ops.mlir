// RUN: dtensor-opt %s | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --mlir-print-op-generic | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --emit-bytecode | dtensor-opt | FileCheck %s

// CHECK: nccl.comm @rows dense<{{\[}}[0, 1], [2, 3]]> : tensor<2x2xi64>
nccl.comm @rows dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>
// CHECK: nccl.comm @world dense<> : tensor<0x0xi64>
nccl.comm @world dense<> : tensor<0x0xi64>

// CHECK-LABEL: @collectives
func.func @collectives(%a: memref<6xf32>, %b: memref<6xf32>, %half: memref<3xf32>) {
  // CHECK-NEXT: nccl.all_reduce sum %arg0, %arg1 count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
  nccl.all_reduce sum %a, %b count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
  // CHECK-NEXT: nccl.reduce_scatter max %arg0, %arg2 count 3 float32 on @rows : memref<6xf32>, memref<3xf32>
  nccl.reduce_scatter max %a, %half count 3 float32 on @rows : memref<6xf32>, memref<3xf32>
  // CHECK-NEXT: nccl.all_gather %arg2, %arg1 count 12 uint8 on @rows : memref<3xf32>, memref<6xf32>
  nccl.all_gather %half, %b count 12 uint8 on @rows : memref<3xf32>, memref<6xf32>
  // CHECK-NEXT: nccl.all_to_all %arg0, %arg1 count 3 int32 on @rows : memref<6xf32>, memref<6xf32>
  nccl.all_to_all %a, %b count 3 int32 on @rows : memref<6xf32>, memref<6xf32>
  // CHECK-NEXT: nccl.broadcast %arg0, %arg1 count 6 float32 on @world : memref<6xf32>, memref<6xf32>
  nccl.broadcast %a, %b count 6 float32 on @world : memref<6xf32>, memref<6xf32>
  return
}

// CHECK-LABEL: @point_to_point
func.func @point_to_point(%a: memref<6xbf16>, %b: memref<6xbf16>) {
  // CHECK-NEXT: %[[RANK:.*]] = nccl.rank
  %rank = nccl.rank
  // CHECK-NEXT: nccl.group {
  nccl.group {
    // CHECK-NEXT: nccl.send %arg0 count 6 bfloat16 peer %[[RANK]] : memref<6xbf16>
    nccl.send %a count 6 bfloat16 peer %rank : memref<6xbf16>
    // CHECK-NEXT: nccl.recv %arg1 count 6 bfloat16 peer %[[RANK]] : memref<6xbf16>
    nccl.recv %b count 6 bfloat16 peer %rank : memref<6xbf16>
  }
  return
}

// CHECK-LABEL: @events
func.func @events(%a: memref<6xf32>, %b: memref<2xi8>) {
  // CHECK-NEXT: %[[DONE:.*]] = nccl.record
  %done = nccl.record
  // CHECK-NEXT: nccl.wait %[[DONE]] for %arg0, %arg1 : memref<6xf32>, memref<2xi8>
  nccl.wait %done for %a, %b : memref<6xf32>, memref<2xi8>
  // CHECK-NEXT: nccl.wait %[[DONE]]{{$}}
  nccl.wait %done
  return
}
