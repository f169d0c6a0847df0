// RUN: dtensor-opt %s --dtensor-lower-to-generics --dtensor-fuse \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic
// RUN: dtensor-run --print %s | FileCheck %s --check-prefix=VALUE

// CHECK-LABEL: @chain_into_a_reduction
// CHECK: linalg.generic
// CHECK: arith.mulf
// CHECK-NEXT: math.sqrt
// CHECK-NEXT: arith.addf
func.func @chain_into_a_reduction(%a: tensor<2x2xf32>, %start: tensor<2xf32>) -> tensor<2xf32> {
  %empty = tensor.empty() : tensor<2x2xf32>
  %0 = linalg.square ins(%a : tensor<2x2xf32>) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = linalg.sqrt ins(%0 : tensor<2x2xf32>) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = linalg.reduce { arith.addf } ins(%1 : tensor<2x2xf32>) outs(%start : tensor<2xf32>) dimensions = [1]
  return %2 : tensor<2xf32>
}

// CHECK-LABEL: @cheap_op_is_repeated
// CHECK: linalg.generic
// CHECK: arith.negf
// CHECK: linalg.generic
// CHECK: arith.negf
func.func @cheap_op_is_repeated(%a: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = arith.negf %a : tensor<2xf32>
  %empty = tensor.empty() : tensor<2xf32>
  %1 = linalg.add ins(%0, %0 : tensor<2xf32>, tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.square ins(%0 : tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  return %1, %2 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @costly_op_is_computed_once
// CHECK: linalg.generic
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
// CHECK-COUNT-2: linalg.generic
func.func @costly_op_is_computed_once(%a: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = math.exp %a : tensor<2xf32>
  %empty = tensor.empty() : tensor<2xf32>
  %1 = linalg.add ins(%0, %0 : tensor<2xf32>, tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  %2 = linalg.square ins(%0 : tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  return %1, %2 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @contraction_absorbs_only_transposes
// CHECK: %[[NEGATED:.*]] = linalg.generic
// CHECK: arith.negf
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[NEGATED]] :
func.func @contraction_absorbs_only_transposes(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %empty = tensor.empty() : tensor<2x2xf32>
  %0 = linalg.transpose ins(%a : tensor<2x2xf32>) outs(%empty : tensor<2x2xf32>) permutation = [1, 0]
  %1 = arith.negf %a : tensor<2x2xf32>
  %2 = linalg.matmul ins(%0, %1 : tensor<2x2xf32>, tensor<2x2xf32>) outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// CHECK-LABEL: @main
func.func @main() -> (tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>) {
  %a = arith.constant dense<[[1.0, -2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %start = arith.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %0 = call @chain_into_a_reduction(%a, %start) : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1:2 = call @cheap_op_is_repeated(%0) : (tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = call @contraction_absorbs_only_transposes(%a) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  // VALUE: result 0: float32[2] = [-26, -54]
  // VALUE: result 1: float32[2] = [169, 729]
  // VALUE{LITERAL}: result 2: float32[2, 2] = [[-9, -12], [-7, -16]]
  return %1#0, %1#1, %2 : tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>
}

// Each op starts with an operand for its init, which must not keep it apart.
// CHECK-LABEL: @arith_on_tensors
// CHECK: linalg.generic
// CHECK: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.negf
func.func @arith_on_tensors(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %0 = arith.mulf %a, %b : tensor<2xf32>
  %1 = arith.addf %0, %b : tensor<2xf32>
  %2 = arith.negf %1 : tensor<2xf32>
  return %2 : tensor<2xf32>
}
