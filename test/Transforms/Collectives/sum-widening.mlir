// The parts of a float sum may be widened before they are reduced, which only removes roundings.
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | FileCheck %s --implicit-check-not=dtensor.all_reduce
// RUN: dtensor-run %s --check --all
// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization=reorder-float-sums=false | diff %t -

#mesh = #dtensor.mesh<x = 2, y = 2>

// CHECK-LABEL: @merges
// CHECK: arith.extf %arg1
// CHECK: arith.addf
// CHECK: dtensor.all_reduce sum {{.*}} : tensor<6x8xf32>
func.func @merges(%a: tensor<6x8xf32>, %b: tensor<48xbf16>) -> tensor<6x8xf32> {
  %0 = dtensor.all_reduce sum %a on #mesh [y] : tensor<6x8xf32>
  %1 = dtensor.all_reduce sum %b on #mesh [y] : tensor<48xbf16>
  %2 = arith.extf %1 : tensor<48xbf16> to tensor<48xf32>
  %3 = tensor.expand_shape %2 [[0, 1]] output_shape [6, 8] : tensor<48xf32> into tensor<6x8xf32>
  %4 = arith.addf %3, %0 : tensor<6x8xf32>
  return %4 : tensor<6x8xf32>
}

// CHECK-LABEL: @leaves_a_loop
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum {{.*}} : tensor<32xf32>
func.func @leaves_a_loop(%g: tensor<8x32xbf16>) -> tensor<32xf32> {
  %zero = arith.constant dense<0.0> : tensor<32xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %sum = scf.for %i = %c0 to %c8 step %c1 iter_args(%acc = %zero) -> tensor<32xf32> {
    %row = tensor.extract_slice %g[%i, 0] [1, 32] [1, 1] : tensor<8x32xbf16> to tensor<32xbf16>
    %0 = dtensor.all_reduce sum %row on #mesh [y] : tensor<32xbf16>
    %1 = arith.extf %0 : tensor<32xbf16> to tensor<32xf32>
    %2 = arith.addf %1, %acc : tensor<32xf32>
    scf.yield %2 : tensor<32xf32>
  }
  return %sum : tensor<32xf32>
}

// Alone, the wider type would only send more.
// CHECK-LABEL: @stays_narrow
// CHECK-NEXT: dtensor.all_reduce sum %arg0 {{.*}} : tensor<32xbf16>
func.func @stays_narrow(%a: tensor<32xbf16>) -> tensor<32xf32> {
  %0 = dtensor.all_reduce sum %a on #mesh [y] : tensor<32xbf16>
  %1 = arith.extf %0 : tensor<32xbf16> to tensor<32xf32>
  return %1 : tensor<32xf32>
}
