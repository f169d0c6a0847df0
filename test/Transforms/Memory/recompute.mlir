// RUN: dtensor-opt %s --dtensor-partition --dtensor-recompute=price=1e-6 -o %t
// RUN: FileCheck %s < %t
// RUN: dtensor-run --check --partition-options="memory-limit=0 keep-smallest=true chunks=1" %s

// At no price, a product is too dear to repeat.
// RUN: dtensor-opt %s --dtensor-partition --dtensor-recompute=price=0 | FileCheck %s --check-prefix=KEPT
// KEPT-NOT: dtensor.recomputed

// RUN: not dtensor-opt %s --dtensor-recompute=price=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: price must be a number that is not negative

#mesh = #dtensor.mesh<x = 2>
!narrow = tensor<8x2xf32>
!wide = tensor<8x32xf32>
!stack = tensor<4x8x32xf32>

// The first loop stacks its narrow input in place of the wide product, which the
// second loop then makes again.
// CHECK: scf.for {{.*}} -> (tensor<4x2xf32>, tensor<4x4x2xf32>)
// CHECK: scf.for
// CHECK:   linalg.matmul {{.*}}dtensor.recomputed
func.func @main(%x: !narrow {dtensor.layout = #dtensor.layout<#mesh, [x, _]>}, %w: tensor<2x32xf32>) -> !wide {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant dense<0.0> : !wide
  %empty = tensor.empty() : !stack
  %last, %stack = scf.for %i = %c0 to %c4 step %c1 iter_args(%y = %x, %all = %empty) -> (!narrow, !stack) {
    %h = linalg.matmul ins(%y, %w : !narrow, tensor<2x32xf32>) outs(%zero : !wide) -> !wide
    %piece = tensor.expand_shape %h [[0, 1], [2]] output_shape [1, 8, 32] : !wide into tensor<1x8x32xf32>
    %more = tensor.insert_slice %piece into %all[%i, 0, 0] [1, 8, 32] [1, 1, 1] : tensor<1x8x32xf32> into !stack
    %next = math.sin %y : !narrow
    scf.yield %next, %more : !narrow, !stack
  }
  %sum = scf.for %j = %c0 to %c4 step %c1 iter_args(%total = %zero) -> !wide {
    %piece = tensor.extract_slice %stack[%j, 0, 0] [1, 8, 32] [1, 1, 1] : !stack to tensor<1x8x32xf32>
    %h = tensor.collapse_shape %piece [[0, 1], [2]] : tensor<1x8x32xf32> into !wide
    %scaled = math.tanh %total : !wide
    %next = arith.addf %scaled, %h : !wide
    scf.yield %next : !wide
  }
  return %sum : !wide
}
