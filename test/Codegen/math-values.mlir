// RUN: dtensor-run --all --print %s | FileCheck %s

// CHECK-LABEL: special_values:
// CHECK-NEXT: = [0, 0, 1, 2.71828{{[0-9]*}}, inf, inf, {{-?}}nan]
// CHECK-NEXT: = [-1, -1, 0, 0.761594{{[0-9]*}}, 1, 1, {{-?}}nan]
func.func @special_values() -> (tensor<7xf32>, tensor<7xf32>) {
  %values = arith.constant dense<[0xFF800000, -200.0, 0.0, 1.0, 200.0, 0x7F800000, 0x7FC00000]> : tensor<7xf32>
  // The layout keeps the ops from being folded.
  %a = dtensor.layout %values <#dtensor.mesh<x = 2>, [x]> : tensor<7xf32>
  %0 = math.exp %a : tensor<7xf32>
  %1 = math.tanh %a : tensor<7xf32>
  return %0, %1 : tensor<7xf32>, tensor<7xf32>
}

// Some of the random divisors are zero.
// CHECK-LABEL: division_does_not_trap:
// CHECK-NEXT: int32[256]
func.func @division_does_not_trap(%a: tensor<256xi32>, %b: tensor<256xi32>) -> tensor<256xi32> {
  %least = arith.constant dense<-2147483648> : tensor<256xi32>
  %0 = arith.divsi %least, %a : tensor<256xi32>
  %1 = arith.remui %0, %b : tensor<256xi32>
  return %1 : tensor<256xi32>
}
