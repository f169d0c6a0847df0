// RUN: dtensor-opt %s --dtensor-partition -verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not='dtensor.{{all_gather|all_reduce|all_to_all|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 4>
#x = #dtensor.layout<#mesh, [x]>
#grid = #dtensor.layout<#dtensor.mesh<x = 3, y = 3>, [x, y]>

// The halo comes from the image, not from the padded one.
// CHECK-LABEL: @convolution
// CHECK-COUNT-2: dtensor.collective_permute {{.*}} : tensor<1xf32>
func.func @convolution(%a: tensor<32xf32> {dtensor.layout = #x}, %w: tensor<3xf32> {dtensor.layout = #dtensor.layout<#mesh, [_]>})
    -> (tensor<32xf32> {dtensor.layout = #x}) {
  %zero = arith.constant 0.0 : f32
  %init = arith.constant dense<0.0> : tensor<32xf32>
  %0 = tensor.pad %a low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<32xf32> to tensor<34xf32>
  %1 = linalg.conv_1d ins(%0, %w : tensor<34xf32>, tensor<3xf32>) outs(%init : tensor<32xf32>) -> tensor<32xf32>
  return %1 : tensor<32xf32>
}

// The wider halo serves both slices.
// CHECK-LABEL: @shared_halo
// CHECK: dtensor.collective_permute {{.*}} : tensor<2xf32>
func.func @shared_halo(%a: tensor<32xf32> {dtensor.layout = #x}) -> (tensor<30xf32> {dtensor.layout = #x}) {
  %0 = tensor.extract_slice %a[2] [30] [1] : tensor<32xf32> to tensor<30xf32>
  %1 = tensor.extract_slice %a[1] [30] [1] : tensor<32xf32> to tensor<30xf32>
  %2 = arith.subf %0, %1 : tensor<30xf32>
  return %2 : tensor<30xf32>
}

// A row or a column goes to each neighbour, and nothing moves to be written back.
// CHECK-LABEL: @stencil
// CHECK-COUNT-2: dtensor.collective_permute {{.*}} : tensor<1x4xf32>
// CHECK-COUNT-2: dtensor.collective_permute {{.*}} : tensor<4x1xf32>
func.func @stencil(%a: tensor<12x12xf32> {dtensor.layout = #grid}) -> (tensor<12x12xf32> {dtensor.layout = #grid}) {
  %north = tensor.extract_slice %a[0, 1] [10, 10] [1, 1] : tensor<12x12xf32> to tensor<10x10xf32>
  %south = tensor.extract_slice %a[2, 1] [10, 10] [1, 1] : tensor<12x12xf32> to tensor<10x10xf32>
  %west = tensor.extract_slice %a[1, 0] [10, 10] [1, 1] : tensor<12x12xf32> to tensor<10x10xf32>
  %east = tensor.extract_slice %a[1, 2] [10, 10] [1, 1] : tensor<12x12xf32> to tensor<10x10xf32>
  %0 = arith.addf %north, %south : tensor<10x10xf32>
  %1 = arith.addf %west, %east : tensor<10x10xf32>
  %2 = arith.addf %0, %1 : tensor<10x10xf32>
  %3 = tensor.insert_slice %2 into %a[1, 1] [10, 10] [1, 1] : tensor<10x10xf32> into tensor<12x12xf32>
  return %3 : tensor<12x12xf32>
}

// CHECK-LABEL: @pad
// CHECK: dtensor.collective_permute {{.*}} : tensor<1xf32>
func.func @pad(%a: tensor<30xf32> {dtensor.layout = #x}, %fill: f32) -> (tensor<32xf32> {dtensor.layout = #x}) {
  %0 = tensor.pad %a low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %fill : f32
  } : tensor<30xf32> to tensor<32xf32>
  return %0 : tensor<32xf32>
}

// CHECK-LABEL: @concat
// CHECK: dtensor.collective_permute {{.*}} : tensor<2xf32>
func.func @concat(%a: tensor<2xf32> {dtensor.layout = #dtensor.layout<#mesh, [_]>}, %b: tensor<29xf32> {dtensor.layout = #x})
    -> (tensor<31xf32> {dtensor.layout = #x}) {
  %0 = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<29xf32>) -> tensor<31xf32>
  return %0 : tensor<31xf32>
}

// CHECK-LABEL: @reversal
// CHECK: dtensor.collective_permute %arg0 {{.*}} pairs = {{\[}}[0, 3], [1, 2], [2, 1], [3, 0]]
func.func @reversal(%a: tensor<32xf32> {dtensor.layout = #x}) -> (tensor<32xf32> {dtensor.layout = #x}) {
  %empty = tensor.empty() : tensor<32xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (31 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<32xf32>) outs(%empty : tensor<32xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<32xf32>
  return %0 : tensor<32xf32>
}

// The blocks line up, so nothing is sent.
// CHECK-LABEL: @strided
func.func @strided(%a: tensor<32xf32> {dtensor.layout = #x}) -> (tensor<16xf32> {dtensor.layout = #x}, tensor<32xf32> {dtensor.layout = #x}) {
  %0 = tensor.extract_slice %a[1] [16] [2] : tensor<32xf32> to tensor<16xf32>
  %1 = tensor.insert_slice %0 into %a[0] [16] [2] : tensor<16xf32> into tensor<32xf32>
  return %0, %1 : tensor<16xf32>, tensor<32xf32>
}

// Only the second changes its boundaries, from every 10 elements to every 9.
// CHECK-LABEL: @uneven_reshape
// CHECK: dtensor.collective_permute {{.*}} : tensor<3xf32>
func.func @uneven_reshape(%a: tensor<15x2xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>}, %b: tensor<7x5xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>})
    -> (tensor<30xf32> {dtensor.layout = #x}, tensor<35xf32> {dtensor.layout = #x}) {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<15x2xf32> into tensor<30xf32>
  %1 = tensor.collapse_shape %b [[0, 1]] : tensor<7x5xf32> into tensor<35xf32>
  return %0, %1 : tensor<30xf32>, tensor<35xf32>
}
