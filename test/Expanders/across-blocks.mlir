// RUN: dtensor-run --check --all --print %s | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#y = #dtensor.layout<#mesh, [y]>
#xy = #dtensor.layout<#mesh, [(x, y)]>
#tiles = #dtensor.layout<#mesh, [x, y]>
#each = affine_map<(i) -> (i)>
#total = affine_map<(i) -> ()>

// Ops whose results mix the blocks of a split dim. These cases fix the values,
// and leave open how the data moves.

// CHECK-LABEL: uneven_mean:
// CHECK-NEXT: = -3{{$}}
func.func @uneven_mean() -> tensor<f32> {
  %values = arith.constant dense<[-1.0, -2.0, -6.0]> : tensor<3xf32>
  %a = dtensor.layout %values <#mesh, [(x, y)]> : tensor<3xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %count = arith.constant dense<3.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%a : tensor<3xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %mean = arith.divf %sum, %count : tensor<f32>
  return %mean : tensor<f32>
}

// CHECK-LABEL: argmax_tie:
// CHECK-NEXT: = 1{{$}}
func.func @argmax_tie() -> tensor<index> {
  %values = arith.constant dense<[1, 9, 9, 2]> : tensor<4xi32>
  %a = dtensor.layout %values <#mesh, [x]> : tensor<4xi32>
  %least = arith.constant dense<-2147483648> : tensor<i32>
  %first = arith.constant dense<0> : tensor<index>
  %0:2 = linalg.generic {indexing_maps = [#each, #total, #total], iterator_types = ["reduction"]}
      ins(%a : tensor<4xi32>) outs(%least, %first : tensor<i32>, tensor<index>) {
  ^bb0(%in: i32, %best: i32, %where: index):
    %i = linalg.index 0 : index
    %wins = arith.cmpi sgt, %in, %best : i32
    %value = arith.select %wins, %in, %best : i32
    %position = arith.select %wins, %i, %where : index
    linalg.yield %value, %position : i32, index
  } -> (tensor<i32>, tensor<index>)
  return %0#1 : tensor<index>
}

// CHECK-LABEL: concat_with_a_spare_axis:
// CHECK-NEXT: = [1, 2, 3, 1, 2, 3]
func.func @concat_with_a_spare_axis() -> (tensor<6xi32> {dtensor.layout = #x}) {
  %values = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %a = dtensor.layout %values <#mesh, [x]> : tensor<3xi32>
  %0 = tensor.concat dim(0) %a, %a : (tensor<3xi32>, tensor<3xi32>) -> tensor<6xi32>
  return %0 : tensor<6xi32>
}

// CHECK-LABEL: running_sum:
// CHECK-NEXT: = [1, 3, 6, 10]
func.func @running_sum() -> (tensor<4xi32> {dtensor.layout = #x}) {
  %values = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %a = dtensor.layout %values <#mesh, [x]> : tensor<4xi32>
  %zero = arith.constant 0 : i32
  %padded = tensor.pad %a low[3] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : i32
  } : tensor<4xi32> to tensor<7xi32>
  %ones = arith.constant dense<1> : tensor<4xi32>
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %0 = linalg.conv_1d ins(%padded, %ones : tensor<7xi32>, tensor<4xi32>) outs(%zeros : tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// CHECK-LABEL: update_at_a_clamped_start:
func.func @update_at_a_clamped_start(%a: tensor<5xf32> {dtensor.layout = #x}, %b: tensor<2xf32>, %i: index)
    -> (tensor<5xf32> {dtensor.layout = #x}) {
  %last = arith.constant 3 : index
  %start = arith.minui %i, %last : index
  %0 = tensor.insert_slice %b into %a[%start] [2] [1] : tensor<2xf32> into tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: strided_slice_and_element:
func.func @strided_slice_and_element(%a: tensor<9xf32> {dtensor.layout = #xy})
    -> (tensor<4xf32> {dtensor.layout = #x}, f32) {
  %0 = tensor.extract_slice %a[1] [4] [2] : tensor<9xf32> to tensor<4xf32>
  %last = arith.constant 8 : index
  %1 = tensor.extract %a[%last] : tensor<9xf32>
  return %0, %1 : tensor<4xf32>, f32
}

// Blocks of 8, 8, 8 and 0 elements become 6 each.
// CHECK-LABEL: uneven_flatten:
func.func @uneven_flatten(%a: tensor<6x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [(x, y), _]>})
    -> (tensor<24xf32> {dtensor.layout = #xy}) {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<6x4xf32> into tensor<24xf32>
  return %0 : tensor<24xf32>
}

// {012}{345} and {01}{23}{45}{}
// CHECK-LABEL: blocks_that_do_not_nest:
func.func @blocks_that_do_not_nest(%a: tensor<6xf32> {dtensor.layout = #x}, %b: tensor<6xf32> {dtensor.layout = #xy})
    -> (tensor<6xf32> {dtensor.layout = #xy}, tensor<6xf32> {dtensor.layout = #x}) {
  return %a, %b : tensor<6xf32>, tensor<6xf32>
}

// CHECK-LABEL: convolution_of_tiles:
func.func @convolution_of_tiles(%image: tensor<9x8xf32> {dtensor.layout = #tiles}, %filter: tensor<3x3xf32>)
    -> (tensor<7x6xf32> {dtensor.layout = #tiles}) {
  %zeros = arith.constant dense<0.0> : tensor<7x6xf32>
  %0 = linalg.conv_2d ins(%image, %filter : tensor<9x8xf32>, tensor<3x3xf32>) outs(%zeros : tensor<7x6xf32>) -> tensor<7x6xf32>
  return %0 : tensor<7x6xf32>
}

// CHECK-LABEL: diagonal:
func.func @diagonal(%a: tensor<5x5xf32> {dtensor.layout = #tiles}) -> (tensor<5xf32> {dtensor.layout = #y}) {
  %empty = tensor.empty() : tensor<5xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>, #each], iterator_types = ["parallel"]}
      ins(%a : tensor<5x5xf32>) outs(%empty : tensor<5xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: softmax_along_a_split_dim:
func.func @softmax_along_a_split_dim(%a: tensor<3x9xf32> {dtensor.layout = #tiles}) -> tensor<3x9xf32> {
  %empty = tensor.empty() : tensor<3x9xf32>
  %0 = linalg.softmax dimension(1) ins(%a : tensor<3x9xf32>) outs(%empty : tensor<3x9xf32>) -> tensor<3x9xf32>
  return %0 : tensor<3x9xf32>
}
