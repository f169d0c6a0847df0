// RUN: dtensor-opt %s --dtensor-partition -verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not='dtensor.{{all_gather|all_reduce|all_to_all|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s
// RUN: dtensor-opt %s --dtensor-partition=solve=false | FileCheck %s --check-prefix=PLAIN
// RUN: dtensor-run --check --all --partition-options=solve=false %s

// The plan is the same on every run, and the pass can be used alone.
// RUN: dtensor-opt %s --dtensor-solve-layouts -o %t
// RUN: dtensor-opt %s --dtensor-solve-layouts --mlir-disable-threading | diff %t -
// RUN: dtensor-run --check --all %t

#mesh = #dtensor.mesh<x = 4>
#whole = #dtensor.layout<#mesh, [_, _]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>

// Without the pin nothing would be sent.
// CHECK-LABEL: @keeps_pins
// CHECK: dtensor.all_to_all {{.*}} -> tensor<8x2xf32>
// CHECK: dtensor.all_to_all {{.*}} -> tensor<2x8xf32>
func.func @keeps_pins(%a: tensor<8x8xf32> {dtensor.layout = #rows})
    -> (tensor<8x8xf32> {dtensor.layout = #rows}) {
  %0 = math.absf %a : tensor<8x8xf32>
  %1 = dtensor.layout %0 as #columns : tensor<8x8xf32>
  %2 = math.sqrt %1 : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

// CHECK-LABEL: @chooses_an_argument
// CHECK-SAME: %arg2: tensor<8x8xf32>
// PLAIN-LABEL: @chooses_an_argument
// PLAIN: dtensor.all_to_all %arg2
func.func @chooses_an_argument(%a: tensor<8x8xf32> {dtensor.layout = #rows},
    %b: tensor<8x8xf32> {dtensor.layout = #columns}, %free: tensor<8x8xf32>)
    -> (tensor<8x8xf32> {dtensor.layout = #rows}, tensor<8x8xf32> {dtensor.layout = #columns}) {
  %0 = arith.maximumf %a, %free : tensor<8x8xf32>
  %1 = arith.maximumf %b, %free : tensor<8x8xf32>
  return %0, %1 : tensor<8x8xf32>, tensor<8x8xf32>
}

// CHECK-LABEL: @moves_the_narrow_type
// CHECK: dtensor.all_to_all {{.*}} -> tensor<8x2xi8>
// CHECK: arith.extsi
func.func @moves_the_narrow_type(%a: tensor<8x8xi8> {dtensor.layout = #rows})
    -> (tensor<8x8xi32> {dtensor.layout = #columns}) {
  %0 = arith.extsi %a : tensor<8x8xi8> to tensor<8x8xi32>
  %1 = arith.muli %0, %0 : tensor<8x8xi32>
  return %1 : tensor<8x8xi32>
}

// The whole product on every device would send nothing.
// CHECK-LABEL: @repeats_no_product
// CHECK: linalg.matmul {{.*}} -> tensor<2x8xf32>
// CHECK: dtensor.all_to_all
func.func @repeats_no_product(%a: tensor<8x8xf32> {dtensor.layout = #whole}, %b: tensor<8x8xf32> {dtensor.layout = #whole})
    -> (tensor<8x8xf32> {dtensor.layout = #rows}, tensor<8x8xf32> {dtensor.layout = #columns}) {
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0, %0 : tensor<8x8xf32>, tensor<8x8xf32>
}
