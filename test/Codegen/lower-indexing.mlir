// RUN: dtensor-opt %s --dtensor-lower-indexing | FileCheck %s --implicit-check-not=dtensor.
// RUN: dtensor-run --all --print %s | FileCheck %s --check-prefix=VALUE

// The slices at -1 and 3 do not fit, and those at 0 and 1 overlap.
// CHECK-LABEL: @scatter
// CHECK: scf.for
// VALUE-LABEL: scatter:
// VALUE-NEXT: = [103, 109, 106, 100]
// VALUE-NEXT: = [100, 100, 100, 100]
func.func @scatter() -> (tensor<4xi32>, tensor<4xi32>) {
  %table = arith.constant dense<100> : tensor<4xi32>
  %ids = arith.constant dense<[[-1], [0], [1], [3]]> : tensor<4x1xi32>
  %new = arith.constant dense<[[1, 2], [3, 4], [5, 6], [7, 8]]> : tensor<4x2xi32>
  %0 = dtensor.scatter %new into %table[%ids] table_dims = [1] index_dims = [0] indexed_dims = [0] {
  ^bb0(%old: i32, %update: i32):
    %sum = arith.addi %old, %update : i32
    dtensor.yield %sum : i32
  } : (tensor<4xi32>, tensor<4x1xi32>, tensor<4x2xi32>) -> tensor<4xi32>
  return %0, %table : tensor<4xi32>, tensor<4xi32>
}

// CHECK-LABEL: @sort_is_stable
// CHECK: scf.for
// VALUE-LABEL: sort_is_stable:
// VALUE-NEXT: = [0, 1, 1, 1, 2, 3, 3]
// VALUE-NEXT: = [5, 1, 3, 6, 4, 0, 2]
func.func @sort_is_stable() -> (tensor<7xi32>, tensor<7xi8>) {
  %keys = arith.constant dense<[3, 1, 3, 1, 2, 0, 1]> : tensor<7xi32>
  %positions = arith.constant dense<[0, 1, 2, 3, 4, 5, 6]> : tensor<7xi8>
  %0:2 = dtensor.sort %keys, %positions along 0 {
  ^bb0(%a: i32, %b: i32, %c: i8, %d: i8):
    %less = arith.cmpi slt, %a, %b : i32
    dtensor.yield %less : i1
  } : tensor<7xi32>, tensor<7xi8>
  return %0#0, %0#1 : tensor<7xi32>, tensor<7xi8>
}

// CHECK-LABEL: @sort_columns
// VALUE-LABEL: sort_columns:
// VALUE-NEXT{LITERAL}: = [[3, 6], [2, 5], [1, 4]]
func.func @sort_columns() -> tensor<3x2xf32> {
  %keys = arith.constant dense<[[1.0, 5.0], [3.0, 4.0], [2.0, 6.0]]> : tensor<3x2xf32>
  %0 = dtensor.sort %keys along 0 {
  ^bb0(%a: f32, %b: f32):
    %greater = arith.cmpf ogt, %a, %b : f32
    dtensor.yield %greater : i1
  } : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}
