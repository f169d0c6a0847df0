// RUN: dtensor-opt %s --convert-lmhlo-to-nccl -split-input-file -verify-diagnostics

func.func @unknown_size(%x: memref<4xf32>) {
  // expected-error @below {{needs the number of replicas, which its empty groups do not give; set the option num-replicas}}
  "lmhlo.all_to_all"(%x, %x) {replica_groups = dense<> : tensor<0x0xi64>, split_dimension = 0}
      : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

module attributes {mhlo.num_replicas = 3 : i32} {
  func.func @uneven_split(%x: memref<4xf32>) {
    // expected-error @below {{cannot split dim 0 of 'memref<4xf32>' among 3 replicas}}
    "lmhlo.all_to_all"(%x, %x) {replica_groups = dense<> : tensor<0x0xi64>, split_dimension = 0}
        : (memref<4xf32>, memref<4xf32>) -> ()
    return
  }
}

// -----

!t = tensor<f32>
func.func @unknown_op(%x: memref<4xf32>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: !t, %b: !t):
    // expected-error @below {{is not supported in a reducer}}
    %r = "mhlo.atan2"(%a, %b) : (!t, !t) -> !t
    "mhlo.return"(%r) : (!t) -> ()
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

!t = tensor<f32>
func.func @wrong_type(%x: memref<4xf32>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: !t, %b: !t):
    // expected-error @below {{is not supported in a reducer, or not with these types}}
    %r = "mhlo.xor"(%a, %b) : (!t, !t) -> !t
    "mhlo.return"(%r) : (!t) -> ()
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

!t = tensor<f32>
func.func @captured_value(%x: memref<4xf32>, %outside: !t) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: !t, %b: !t):
    // expected-error @below {{uses a value from outside its reducer}}
    %r = "mhlo.add"(%a, %outside) : (!t, !t) -> !t
    "mhlo.return"(%r) : (!t) -> ()
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

module attributes {mhlo.num_replicas = 4 : i32} {
  func.func @buffers_for_fewer_replicas(%in: memref<1xf32>, %out: memref<2xf32>) {
    // expected-error @below {{has buffers for 2 replicas, but there are 4}}
    "lmhlo.all_gather"(%in, %out) {replica_groups = dense<> : tensor<0x0xi64>, all_gather_dimension = 0}
        : (memref<1xf32>, memref<2xf32>) -> ()
    return
  }
}
