// A Megatron MLP: the batch is split over `x` and the hidden layer over `y`.
// The second product leaves partial sums along `y`. The result is wanted split
// over `y`, so one reduce-scatter is all the communication that it takes.
//
//   build/bin/dtensor-opt --dtensor-partition examples/megatron_mlp.mlir
//   build/bin/dtensor-run --check examples/megatron_mlp.mlir

#mesh = #dtensor.mesh<x = 2, y = 4>

func.func @mlp(
    %in: tensor<64x256xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>},
    %w1: tensor<256x1024xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, y]>},
    %w2: tensor<1024x256xf32> {dtensor.layout = #dtensor.layout<#mesh, [y, _]>})
    -> (tensor<64x256xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, y]>}) {
  %hidden_zeros = arith.constant dense<0.0> : tensor<64x1024xf32>
  %hidden = linalg.matmul ins(%in, %w1 : tensor<64x256xf32>, tensor<256x1024xf32>)
                          outs(%hidden_zeros : tensor<64x1024xf32>) -> tensor<64x1024xf32>
  %active = arith.maximumf %hidden, %hidden_zeros : tensor<64x1024xf32>

  %out_zeros = arith.constant dense<0.0> : tensor<64x256xf32>
  %out = linalg.matmul ins(%active, %w2 : tensor<64x1024xf32>, tensor<1024x256xf32>)
                       outs(%out_zeros : tensor<64x256xf32>) -> tensor<64x256xf32>
  return %out : tensor<64x256xf32>
}
