// RUN: dtensor-opt %s --dtensor-chunk=counts=4 | FileCheck %s
// RUN: dtensor-run --check --partition-options=chunks=4 %s
// RUN: dtensor-run --check --partition-options="chunks=4,3" %s

// Without reordering no float sum is taken in chunks, so the second product stays whole.
// RUN: dtensor-opt %s --dtensor-chunk="counts=4 reorder-float-sums=false" 2>&1 | FileCheck %s --check-prefix=ORDER
// ORDER: dtensor.chunked
// ORDER: linalg.matmul ins({{.*}} : tensor<4x64xf32>, tensor<64x30xf32>)

// RUN: dtensor-opt %s --dtensor-chunk=counts=7 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: warning: no dim of this program can be cut in 7 chunks
// RUN: not dtensor-opt %s --dtensor-chunk=counts=0 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: error: a count of chunks must be positive

#mesh = #dtensor.mesh<x = 2>
#rows = #dtensor.layout<#mesh, [x, _]>

// The rows are parallel in the first product, and summed over in the second.
// CHECK: scf.for {{.*}} -> (tensor<4x30xf32>)
// CHECK:   linalg.matmul {{.*}} -> tensor<16x30xf32>
// CHECK:   linalg.matmul {{.*}} -> tensor<4x30xf32>
// CHECK:   arith.addf
// CHECK: dtensor.chunked = {argument = 0 : i64, dim = 0 : i64}
func.func @main(%x: tensor<64x4xf32> {dtensor.layout = #rows}, %w: tensor<4x30xf32>) -> tensor<4x30xf32> {
  %wide = arith.constant dense<0.0> : tensor<64x30xf32>
  %h = linalg.matmul ins(%x, %w : tensor<64x4xf32>, tensor<4x30xf32>) outs(%wide : tensor<64x30xf32>) -> tensor<64x30xf32>
  %t = math.tanh %h : tensor<64x30xf32>
  %empty = tensor.empty() : tensor<4x64xf32>
  %xt = linalg.transpose ins(%x : tensor<64x4xf32>) outs(%empty : tensor<4x64xf32>) permutation = [1, 0]
  %zero = arith.constant dense<0.0> : tensor<4x30xf32>
  %dw = linalg.matmul ins(%xt, %t : tensor<4x64xf32>, tensor<64x30xf32>) outs(%zero : tensor<4x30xf32>) -> tensor<4x30xf32>
  return %dw : tensor<4x30xf32>
}
