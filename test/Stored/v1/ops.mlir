
#mesh = #dtensor.mesh<x = 2, y = 4>

func.func @constraints(%a: tensor<8x?xf32>) {
  %0 = dtensor.layout %a <#mesh, [(x, ?), _], partial = sum[y]> : tensor<8x?xf32>
  %1 = dtensor.relayout %a to <#mesh, [y, match]> : tensor<8x?xf32>
  return
}

#rows = #dtensor.layout<#mesh, [x, _]>

func.func @layout_by_alias(%a: tensor<8x8xf32>) {
  %0 = dtensor.layout %a as #rows : tensor<8x8xf32>
  %1 = dtensor.relayout %a to #rows : tensor<8x8xf32>
  return
}

func.func @coordinate() {
  %0 = dtensor.coordinate on #mesh [y:(2)2, x]
  return
}

func.func @all_reduce(%a: tensor<8xf32>, %b: tensor<i32>) {
  %0 = dtensor.all_reduce sum %a on #mesh [y] : tensor<8xf32>
  %1 = dtensor.all_reduce umax %b on #mesh groups = [[0, 7, 2, 3], [4, 5, 6, 1]] : tensor<i32>
  %2:2 = dtensor.all_reduce mean %a, %b on #mesh [x, y] : tensor<8xf32>, tensor<i32>
  return
}

func.func @blocks(%a: tensor<7x8xf32>) {
  %0 = dtensor.all_scatter %a on #mesh [y, _] : tensor<7x8xf32> -> tensor<2x8xf32>
  %1 = dtensor.all_gather %a on #mesh [x, y] : tensor<7x8xf32> -> tensor<13x32xf32>
  %2 = dtensor.reduce_scatter max %a on #mesh [_, (y, x)] : tensor<7x8xf32> -> tensor<7x1xf32>
  %3 = dtensor.all_to_all %a on #mesh [y] split 1 concat 0 : tensor<7x8xf32> -> tensor<28x2xf32>
  return
}

func.func @several_operands(%a: tensor<4xf32>, %b: tensor<2x2xi8>) {
  %0:2 = dtensor.all_gather %a, %b on #mesh [x], [_, x]
      : tensor<4xf32>, tensor<2x2xi8> -> tensor<8xf32>, tensor<2x4xi8>
  %1:2 = dtensor.reduce_scatter sum %a, %b on #mesh [x], [_, x]
      : tensor<4xf32>, tensor<2x2xi8> -> tensor<2xf32>, tensor<2x1xi8>
  return
}

func.func @copies(%a: tensor<8xf32>) {
  %0 = dtensor.collective_permute %a on #mesh [y] pairs = [[0, 1], [1, 2]] : tensor<8xf32>
  %1 = dtensor.collective_permute %a on #mesh pairs = [[7, 0]] : tensor<8xf32>
  %2 = dtensor.broadcast %a on #mesh [y] root = 3 : tensor<8xf32>
  return
}

func.func @gather_and_scatter(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  %rows = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  %1 = dtensor.scatter %rows into %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0] {
  ^bb0(%old: f32, %new: f32):
    dtensor.yield %new : f32
  } : (tensor<9x8xf32>, tensor<4x1xi32>, tensor<4x8xf32>) -> tensor<9x8xf32>
  return
}

func.func @sort(%keys: tensor<2x8xi32>, %values: tensor<2x8xf32>) {
  %0:2 = dtensor.sort %keys, %values along 1 {
  ^bb0(%a: i32, %b: i32, %c: f32, %d: f32):
    %less = arith.cmpi slt, %a, %b : i32
    dtensor.yield %less : i1
  } : tensor<2x8xi32>, tensor<2x8xf32>
  return
}

func.func @barrier(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = dtensor.barrier %a : tensor<4xf32>
  return %0 : tensor<4xf32>
}
