// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

func.func @no_operands() {
  // expected-error @below {{needs inputs, and an output for each}}
  "lmhlo.collective_broadcast"() <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : () -> ()
  return
}

// -----

func.func @flat_groups(%in: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{replica_groups must have rank 2}}
  "lmhlo.collective_broadcast"(%in, %out) <{replica_groups = dense<[0, 1]> : tensor<2xi64>}> : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @repeated_replica(%in: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{replica 1 is repeated}}
  "lmhlo.collective_broadcast"(%in, %out) <{replica_groups = dense<1> : tensor<1x2xi64>}> : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @padding_outside_all_reduce(%in: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{has a replica outside 0 to}}
  "lmhlo.collective_broadcast"(%in, %out) <{replica_groups = dense<[[0, -1]]> : tensor<1x2xi64>}> : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @broadcast_shape(%in: memref<4xf32>, %out: memref<2xf32>) {
  // expected-error @below {{'memref<4xf32>' does not correspond to 'memref<2xf32>'}}
  "lmhlo.collective_broadcast"(%in, %out) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (memref<4xf32>, memref<2xf32>) -> ()
  return
}

// -----

func.func @all_reduce_shape(%in: memref<4xf32>, %out: memref<2xf32>) {
  // expected-error @below {{'memref<4xf32>' does not correspond to 'memref<2xf32>'}}
  "lmhlo.all_reduce"(%in, %out) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: f32, %b: f32):
    lmhlo.return %a : f32
  }) : (memref<4xf32>, memref<2xf32>) -> ()
  return
}

// -----

func.func @all_reduce_region(%in: memref<4xi32>, %out: memref<4xi32>) {
  // expected-error @below {{region must take two 'i32' and return one}}
  "lmhlo.all_reduce"(%in, %out) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: f32, %b: f32):
    lmhlo.return %a : f32
  }) : (memref<4xi32>, memref<4xi32>) -> ()
  return
}

// -----

func.func @all_reduce_mixed_types(%f: memref<f32>, %i: memref<i32>) {
  // expected-error @below {{needs one element type in all buffers}}
  "lmhlo.all_reduce"(%f, %i, %f, %i) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: f32, %b: f32):
    lmhlo.return %a : f32
  }) : (memref<f32>, memref<i32>, memref<f32>, memref<i32>) -> ()
  return
}

// -----

func.func @reduce_scatter_shape(%in: memref<4xf32>, %out: memref<1xf32>) {
  // expected-error @below {{'memref<4xf32>' does not correspond to 'memref<1xf32>'}}
  "lmhlo.reduce_scatter"(%in, %out) <{scatter_dimension = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: f32, %b: f32):
    lmhlo.return %a : f32
  }) : (memref<4xf32>, memref<1xf32>) -> ()
  return
}

// -----

func.func @all_gather_shape(%in: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{'memref<4xf32>' does not correspond to 'memref<4xf32>'}}
  "lmhlo.all_gather"(%in, %out) <{all_gather_dimension = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @all_gather_dim(%in: memref<4xf32>, %out: memref<8xf32>) {
  // expected-error @below {{dim 1 is not in both 'memref<8xf32>' and 'memref<4xf32>'}}
  "lmhlo.all_gather"(%in, %out) <{all_gather_dimension = 1, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (memref<4xf32>, memref<8xf32>) -> ()
  return
}

// -----

func.func @all_to_all_uneven(%in: memref<3xf32>, %out: memref<3xf32>) {
  // expected-error @below {{cannot split dim 0 of 'memref<3xf32>' among 2 replicas}}
  "lmhlo.all_to_all"(%in, %out) <{split_dimension = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (memref<3xf32>, memref<3xf32>) -> ()
  return
}

// -----

func.func @not_pairs(%a: memref<4xf32>) {
  // expected-error @below {{source_target_pairs must have two columns}}
  "lmhlo.collective_permute"(%a, %a) <{source_target_pairs = dense<[[0, 1, 2]]> : tensor<1x3xi64>}>
      : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @repeated_source(%a: memref<4xf32>) {
  // expected-error @below {{source 0 is repeated}}
  "lmhlo.collective_permute"(%a, %a) <{source_target_pairs = dense<[[0, 1], [0, 2]]> : tensor<2x2xi64>}>
      : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @repeated_target(%a: memref<4xf32>) {
  // expected-error @below {{target 2 is repeated}}
  "lmhlo.send"(%a) <{source_target_pairs = dense<[[0, 2], [1, 2]]> : tensor<2x2xi64>}>
      : (memref<4xf32>) -> ()
  return
}

// -----

func.func @negative_source(%a: memref<4xf32>) {
  // expected-error @below {{has a source outside 0 to}}
  "lmhlo.recv"(%a) <{source_target_pairs = dense<[[-1, 0]]> : tensor<1x2xi64>}>
      : (memref<4xf32>) -> ()
  return
}

// -----

func.func @all_to_all_too_few_buffers(%x: memref<3xf32>) {
  // expected-error @below {{has no split_dimension, and so needs 2 inputs of one type}}
  "lmhlo.all_to_all"(%x, %x) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (memref<3xf32>, memref<3xf32>) -> ()
  return
}

// -----

func.func @global_ids_without_a_channel(%x: memref<4xf32>) {
  // expected-error @below {{use_global_device_ids needs a channel_id and groups}}
  "lmhlo.collective_broadcast"(%x, %x) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>, use_global_device_ids = true}
      : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @global_ids_without_groups(%x: memref<4xf32>) {
  // expected-error @below {{use_global_device_ids needs a channel_id and groups}}
  "lmhlo.collective_broadcast"(%x, %x) {replica_groups = dense<> : tensor<0x0xi64>, use_global_device_ids = true,
      channel_id = {handle = 1, type = 0}} : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @region_on_vectors(%x: memref<4xf32>) {
  // expected-error @below {{region must take two 'f32' and return one}}
  "lmhlo.all_reduce"(%x, %x) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<4xf32>, %b: tensor<4xf32>):
    "mhlo.return"(%a) : (tensor<4xf32>) -> ()
  }) : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @terminator_with_results() -> i32 {
  // expected-error @below {{cannot end a function that has results}}
  "lmhlo.terminator"() : () -> ()
}
