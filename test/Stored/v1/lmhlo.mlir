
#pairs = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>

func.func @reductions(%a: memref<4xf32>, %b: memref<4xf32>, %half: memref<2xf32>) {
  "lmhlo.all_reduce"(%a, %b) <{replica_groups = dense<[[0, 1], [2, -1]]> : tensor<2x2xi64>}> ({
  ^bb0(%l: f32, %r: f32):
    %sum = arith.addf %l, %r : f32
    lmhlo.return %sum : f32
  }) : (memref<4xf32>, memref<4xf32>) -> ()
  "lmhlo.reduce_scatter"(%a, %half) <{replica_groups = #pairs, scatter_dimension = 0}> ({
  ^bb0(%l: f32, %r: f32):
    %max = arith.maximumf %l, %r : f32
    lmhlo.return %max : f32
  }) : (memref<4xf32>, memref<2xf32>) -> ()
  return
}

func.func @moves(%a: memref<2x2xi8>, %b: memref<2x2xi8>, %wide: memref<2x4xi8>) {
  "lmhlo.all_gather"(%a, %wide) <{all_gather_dimension = 1, replica_groups = dense<> : tensor<0x0xi64>}>
      : (memref<2x2xi8>, memref<2x4xi8>) -> ()
  "lmhlo.all_to_all"(%a, %b) <{replica_groups = #pairs, split_dimension = 1}>
      : (memref<2x2xi8>, memref<2x2xi8>) -> ()
  "lmhlo.collective_broadcast"(%a, %wide, %b, %wide) <{replica_groups = #pairs}>
      : (memref<2x2xi8>, memref<2x4xi8>, memref<2x2xi8>, memref<2x4xi8>) -> ()
  return
}

func.func @point_to_point(%a: memref<4xf32>, %b: memref<4xf32>) {
  "lmhlo.collective_permute"(%a, %b) <{source_target_pairs = #pairs}> : (memref<4xf32>, memref<4xf32>) -> ()
  "lmhlo.send"(%a) <{source_target_pairs = #pairs}> : (memref<4xf32>) -> ()
  "lmhlo.recv"(%b) <{source_target_pairs = #pairs}> : (memref<4xf32>) -> ()
  %id = lmhlo.replica_id
  return
}

func.func @ends() {
  "lmhlo.terminator"() : () -> ()
}
