// RUN: dtensor-opt %s --dtensor-layout-propagation --dtensor-spmd-expansion --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_|reduce_scatter|collective_permute}}'
// RUN: dtensor-run --check --all %s

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#xy = #dtensor.layout<#mesh, [(x, y)]>
#yx = #dtensor.layout<#mesh, [(y, x)]>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
#tiles = #dtensor.layout<#mesh, [x, y]>
#each = affine_map<(i) -> (i)>

// CHECK-LABEL: @matmul_without_communication
// CHECK: linalg.matmul {{.*}} -> tensor<3x2xf32>
func.func @matmul_without_communication(
    %a: tensor<5x4xf32> {dtensor.layout = #rows},
    %b: tensor<4x3xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, y]>},
    %c: tensor<5x3xf32>) -> tensor<5x3xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<5x4xf32>, tensor<4x3xf32>) outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %0 : tensor<5x3xf32>
}

// CHECK-LABEL: @bias_is_added_once
// CHECK: linalg.matmul ins(%arg0, %arg1 : tensor<2x8xf32>, tensor<8x2xf32>)
// CHECK: dtensor.all_reduce sum %{{.*}} on #mesh [x] : tensor<2x2xf32>
func.func @bias_is_added_once(%a: tensor<2x16xf32> {dtensor.layout = #columns}, %b: tensor<16x2xf32>,
                              %bias: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<2x16xf32>, tensor<16x2xf32>) outs(%bias : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// The exponential makes the padding nonzero.
// CHECK-LABEL: @uneven_contraction
// CHECK: linalg.matmul ins(%{{.*}} : tensor<3x8xf32>, tensor<8x2xf32>)
// CHECK: dtensor.reduce_scatter sum %{{.*}} on #mesh [x, _] : tensor<3x2xf32> -> tensor<2x2xf32>
func.func @uneven_contraction(%a: tensor<3x15xf32> {dtensor.layout = #columns},
                              %b: tensor<15x2xf32> {dtensor.layout = #rows})
    -> (tensor<3x2xf32> {dtensor.layout = #rows}) {
  %lhs = math.exp %a : tensor<3x15xf32>
  %rhs = math.exp %b : tensor<15x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<3x2xf32>
  %0 = linalg.matmul ins(%lhs, %rhs : tensor<3x15xf32>, tensor<15x2xf32>) outs(%zeros : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// CHECK-LABEL: @axis_order_within_a_dim
// CHECK: dtensor.collective_permute
// CHECK: dtensor.all_reduce sum %{{.*}} on #mesh [x, y] : tensor<f32>
func.func @axis_order_within_a_dim(%a: tensor<8xf32> {dtensor.layout = #xy},
                                   %b: tensor<8xf32> {dtensor.layout = #yx}) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = linalg.dot ins(%a, %b : tensor<8xf32>, tensor<8xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// The last device holds only padding, and each reduction starts from a value
// that is not its identity.
// CHECK-LABEL: @uneven_reductions
// CHECK-DAG: dtensor.all_reduce sum %{{.*}} on #mesh [x, y]
// CHECK-DAG: dtensor.all_reduce prod %{{.*}} on #mesh [x, y]
// CHECK-DAG: dtensor.all_reduce max %{{.*}} on #mesh [x, y]
func.func @uneven_reductions(%a: tensor<5xf32> {dtensor.layout = #xy}) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %shift = arith.constant dense<-2.0> : tensor<5xf32>
  %squares = arith.mulf %a, %a : tensor<5xf32>
  %negative = arith.subf %shift, %squares : tensor<5xf32>
  %start = arith.constant dense<-10.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%negative : tensor<5xf32>) outs(%start : tensor<f32>) dimensions = [0]
  %prod = linalg.reduce { arith.mulf } ins(%negative : tensor<5xf32>) outs(%start : tensor<f32>) dimensions = [0]
  %max = linalg.reduce { arith.maximumf } ins(%negative : tensor<5xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %sum, %prod, %max : tensor<f32>, tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @unsigned_and_boolean_reductions
// CHECK-DAG: dtensor.all_reduce umin
// CHECK-DAG: dtensor.all_reduce all
func.func @unsigned_and_boolean_reductions(%a: tensor<9xi32> {dtensor.layout = #x}) -> (tensor<i32>, tensor<i1>) {
  %largest = arith.constant dense<-1> : tensor<i32>
  %min = linalg.reduce { arith.minui } ins(%a : tensor<9xi32>) outs(%largest : tensor<i32>) dimensions = [0]
  %limit = arith.constant dense<100> : tensor<9xi32>
  %small = arith.cmpi slt, %a, %limit : tensor<9xi32>
  %true = arith.constant dense<true> : tensor<i1>
  %all = linalg.reduce { arith.andi } ins(%small : tensor<9xi1>) outs(%true : tensor<i1>) dimensions = [0]
  return %min, %all : tensor<i32>, tensor<i1>
}

// CHECK-LABEL: @partial_sum_meets_a_maximum
// CHECK: dtensor.all_reduce sum %{{.*}} on #mesh [x] : tensor<2xf32>
// CHECK: arith.maximumf
func.func @partial_sum_meets_a_maximum(%a: tensor<8x2xf32> {dtensor.layout = #rows}) -> tensor<f32> {
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%a : tensor<8x2xf32>) outs(%zeros : tensor<2xf32>) dimensions = [0]
  %start = arith.constant dense<-100.0> : tensor<f32>
  %max = linalg.reduce { arith.maximumf } ins(%sums : tensor<2xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %max : tensor<f32>
}

// CHECK-LABEL: @order_dependent_reduction
// CHECK: dtensor.all_gather %arg0 on #mesh [x]
func.func @order_dependent_reduction(%a: tensor<5xi32> {dtensor.layout = #x}, %start: tensor<i32>) -> tensor<i32> {
  %0 = linalg.reduce ins(%a : tensor<5xi32>) outs(%start : tensor<i32>) dimensions = [0]
    (%in: i32, %state: i32) {
      %next = arith.subi %in, %state : i32
      linalg.yield %next : i32
    }
  return %0 : tensor<i32>
}

// CHECK-LABEL: @iota
// CHECK: dtensor.coordinate on #mesh [y, x]
func.func @iota() -> (tensor<7xindex> {dtensor.layout = #yx}) {
  %empty = tensor.empty() : tensor<7xindex>
  %0 = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%empty : tensor<7xindex>) {
  ^bb0(%out: index):
    %i = linalg.index 0 : index
    linalg.yield %i : index
  } -> tensor<7xindex>
  return %0 : tensor<7xindex>
}

// CHECK-LABEL: @broadcast
// CHECK: linalg.broadcast ins(%arg0 : tensor<3xf32>) outs(%{{.*}} : tensor<3x2xf32>)
func.func @broadcast(%a: tensor<5xf32> {dtensor.layout = #x}) -> (tensor<5x4xf32> {dtensor.layout = #tiles}) {
  %empty = tensor.empty() : tensor<5x4xf32>
  %0 = linalg.broadcast ins(%a : tensor<5xf32>) outs(%empty : tensor<5x4xf32>) dimensions = [1]
  return %0 : tensor<5x4xf32>
}

// CHECK-LABEL: @transpose
// CHECK-SAME: -> (tensor<2x3xf32> {{.*}} [y, x]>})
func.func @transpose(%a: tensor<5x4xf32> {dtensor.layout = #tiles}) -> tensor<4x5xf32> {
  %empty = tensor.empty() : tensor<4x5xf32>
  %0 = linalg.transpose ins(%a : tensor<5x4xf32>) outs(%empty : tensor<4x5xf32>) permutation = [1, 0]
  return %0 : tensor<4x5xf32>
}

// CHECK-LABEL: @softmax
// CHECK: math.exp
func.func @softmax(%a: tensor<5x6xf32> {dtensor.layout = #rows}) -> tensor<5x6xf32> {
  %empty = tensor.empty() : tensor<5x6xf32>
  %0 = linalg.softmax dimension(1) ins(%a : tensor<5x6xf32>) outs(%empty : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %0 : tensor<5x6xf32>
}

// CHECK-LABEL: @convolution_split_by_batch_and_feature
// CHECK: linalg.conv_1d_nwc_wcf {{.*}} -> tensor<2x4x2xf32>
func.func @convolution_split_by_batch_and_feature(
    %image: tensor<3x6x2xf32>, %filter: tensor<3x2x4xf32>,
    %bias: tensor<3x4x4xf32> {dtensor.layout = #dtensor.layout<#mesh, [x, _, y]>}) -> tensor<3x4x4xf32> {
  %0 = linalg.conv_1d_nwc_wcf ins(%image, %filter : tensor<3x6x2xf32>, tensor<3x2x4xf32>)
                              outs(%bias : tensor<3x4x4xf32>) -> tensor<3x4x4xf32>
  return %0 : tensor<3x4x4xf32>
}

// Halving until the value is odd would never end on a zero of the padding.
// CHECK-LABEL: @loop_in_the_body_skips_padding
// CHECK: dtensor.all_scatter
// CHECK: scf.if
// CHECK-NOT: else
// CHECK: scf.while
func.func @loop_in_the_body_skips_padding(%a: tensor<3xi32> {dtensor.layout = #x}) -> tensor<3xi32> {
  %numbers = arith.constant dense<[12, 5, 40]> : tensor<3xi32>
  %split = dtensor.layout %numbers as #x : tensor<3xi32>
  %one = arith.constant 1 : i32
  %0 = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%split : tensor<3xi32>) outs(%a : tensor<3xi32>) {
  ^bb0(%number: i32, %old: i32):
    %odd = scf.while (%n = %number) : (i32) -> i32 {
      %bit = arith.andi %n, %one : i32
      %even = arith.cmpi ne, %bit, %one : i32
      scf.condition(%even) %n : i32
    } do {
    ^bb0(%n: i32):
      %half = arith.shrsi %n, %one : i32
      scf.yield %half : i32
    }
    linalg.yield %odd : i32
  } -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// A captured tensor is whole, whatever layout the body asks for.
// CHECK-LABEL: @relayout_in_the_body
// CHECK: dtensor.all_gather %arg1 on #mesh [x]
// CHECK-NOT: dtensor.relayout
// CHECK: tensor.extract {{.*}} : tensor<4xi32>
func.func @relayout_in_the_body(%a: tensor<4xi32> {dtensor.layout = #x},
                                %table: tensor<4xi32> {dtensor.layout = #x}) -> tensor<4xi32> {
  %0 = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%a : tensor<4xi32>) {
  ^bb0(%old: i32):
    %i = linalg.index 0 : index
    %moved = dtensor.relayout %table to #yx : tensor<4xi32>
    %entry = tensor.extract %moved[%i] : tensor<4xi32>
    %sum = arith.addi %old, %entry : i32
    linalg.yield %sum : i32
  } -> tensor<4xi32>
  return %0 : tensor<4xi32>
}
