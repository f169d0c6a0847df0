// RUN: dtensor-opt %s --convert-nccl-to-runtime | FileCheck %s --implicit-check-not=nccl.

nccl.comm @rows dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>
nccl.comm @columns dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>

// CHECK-LABEL: func.func @step
func.func @step(%a: memref<6xf32>, %b: memref<6xf32>, %peer: index) {
  // CHECK: call @dtensorAllReduce
  nccl.all_reduce sum %a, %b count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
  // CHECK: call @dtensorGroupStart
  nccl.group {
    // CHECK: call @dtensorSend
    nccl.send %a count 6 float32 peer %peer : memref<6xf32>
    // CHECK: call @dtensorRecv
    nccl.recv %b count 6 float32 peer %peer : memref<6xf32>
  }
  // CHECK: call @dtensorGroupEnd
  // CHECK: %[[DONE:.*]] = call @dtensorRecord()
  %done = nccl.record
  // CHECK: call @dtensorWait(%[[DONE]])
  nccl.wait %done for %a, %b : memref<6xf32>, memref<6xf32>
  return
}

// CHECK-LABEL: func.func @dtensor.init
// CHECK-COUNT-2: call @dtensorCommSplit
