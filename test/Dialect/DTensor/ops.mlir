// RUN: dtensor-opt %s | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --mlir-print-op-generic | dtensor-opt | FileCheck %s
// RUN: dtensor-opt %s --emit-bytecode | dtensor-opt | FileCheck %s

// CHECK: #mesh = #dtensor.mesh<x = 2, y = 4>
#mesh = #dtensor.mesh<x = 2, y = 4>

// CHECK-LABEL: @constraints
func.func @constraints(%a: tensor<8x?xf32>) {
  // CHECK-NEXT: dtensor.layout %arg0 <#mesh, [(x, ?), _], partial = sum[y]> : tensor<8x?xf32>
  %0 = dtensor.layout %a <#mesh, [(x, ?), _], partial = sum[y]> : tensor<8x?xf32>
  // CHECK-NEXT: dtensor.relayout %arg0 to <#mesh, [y, match]> : tensor<8x?xf32>
  %1 = dtensor.relayout %a to <#mesh, [y, match]> : tensor<8x?xf32>
  return
}

#rows = #dtensor.layout<#mesh, [x, _]>

// CHECK-LABEL: @layout_by_alias
func.func @layout_by_alias(%a: tensor<8x8xf32>) {
  // CHECK-NEXT: dtensor.layout %arg0 <#mesh, [x, _]> : tensor<8x8xf32>
  %0 = dtensor.layout %a as #rows : tensor<8x8xf32>
  // CHECK-NEXT: dtensor.relayout %arg0 to <#mesh, [x, _]> : tensor<8x8xf32>
  %1 = dtensor.relayout %a to #rows : tensor<8x8xf32>
  return
}

// CHECK-LABEL: @coordinate
func.func @coordinate() {
  // CHECK-NEXT: dtensor.coordinate on #mesh [y:(2)2, x]
  %0 = dtensor.coordinate on #mesh [y:(2)2, x]
  return
}

// CHECK-LABEL: @all_reduce
func.func @all_reduce(%a: tensor<8xf32>, %b: tensor<i32>) {
  // CHECK-NEXT: dtensor.all_reduce sum %arg0 on #mesh [y] : tensor<8xf32>
  %0 = dtensor.all_reduce sum %a on #mesh [y] : tensor<8xf32>
  // CHECK-NEXT: dtensor.all_reduce umax %arg1 on #mesh groups = {{\[}}[0, 7, 2, 3], [4, 5, 6, 1]] : tensor<i32>
  %1 = dtensor.all_reduce umax %b on #mesh groups = [[0, 7, 2, 3], [4, 5, 6, 1]] : tensor<i32>
  // CHECK-NEXT: dtensor.all_reduce mean %arg0, %arg1 on #mesh [x, y] : tensor<8xf32>, tensor<i32>
  %2:2 = dtensor.all_reduce mean %a, %b on #mesh [x, y] : tensor<8xf32>, tensor<i32>
  return
}

// CHECK-LABEL: @blocks
func.func @blocks(%a: tensor<7x8xf32>) {
  // CHECK-NEXT: dtensor.all_scatter %arg0 on #mesh [y, _] : tensor<7x8xf32> -> tensor<2x8xf32>
  %0 = dtensor.all_scatter %a on #mesh [y, _] : tensor<7x8xf32> -> tensor<2x8xf32>
  // CHECK-NEXT: dtensor.all_gather %arg0 on #mesh [x, y] : tensor<7x8xf32> -> tensor<13x32xf32>
  %1 = dtensor.all_gather %a on #mesh [x, y] : tensor<7x8xf32> -> tensor<13x32xf32>
  // CHECK-NEXT: dtensor.reduce_scatter max %arg0 on #mesh [_, (y, x)] : tensor<7x8xf32> -> tensor<7x1xf32>
  %2 = dtensor.reduce_scatter max %a on #mesh [_, (y, x)] : tensor<7x8xf32> -> tensor<7x1xf32>
  // CHECK-NEXT: dtensor.all_to_all %arg0 on #mesh [y] split 1 concat 0 : tensor<7x8xf32> -> tensor<28x2xf32>
  %3 = dtensor.all_to_all %a on #mesh [y] split 1 concat 0 : tensor<7x8xf32> -> tensor<28x2xf32>
  return
}

