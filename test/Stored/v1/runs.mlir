#mesh = #dtensor.mesh<x = 32>
func.func @shift(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[0, 1] step [1, 1] count 31, [31, 0]] : tensor<8xf32>
  return %0 : tensor<8xf32>
}
