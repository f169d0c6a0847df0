
#mesh = #dtensor.mesh<x = 2, y = 4>

func.func @mlp(
    %in: tensor<8x16xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>},
    %w1: tensor<16x32xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, y]>},
    %w2: tensor<32x16xf32> {dtensor.layout = #dtensor.layout<#mesh, [y, _]>})
    -> (tensor<8x16xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, y]>}) {
  %hidden_zeros = arith.constant dense<0.0> : tensor<8x32xf32>
  %hidden = linalg.matmul ins(%in, %w1 : tensor<8x16xf32>, tensor<16x32xf32>)
                          outs(%hidden_zeros : tensor<8x32xf32>) -> tensor<8x32xf32>
  %active = arith.maximumf %hidden, %hidden_zeros : tensor<8x32xf32>

  %out_zeros = arith.constant dense<0.0> : tensor<8x16xf32>
  %out = linalg.matmul ins(%active, %w2 : tensor<8x32xf32>, tensor<32x16xf32>)
                       outs(%out_zeros : tensor<8x16xf32>) -> tensor<8x16xf32>
  return %out : tensor<8x16xf32>
}
