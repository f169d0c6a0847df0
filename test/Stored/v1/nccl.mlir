
nccl.comm @rows dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>
nccl.comm @world dense<> : tensor<0x0xi64>

func.func @collectives(%a: memref<6xf32>, %b: memref<6xf32>, %half: memref<3xf32>) {
  nccl.all_reduce sum %a, %b count 6 float32 on @rows : memref<6xf32>, memref<6xf32>
  nccl.reduce_scatter max %a, %half count 3 float32 on @rows : memref<6xf32>, memref<3xf32>
  nccl.all_gather %half, %b count 12 uint8 on @rows : memref<3xf32>, memref<6xf32>
  nccl.all_to_all %a, %b count 3 int32 on @rows : memref<6xf32>, memref<6xf32>
  nccl.broadcast %a, %b count 6 float32 on @world : memref<6xf32>, memref<6xf32>
  return
}

func.func @point_to_point(%a: memref<6xbf16>, %b: memref<6xbf16>) {
  %rank = nccl.rank
  nccl.group {
    nccl.send %a count 6 bfloat16 peer %rank : memref<6xbf16>
    nccl.recv %b count 6 bfloat16 peer %rank : memref<6xbf16>
  }
  return
}

func.func @events(%a: memref<6xf32>, %b: memref<2xi8>) {
  %done = nccl.record
  nccl.wait %done for %a, %b : memref<6xf32>, memref<2xi8>
  nccl.wait %done
  return
}
