// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

// expected-error @below {{groups must have rank 2}}
nccl.comm @flat dense<[0, 1]> : tensor<2xi64>

// -----

func.func @unknown_comm(%a: memref<4xf32>) {
  // expected-error @below {{@nowhere is not an nccl.comm}}
  nccl.broadcast %a, %a count 4 float32 on @nowhere : memref<4xf32>, memref<4xf32>
  return
}

// -----

func.func @not_a_comm(%a: memref<4xf32>) {
  // expected-error @below {{@not_a_comm is not an nccl.comm}}
  nccl.all_reduce sum %a, %a count 4 float32 on @not_a_comm : memref<4xf32>, memref<4xf32>
  return
}

// -----

func.func @strided_buffer(%a: memref<4xf32, strided<[2]>>, %peer: index) {
  // expected-error @below {{contiguous memref of static shape}}
  nccl.send %a count 4 float32 peer %peer : memref<4xf32, strided<[2]>>
  return
}

// -----

func.func @dynamic_buffer(%a: memref<?xf32>, %peer: index) {
  // expected-error @below {{contiguous memref of static shape}}
  nccl.recv %a count 4 float32 peer %peer : memref<?xf32>
  return
}

// -----

func.func @negative_count(%a: memref<4xf32>, %peer: index) {
  // expected-error @below {{attribute 'count' failed to satisfy constraint}}
  nccl.send %a count -1 float32 peer %peer : memref<4xf32>
  return
}
