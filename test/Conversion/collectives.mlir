// RUN: dtensor-run --all --print %s | FileCheck %s

// A result with no layout is printed with a leading dim for the mesh position.

#mesh = #dtensor.mesh<x = 2, y = 2>

// Position p holds [10p + 1, 10p + 2, 10p + 3].
func.func private @values() -> tensor<3xi32> {
  %all = arith.constant dense<[1, 2, 3, 11, 12, 13, 21, 22, 23, 31, 32, 33]> : tensor<12xi32>
  %own = dtensor.all_scatter %all on #mesh [(x, y)] : tensor<12xi32> -> tensor<3xi32>
  return %own : tensor<3xi32>
}

// CHECK-LABEL: coordinate:
func.func @coordinate() -> (index, index, index) {
  // CHECK-NEXT: result 0: int64[4] = [0, 0, 1, 1]
  %0 = dtensor.coordinate on #mesh [x]
  // CHECK-NEXT: result 1: int64[4] = [0, 1, 0, 1]
  %1 = dtensor.coordinate on #mesh [y]
  // CHECK-NEXT: result 2: int64[4] = [0, 2, 1, 3]
  %2 = dtensor.coordinate on #mesh [y, x]
  return %0, %1, %2 : index, index, index
}

// CHECK-LABEL: all_reduce:
func.func @all_reduce() -> (tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) {
  %a = call @values() : () -> tensor<3xi32>
  // CHECK-NEXT{LITERAL}: = [[22, 24, 26], [42, 44, 46], [22, 24, 26], [42, 44, 46]]
  %0 = dtensor.all_reduce sum %a on #mesh [x] : tensor<3xi32>
  // CHECK-NEXT{LITERAL}: = [[31, 64, 99], [231, 264, 299], [231, 264, 299], [31, 64, 99]]
  %1 = dtensor.all_reduce prod %a on #mesh groups = [[3, 0], [1, 2]] : tensor<3xi32>
  // CHECK-NEXT{LITERAL}: = [[16, 17, 18], [16, 17, 18], [16, 17, 18], [16, 17, 18]]
  %2 = dtensor.all_reduce mean %a on #mesh [x, y] : tensor<3xi32>
  return %0, %1, %2 : tensor<3xi32>, tensor<3xi32>, tensor<3xi32>
}

// CHECK-LABEL: all_gather:
func.func @all_gather() -> (tensor<5xi32>, tensor<10xi32>) {
  %a = call @values() : () -> tensor<3xi32>
  // CHECK-NEXT{LITERAL}: = [[1, 2, 3, 11, 12], [1, 2, 3, 11, 12], [21, 22, 23, 31, 32], [21, 22, 23, 31, 32]]
  %0 = dtensor.all_gather %a on #mesh [y] : tensor<3xi32> -> tensor<5xi32>
  // CHECK-NEXT{LITERAL}: = [[1, 2, 3, 21, 22, 23, 11, 12, 13, 31],
  %1 = dtensor.all_gather %a on #mesh [(y, x)] : tensor<3xi32> -> tensor<10xi32>
  return %0, %1 : tensor<5xi32>, tensor<10xi32>
}

// CHECK-LABEL: uneven_reduce_scatter:
// CHECK-NEXT: = {{\[}}[12, 14], [16, {{.*}}], [52, 54], [56, {{.*}}]]
func.func @uneven_reduce_scatter() -> tensor<2xi32> {
  %a = call @values() : () -> tensor<3xi32>
  %0 = dtensor.reduce_scatter sum %a on #mesh [y] : tensor<3xi32> -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: collective_permute:
func.func @collective_permute() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = call @values() : () -> tensor<3xi32>
  // CHECK-NEXT{LITERAL}: = [[0, 0, 0], [0, 0, 0], [1, 2, 3], [11, 12, 13]]
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[0, 1]] : tensor<3xi32>
  // CHECK-NEXT{LITERAL}: = [[31, 32, 33], [1, 2, 3], [21, 22, 23], [11, 12, 13]]
  %1 = dtensor.collective_permute %a on #mesh pairs = [[0, 1], [1, 3], [3, 0], [2, 2]] : tensor<3xi32>
  return %0, %1 : tensor<3xi32>, tensor<3xi32>
}

// CHECK-LABEL: broadcast:
// CHECK-NEXT{LITERAL}: = [[21, 22, 23], [31, 32, 33], [21, 22, 23], [31, 32, 33]]
func.func @broadcast() -> tensor<3xi32> {
  %a = call @values() : () -> tensor<3xi32>
  %0 = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<3xi32>
  return %0 : tensor<3xi32>
}

// Blocks go by position, whatever the ids of the devices.
#backwards = #dtensor.mesh<x = 2, devices = [9, 8]>

// CHECK-LABEL: inner_dims:
func.func @inner_dims() -> (tensor<2x1xi32>, tensor<2x4xi32>, tensor<4x1xi32>) {
  %all = arith.constant dense<[[1, 2], [3, 4], [10, 20], [30, 40]]> : tensor<4x2xi32>
  %a = dtensor.all_scatter %all on #backwards [x, _] : tensor<4x2xi32> -> tensor<2x2xi32>
  // CHECK-NEXT{LITERAL}: = [[[11], [33]], [[22], [44]]]
  %0 = dtensor.reduce_scatter sum %a on #backwards [_, x] : tensor<2x2xi32> -> tensor<2x1xi32>
  // CHECK-NEXT{LITERAL}: = [[[1, 2, 10, 20], [3, 4, 30, 40]], [[1, 2, 10, 20], [3, 4, 30, 40]]]
  %1 = dtensor.all_gather %a on #backwards [_, x] : tensor<2x2xi32> -> tensor<2x4xi32>
  // CHECK-NEXT{LITERAL}: = [[[1], [3], [10], [30]], [[2], [4], [20], [40]]]
  %2 = dtensor.all_to_all %a on #backwards [x] split 1 concat 0 : tensor<2x2xi32> -> tensor<4x1xi32>
  return %0, %1, %2 : tensor<2x1xi32>, tensor<2x4xi32>, tensor<4x1xi32>
}

// CHECK-LABEL: several_operands:
func.func @several_operands() -> (tensor<1xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xf64>) {
  %short = arith.constant dense<[1, 2]> : tensor<2xi8>
  %long = arith.constant dense<[3, 4, 5, 6]> : tensor<4xi8>
  // CHECK-NEXT{LITERAL}: = [[2], [4]]
  // CHECK-NEXT{LITERAL}: = [[6, 8], [10, 12]]
  %0:2 = dtensor.reduce_scatter sum %short, %long on #backwards [x], [x]
      : tensor<2xi8>, tensor<4xi8> -> tensor<1xi8>, tensor<2xi8>
  %reals = arith.sitofp %0#0 : tensor<1xi8> to tensor<1xf64>
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  %1:2 = dtensor.all_gather %0#0, %reals on #backwards [x], [x]
      : tensor<1xi8>, tensor<1xf64> -> tensor<2xi8>, tensor<2xf64>
  return %0#0, %0#1, %1#0, %1#1 : tensor<1xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xf64>
}
