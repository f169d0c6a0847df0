// RUN: dtensor-opt %s --dtensor-to-lmhlo --dtensor-pack-contractions --dtensor-contractions-to-blas | FileCheck %s
// RUN: dtensor-run --all --print %s | FileCheck %s --check-prefix=VALUE

// Integers never go to BLAS, so each case compares its product of floats with
// the same product of integers, and returns the largest difference.

// CHECK-LABEL: @matmul
// CHECK: call @dtensorSgemm
// CHECK-NOT: call @dtensorSgemm
// VALUE-LABEL: {{^}}matmul:
// VALUE-NEXT: = 0{{$}}
func.func @matmul(%a: tensor<33x40xi32>, %b: tensor<40x35xi32>, %c: tensor<33x35xi32>) -> tensor<i32> {
  %fa = arith.sitofp %a : tensor<33x40xi32> to tensor<33x40xf32>
  %fb = arith.sitofp %b : tensor<40x35xi32> to tensor<40x35xf32>
  %fc = arith.sitofp %c : tensor<33x35xi32> to tensor<33x35xf32>
  %real = linalg.matmul ins(%fa, %fb : tensor<33x40xf32>, tensor<40x35xf32>) outs(%fc : tensor<33x35xf32>) -> tensor<33x35xf32>
  %want = linalg.matmul ins(%a, %b : tensor<33x40xi32>, tensor<40x35xi32>) outs(%c : tensor<33x35xi32>) -> tensor<33x35xi32>
  %got = arith.fptosi %real : tensor<33x35xf32> to tensor<33x35xi32>
  %errors = arith.subi %got, %want : tensor<33x35xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %worst = linalg.reduce { arith.maxui } ins(%errors : tensor<33x35xi32>) outs(%zero : tensor<i32>) dimensions = [0, 1]
  return %worst : tensor<i32>
}

#transposed_batch = [affine_map<(b, m, n, k) -> (b, k, m)>,
    affine_map<(b, m, n, k) -> (n, b, k)>,
    affine_map<(b, m, n, k) -> (b, n, m)>]

// BLAS reads these in place, and overwrites the zeros.
// CHECK-LABEL: @transposed_batch
// CHECK-NOT: linalg.fill ins(%{{.*}} : f64)
// CHECK: scf.for
// CHECK: call @dtensorDgemm
// VALUE-LABEL: transposed_batch:
// VALUE-NEXT: = 0{{$}}
func.func @transposed_batch(%a: tensor<3x40x33xi32>, %b: tensor<35x3x40xi32>) -> tensor<i32> {
  %fa = arith.sitofp %a : tensor<3x40x33xi32> to tensor<3x40x33xf64>
  %fb = arith.sitofp %b : tensor<35x3x40xi32> to tensor<35x3x40xf64>
  %fc = arith.constant dense<0.0> : tensor<3x35x33xf64>
  %c = arith.constant dense<0> : tensor<3x35x33xi32>
  %real = linalg.contract indexing_maps = #transposed_batch
      ins(%fa, %fb : tensor<3x40x33xf64>, tensor<35x3x40xf64>) outs(%fc : tensor<3x35x33xf64>) -> tensor<3x35x33xf64>
  %want = linalg.contract indexing_maps = #transposed_batch
      ins(%a, %b : tensor<3x40x33xi32>, tensor<35x3x40xi32>) outs(%c : tensor<3x35x33xi32>) -> tensor<3x35x33xi32>
  %got = arith.fptosi %real : tensor<3x35x33xf64> to tensor<3x35x33xi32>
  %errors = arith.subi %got, %want : tensor<3x35x33xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %worst = linalg.reduce { arith.maxui } ins(%errors : tensor<3x35x33xi32>) outs(%zero : tensor<i32>) dimensions = [0, 1, 2]
  return %worst : tensor<i32>
}

#innermost_batch = [affine_map<(b, m, n, k) -> (m, k, b)>,
    affine_map<(b, m, n, k) -> (k, n, b)>,
    affine_map<(b, m, n, k) -> (m, n, b)>]

// No matrix has a unit stride, so all are packed.
// CHECK-LABEL: @innermost_batch
// CHECK: memref.alloc() : memref<3x33x40xf32>
// CHECK: call @dtensorSgemm
// VALUE-LABEL: innermost_batch:
// VALUE-NEXT: = 0{{$}}
func.func @innermost_batch(%a: tensor<33x40x3xi32>, %b: tensor<40x35x3xi32>) -> tensor<i32> {
  %fa = arith.sitofp %a : tensor<33x40x3xi32> to tensor<33x40x3xf32>
  %fb = arith.sitofp %b : tensor<40x35x3xi32> to tensor<40x35x3xf32>
  %fc = arith.constant dense<0.0> : tensor<33x35x3xf32>
  %c = arith.constant dense<0> : tensor<33x35x3xi32>
  %real = linalg.contract indexing_maps = #innermost_batch
      ins(%fa, %fb : tensor<33x40x3xf32>, tensor<40x35x3xf32>) outs(%fc : tensor<33x35x3xf32>) -> tensor<33x35x3xf32>
  %want = linalg.contract indexing_maps = #innermost_batch
      ins(%a, %b : tensor<33x40x3xi32>, tensor<40x35x3xi32>) outs(%c : tensor<33x35x3xi32>) -> tensor<33x35x3xi32>
  %got = arith.fptosi %real : tensor<33x35x3xf32> to tensor<33x35x3xi32>
  %errors = arith.subi %got, %want : tensor<33x35x3xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %worst = linalg.reduce { arith.maxui } ins(%errors : tensor<33x35x3xi32>) outs(%zero : tensor<i32>) dimensions = [0, 1, 2]
  return %worst : tensor<i32>
}

#two_contracted_dims = [affine_map<(m, n, j, k) -> (j, m, k)>,
    affine_map<(m, n, j, k) -> (j, k, n)>,
    affine_map<(m, n, j, k) -> (m, n)>]

// Only the first call may overwrite the result.
// CHECK-LABEL: @two_contracted_dims
// CHECK: scf.for
// CHECK: call @dtensorSgemm
// VALUE-LABEL: two_contracted_dims:
// VALUE-NEXT: = 0{{$}}
func.func @two_contracted_dims(%a: tensor<3x33x40xi32>, %b: tensor<3x40x35xi32>) -> tensor<i32> {
  %fa = arith.sitofp %a : tensor<3x33x40xi32> to tensor<3x33x40xf32>
  %fb = arith.sitofp %b : tensor<3x40x35xi32> to tensor<3x40x35xf32>
  %fc = arith.constant dense<0.0> : tensor<33x35xf32>
  %c = arith.constant dense<0> : tensor<33x35xi32>
  %real = linalg.contract indexing_maps = #two_contracted_dims
      ins(%fa, %fb : tensor<3x33x40xf32>, tensor<3x40x35xf32>) outs(%fc : tensor<33x35xf32>) -> tensor<33x35xf32>
  %want = linalg.contract indexing_maps = #two_contracted_dims
      ins(%a, %b : tensor<3x33x40xi32>, tensor<3x40x35xi32>) outs(%c : tensor<33x35xi32>) -> tensor<33x35xi32>
  %got = arith.fptosi %real : tensor<33x35xf32> to tensor<33x35xi32>
  %errors = arith.subi %got, %want : tensor<33x35xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %worst = linalg.reduce { arith.maxui } ins(%errors : tensor<33x35xi32>) outs(%zero : tensor<i32>) dimensions = [0, 1]
  return %worst : tensor<i32>
}
