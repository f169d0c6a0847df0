// RUN: dtensor-opt %s --dtensor-widen-sums | FileCheck %s -DPRODUCT=bf16
// RUN: dtensor-opt %s --dtensor-widen-sums=bf16-products=true | FileCheck %s -DPRODUCT=f32
// RUN: dtensor-run --all --print %s | FileCheck %s --check-prefix=VALUE

#mesh = #dtensor.mesh<x = 2>
#split = #dtensor.layout<#mesh, [x]>

// Each device's part overflows f16, and the init counts once.
// VALUE-LABEL: f16_sum:
// VALUE-NEXT: = 37{{$}}
// CHECK-LABEL: func @f16_sum(
// CHECK: arith.addf %{{.*}} : f32
// CHECK: arith.truncf %{{.*}} to {{.*}}f16
func.func @f16_sum() -> tensor<f16> {
  %whole = arith.constant dense<[60000.0, 60000.0, -60000.0, -59968.0]> : tensor<4xf16>
  %a = dtensor.relayout %whole to #split : tensor<4xf16>
  %init = arith.constant dense<5.0> : tensor<f16>
  %0 = linalg.reduce { arith.addf } ins(%a : tensor<4xf16>) outs(%init : tensor<f16>) dimensions = [0]
  return %0 : tensor<f16>
}

// A single product may overflow too.
// VALUE-LABEL: f16_product:
// VALUE-NEXT: = 300{{$}}
// CHECK-LABEL: func @f16_product(
// CHECK: linalg.generic {{.*}} attrs = {dtensor.precision = ["highest", "highest"]}
// CHECK: arith.mulf %{{.*}} : f32
// CHECK: arith.addf %{{.*}} : f32
func.func @f16_product() -> tensor<f16> {
  %whole = arith.constant dense<[301.0, -300.0]> : tensor<2xf16>
  %a = dtensor.relayout %whole to #split : tensor<2xf16>
  %b = arith.constant dense<300.0> : tensor<2xf16>
  %init = arith.constant dense<0.0> : tensor<f16>
  %0 = linalg.dot {dtensor.precision = ["highest", "highest"]}
      ins(%a, %b : tensor<2xf16>, tensor<2xf16>) outs(%init : tensor<f16>) -> tensor<f16>
  return %0 : tensor<f16>
}

// VALUE-LABEL: only_the_sum_of_two_results:
// VALUE-NEXT: = 60000{{$}}
// VALUE-NEXT: = 32{{$}}
// CHECK-LABEL: func @only_the_sum_of_two_results(
// CHECK: linalg.yield %{{.*}} : f16, f32
func.func @only_the_sum_of_two_results() -> (tensor<f16>, tensor<f16>) {
  %whole = arith.constant dense<[60000.0, 60000.0, -60000.0, -59968.0]> : tensor<4xf16>
  %a = dtensor.relayout %whole to #split : tensor<4xf16>
  %init = arith.constant dense<0.0> : tensor<f16>
  %0:2 = linalg.reduce ins(%a, %a : tensor<4xf16>, tensor<4xf16>) outs(%init, %init : tensor<f16>, tensor<f16>) dimensions = [0]
    (%x: f16, %y: f16, %largest: f16, %total: f16) {
      %max = arith.maximumf %x, %largest : f16
      %sum = arith.addf %y, %total : f16
      linalg.yield %max, %sum : f16, f16
    }
  return %0#0, %0#1 : tensor<f16>, tensor<f16>
}

// CHECK-LABEL: func @bf16_product(
// CHECK: linalg.{{dot|generic}} {{.*}}ins(%arg0, %arg0 : {{.*}} outs(%{{.*}} : tensor<[[PRODUCT]]>)
func.func @bf16_product(%a: tensor<4xbf16>, %init: tensor<bf16>) -> tensor<bf16> {
  %0 = linalg.dot ins(%a, %a : tensor<4xbf16>, tensor<4xbf16>) outs(%init : tensor<bf16>) -> tensor<bf16>
  return %0 : tensor<bf16>
}

// CHECK-LABEL: func @bf16_sum(
// CHECK-NOT: f32
func.func @bf16_sum(%a: tensor<4xbf16>, %init: tensor<bf16>) -> tensor<bf16> {
  %0 = linalg.reduce { arith.addf } ins(%a : tensor<4xbf16>) outs(%init : tensor<bf16>) dimensions = [0]
  return %0 : tensor<bf16>
}

// CHECK-LABEL: func @already_split(
// CHECK-NOT: f32
func.func @already_split(%a: tensor<4xf16>, %init: tensor<f16>) -> tensor<f16>
    attributes {dtensor.mesh = #mesh, dtensor.per_device} {
  %0 = linalg.reduce { arith.addf } ins(%a : tensor<4xf16>) outs(%init : tensor<f16>) dimensions = [0]
  return %0 : tensor<f16>
}
