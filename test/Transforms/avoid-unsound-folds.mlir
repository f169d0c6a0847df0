// RUN: dtensor-opt %s --dtensor-avoid-unsound-folds --canonicalize | FileCheck %s
// RUN: dtensor-run --all --print %s | FileCheck %s --check-prefix=VALUE

// CHECK-LABEL: @angles_of_zeros
// CHECK: %[[X:.*]] = arith.select
// CHECK-NEXT: math.atan2 %{{.*}}, %[[X]]
// VALUE-LABEL: angles_of_zeros:
// VALUE-NEXT: = [0, -0, 3.14159274, -3.14159274]
func.func @angles_of_zeros() -> tensor<4xf32> {
  %y = arith.constant dense<[0.0, -0.0, 0.0, -0.0]> : tensor<4xf32>
  %x = arith.constant dense<[0.0, 0.0, -0.0, -0.0]> : tensor<4xf32>
  %0 = math.atan2 %y, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @principal_value
// CHECK: complex.exp
// CHECK: math.atan2
// VALUE-LABEL: principal_value:
// VALUE-NEXT: = 0.71681
func.func @principal_value() -> f32 {
  %z = complex.constant [1.0 : f32, 7.0 : f32] : complex<f32>
  %0 = complex.exp %z : complex<f32>
  %1 = complex.log %0 : complex<f32>
  %2 = complex.im %1 : complex<f32>
  return %2 : f32
}
