#mesh = #dtensor.mesh<x = 2, y = 4>
module {
  func.func @mlp(%arg0: tensor<4x16xf32> {dtensor.global_shape = array<i64: 8, 16>, dtensor.layout = #dtensor.layout<#mesh, [x, _]>}, %arg1: tensor<16x8xf32> {dtensor.global_shape = array<i64: 16, 32>, dtensor.layout = #dtensor.layout<#mesh, [_, y]>}, %arg2: tensor<8x16xf32> {dtensor.global_shape = array<i64: 32, 16>, dtensor.layout = #dtensor.layout<#mesh, [y, _]>}) -> (tensor<4x4xf32> {dtensor.global_shape = array<i64: 8, 16>, dtensor.layout = #dtensor.layout<#mesh, [x, y]>}) attributes {dtensor.mesh = #mesh, dtensor.per_device} {
    %cst = arith.constant dense<0.000000e+00> : tensor<4x16xf32>
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<4x8xf32>
    %0 = linalg.matmul ins(%arg0, %arg1 : tensor<4x16xf32>, tensor<16x8xf32>) outs(%cst_0 : tensor<4x8xf32>) -> tensor<4x8xf32>
    %1 = arith.maximumf %0, %cst_0 : tensor<4x8xf32>
    %2 = linalg.matmul ins(%1, %arg2 : tensor<4x8xf32>, tensor<8x16xf32>) outs(%cst : tensor<4x16xf32>) -> tensor<4x16xf32>
    %3 = dtensor.reduce_scatter sum %2 on #mesh [_, y] : tensor<4x16xf32> -> tensor<4x4xf32>
    return %3 : tensor<4x4xf32>
  }
}