// CHECK-LABEL: @several_operands
func.func @several_operands(%a: tensor<4xf32>, %b: tensor<2x2xi8>) {
  // CHECK-NEXT: dtensor.all_gather %arg0, %arg1 on #mesh [x], [_, x]
  // CHECK-SAME: : tensor<4xf32>, tensor<2x2xi8> -> tensor<8xf32>, tensor<2x4xi8>
  %0:2 = dtensor.all_gather %a, %b on #mesh [x], [_, x]
      : tensor<4xf32>, tensor<2x2xi8> -> tensor<8xf32>, tensor<2x4xi8>
  // CHECK-NEXT: dtensor.reduce_scatter sum %arg0, %arg1 on #mesh [x], [_, x]
  // CHECK-SAME: : tensor<4xf32>, tensor<2x2xi8> -> tensor<2xf32>, tensor<2x1xi8>
  %1:2 = dtensor.reduce_scatter sum %a, %b on #mesh [x], [_, x]
      : tensor<4xf32>, tensor<2x2xi8> -> tensor<2xf32>, tensor<2x1xi8>
  return
}

// CHECK-LABEL: @copies
func.func @copies(%a: tensor<8xf32>) {
  // CHECK-NEXT: dtensor.collective_permute %arg0 on #mesh [y] pairs = {{\[}}[0, 1], [1, 2]] : tensor<8xf32>
  %0 = dtensor.collective_permute %a on #mesh [y] pairs = [[0, 1], [1, 2]] : tensor<8xf32>
  // CHECK-NEXT: dtensor.collective_permute %arg0 on #mesh pairs = {{\[}}[7, 0]] : tensor<8xf32>
  %1 = dtensor.collective_permute %a on #mesh pairs = [[7, 0]] : tensor<8xf32>
  // CHECK-NEXT: pairs = {{\[}}[0, 7] step [2, -1] count 4, [1, 0]] : tensor<8xf32>
  %run = dtensor.collective_permute %a on #mesh pairs = [[0, 7] step [2, -1] count 4, [1, 0]] : tensor<8xf32>
  // CHECK-NEXT: dtensor.broadcast %arg0 on #mesh [y] root = 3 : tensor<8xf32>
  %2 = dtensor.broadcast %a on #mesh [y] root = 3 : tensor<8xf32>
  return
}

// CHECK-LABEL: @gather_and_scatter
func.func @gather_and_scatter(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // CHECK-NEXT: dtensor.gather %arg0[%arg1] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
  // CHECK-SAME: : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  %rows = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  // CHECK-NEXT: dtensor.scatter %0 into %arg0[%arg1] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0] {
  // CHECK-NEXT: ^bb0(%{{.*}}: f32, %[[NEW:.*]]: f32):
  // CHECK-NEXT: dtensor.yield %[[NEW]] : f32
  // CHECK-NEXT: } : (tensor<9x8xf32>, tensor<4x1xi32>, tensor<4x8xf32>) -> tensor<9x8xf32>
  %1 = dtensor.scatter %rows into %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0] {
  ^bb0(%old: f32, %new: f32):
    dtensor.yield %new : f32
  } : (tensor<9x8xf32>, tensor<4x1xi32>, tensor<4x8xf32>) -> tensor<9x8xf32>
  return
}

// CHECK-LABEL: @sort
func.func @sort(%keys: tensor<2x8xi32>, %values: tensor<2x8xf32>) {
  // CHECK-NEXT: dtensor.sort %arg0, %arg1 along 1 {
  // CHECK: } : tensor<2x8xi32>, tensor<2x8xf32>
  %0:2 = dtensor.sort %keys, %values along 1 {
  ^bb0(%a: i32, %b: i32, %c: f32, %d: f32):
    %less = arith.cmpi slt, %a, %b : i32
    dtensor.yield %less : i1
  } : tensor<2x8xi32>, tensor<2x8xf32>
  return
}
