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

// -----

// expected-error @below {{rank 1 is negative or repeated}}
nccl.comm @twice dense<[[0, 1], [1, -1]]> : tensor<2x2xi64>

// -----

// expected-error @below {{rank -2 is negative or repeated}}
nccl.comm @negative dense<[[0, -2]]> : tensor<1x2xi64>

// -----

func.func @short_buffer(%a: memref<4xf32>, %peer: index) {
  // expected-error @below {{needs 24 bytes, which 'memref<4xf32>' does not have}}
  nccl.recv %a count 3 float64 peer %peer : memref<4xf32>
  return
}

// -----

nccl.comm @pair dense<[[0, 1]]> : tensor<1x2xi64>
func.func @no_room_for_each_member(%a: memref<4xf32>, %b: memref<7xf32>) {
  // expected-error @below {{needs 32 bytes, which 'memref<7xf32>' does not have}}
  nccl.all_gather %a, %b count 4 float32 on @pair : memref<4xf32>, memref<7xf32>
  return
}

// -----

nccl.comm @pair dense<[[0, 1]]> : tensor<1x2xi64>
func.func @no_block_for_each_member(%a: memref<7xf32>, %b: memref<4xf32>) {
  // expected-error @below {{needs 32 bytes, which 'memref<7xf32>' does not have}}
  nccl.reduce_scatter sum %a, %b count 4 float32 on @pair : memref<7xf32>, memref<4xf32>
  return
}
