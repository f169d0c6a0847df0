// Rows and columns are both split, so each device sums a part of some rows.
#mesh = #dtensor.mesh<x = 2, y = 4>

func.func @main(%a: tensor<6x16xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, y]>})
    -> (tensor<6xf32> {dtensor.layout = #dtensor.layout<#mesh, [x]>}) {
  %squares = example.sum_squares %a : tensor<6x16xf32> -> tensor<6xf32>
  %norms = math.sqrt %squares : tensor<6xf32>
  return %norms : tensor<6xf32>
}
