// RUN: dtensor-opt %s --dtensor-lower-to-generics | FileCheck %s
// RUN: dtensor-run --all --print %s | FileCheck %s --check-prefix=VALUE

// CHECK-LABEL: @bf16_contraction
// CHECK: arith.mulf {{.*}} : f32
// CHECK-NEXT: arith.addf {{.*}} : f32
// CHECK: arith.truncf
// VALUE-LABEL: bf16_contraction:
// VALUE-NEXT{LITERAL}: = [[1024, 1024], [1024, 1024]]
func.func @bf16_contraction() -> tensor<2x2xbf16> {
  %a = arith.constant dense<1.0> : tensor<2x1024xbf16>
  %b = arith.constant dense<1.0> : tensor<1024x2xbf16>
  %zeros = arith.constant dense<0.0> : tensor<2x2xbf16>
  %0 = linalg.matmul ins(%a, %b : tensor<2x1024xbf16>, tensor<1024x2xbf16>) outs(%zeros : tensor<2x2xbf16>) -> tensor<2x2xbf16>
  return %0 : tensor<2x2xbf16>
}

// CHECK-LABEL: @f16_sum
// CHECK: arith.addf {{.*}} : f32
// VALUE-LABEL: f16_sum:
// VALUE-NEXT: = 4096
func.func @f16_sum() -> tensor<f16> {
  %ones = arith.constant dense<1.0> : tensor<4096xf16>
  %zero = arith.constant dense<0.0> : tensor<f16>
  %0 = linalg.reduce { arith.addf } ins(%ones : tensor<4096xf16>) outs(%zero : tensor<f16>) dimensions = [0]
  return %0 : tensor<f16>
}

// CHECK-LABEL: @gather_clamps_its_starts
// CHECK: linalg.generic
// CHECK: tensor.extract
// VALUE-LABEL: gather_clamps_its_starts:
// VALUE-NEXT{LITERAL}: = [[10, 11], [11, 12], [12, 13]]
func.func @gather_clamps_its_starts() -> tensor<3x2xi32> {
  %table = arith.constant dense<[10, 11, 12, 13]> : tensor<4xi32>
  %ids = arith.constant dense<[[-1], [1], [3]]> : tensor<3x1xi8>
  %0 = dtensor.gather %table[%ids] table_dims = [1] index_dims = [0] indexed_dims = [0]
      : (tensor<4xi32>, tensor<3x1xi8>) -> tensor<3x2xi32>
  return %0 : tensor<3x2xi32>
}

// CHECK-LABEL: @pad_and_concat
// CHECK-NOT: tensor.{{pad|concat}}
// VALUE-LABEL: pad_and_concat:
// VALUE-NEXT: = [7, 1, 2, 7, 7, 1, 2]
func.func @pad_and_concat() -> tensor<7xi32> {
  %a = arith.constant dense<[1, 2]> : tensor<2xi32>
  %seven = arith.constant 7 : i32
  %0 = tensor.pad %a low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %seven : i32
  } : tensor<2xi32> to tensor<5xi32>
  %1 = tensor.concat dim(0) %0, %a : (tensor<5xi32>, tensor<2xi32>) -> tensor<7xi32>
  return %1 : tensor<7xi32>
}
