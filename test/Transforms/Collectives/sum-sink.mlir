// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | %check-collectives %s
// RUN: dtensor-run %s --check --all --partition-options="%no-passes sum-reordering=true lazy-loop-reduce=true"
// RUN: dtensor-run %s --check --all

// An all-reduce passes the ops that commute with it, where that sends less.

#mesh = #dtensor.mesh<x = 2, y = 2>
!v = tensor<4xi32>
!m = tensor<2x2xi32>

// CHECK-LABEL: func @reshape(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<8xf32>
func.func @reshape(%a: tensor<4x2xf32>, %b: tensor<8xf32>) -> tensor<8xf32> {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4x2xf32>
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<8xf32>
  %0 = tensor.collapse_shape %r [[0, 1]] : tensor<4x2xf32> into tensor<8xf32>
  %1 = arith.addf %0, %s : tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: func @identities(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @identities(%a: !v, %b: !v) -> !v {
  %e = tensor.empty() : !v
  %r = dtensor.all_reduce sum %a on #mesh [x] : !v
  %s = dtensor.all_reduce sum %b on #mesh [x] : !v
  %0 = linalg.copy ins(%r : !v) outs(%e : !v) -> !v
  %1 = tensor.cast %s : !v to !v
  %2 = arith.addi %0, %1 : !v
  return %2 : !v
}

// CHECK-LABEL: func @transpose(
// CHECK: dtensor.all_reduce max %{{[^,]*}} on
func.func @transpose(%a: !m, %b: !m) -> !m {
  %e = tensor.empty() : !m
  %r = dtensor.all_reduce max %a on #mesh [x] : !m
  %s = dtensor.all_reduce max %b on #mesh [x] : !m
  %0 = linalg.transpose ins(%r : !m) outs(%e : !m) permutation = [1, 0]
  %1 = arith.maxsi %0, %s : !m
  return %1 : !m
}

// CHECK-LABEL: func @second_user_merges_too(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @second_user_merges_too(%a: !m, %b: !m) -> !m {
  %e = tensor.empty() : !m
  %r = dtensor.all_reduce sum %a on #mesh [x] : !m
  %s = dtensor.all_reduce sum %b on #mesh [x] : !m
  %0 = linalg.transpose ins(%r : !m) outs(%e : !m) permutation = [1, 0]
  %1 = arith.addi %0, %s : !m
  %2 = arith.addi %1, %r : !m
  return %2 : !m
}

// CHECK-LABEL: func @slice(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @slice(%a: tensor<16xi32>) -> !v {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<16xi32>
  %0 = tensor.extract_slice %r[1] [4] [3] : tensor<16xi32> to !v
  return %0 : !v
}

// An integer mean rounds each element alone, so it passes a slice.
// CHECK-LABEL: func @slice_of_an_integer_mean(
// CHECK: dtensor.all_reduce mean %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @slice_of_an_integer_mean(%a: tensor<16xi32>) -> !v {
  %r = dtensor.all_reduce mean %a on #mesh [x] : tensor<16xi32>
  %0 = tensor.extract_slice %r[2] [4] [1] : tensor<16xi32> to !v
  return %0 : !v
}

// CHECK-LABEL: func @offset_is_the_same_across_the_group(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @offset_is_the_same_across_the_group(%a: tensor<16xi32>) -> !v {
  %y = dtensor.coordinate on #mesh [y]
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<16xi32>
  %0 = tensor.extract_slice %r[%y] [4] [1] : tensor<16xi32> to !v
  return %0 : !v
}

// CHECK-LABEL: func @two_slices_are_added(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @two_slices_are_added(%a: tensor<8xi32>) -> !v {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<8xi32>
  %0 = tensor.extract_slice %r[0] [4] [1] : tensor<8xi32> to !v
  %1 = tensor.extract_slice %r[4] [4] [1] : tensor<8xi32> to !v
  %2 = arith.addi %0, %1 : !v
  return %2 : !v
}

// CHECK-LABEL: func @truncation_of_a_sum(
// CHECK: arith.trunci
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi8>
func.func @truncation_of_a_sum(%a: !v) -> tensor<4xi8> {
  %wraps = arith.constant dense<1001> : !v
  %big = arith.muli %a, %wraps : !v
  %r = dtensor.all_reduce sum %big on #mesh [x] : !v
  %0 = arith.trunci %r : !v to tensor<4xi8>
  return %0 : tensor<4xi8>
}

// CHECK-LABEL: func @truncation_of_a_product(
// CHECK: dtensor.all_reduce prod %{{[^,]*}} on #mesh [x, y] : tensor<4xi8>
func.func @truncation_of_a_product(%a: !v) -> tensor<4xi8> {
  %r = dtensor.all_reduce prod %a on #mesh [x, y] : !v
  %0 = arith.trunci %r : !v to tensor<4xi8>
  return %0 : tensor<4xi8>
}

// Rounding keeps the order.
// CHECK-LABEL: func @rounding_of_a_max(
// CHECK: dtensor.all_reduce max %{{[^,]*}} on #mesh [x] : tensor<4xbf16>
func.func @rounding_of_a_max(%a: tensor<4xf32>) -> tensor<4xbf16> {
  %r = dtensor.all_reduce max %a on #mesh [x] : tensor<4xf32>
  %0 = arith.truncf %r : tensor<4xf32> to tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// CHECK-LABEL: func @sign_extension_of_a_min(
// CHECK: dtensor.all_reduce min %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @sign_extension_of_a_min(%a: tensor<4xi8>, %b: !v) -> !v {
  %r = dtensor.all_reduce min %a on #mesh [x] : tensor<4xi8>
  %s = dtensor.all_reduce min %b on #mesh [x] : !v
  %0 = arith.extsi %r : tensor<4xi8> to !v
  %1 = arith.minsi %0, %s : !v
  return %1 : !v
}

// The init is added once, and not by each device.
// CHECK-LABEL: func @linalg_reduction(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @linalg_reduction(%a: tensor<4x8xi32>, %init: !v) -> !v {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<4x8xi32>
  %0 = linalg.reduce { arith.addi } ins(%r : tensor<4x8xi32>) outs(%init : !v) dimensions = [1]
  return %0 : !v
}

// CHECK-LABEL: func @only_the_init_is_reduced(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @only_the_init_is_reduced(%a: tensor<4x8xi32>, %b: !v, %c: !v) -> !v {
  %r = dtensor.all_reduce sum %b on #mesh [x] : !v
  %s = dtensor.all_reduce sum %c on #mesh [x] : !v
  %0 = linalg.reduce { arith.addi } ins(%a : tensor<4x8xi32>) outs(%r : !v) dimensions = [1]
  %1 = arith.addi %0, %s : !v
  return %1 : !v
}

// CHECK-LABEL: func @linalg_max_reduction(
// CHECK: dtensor.all_reduce max %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @linalg_max_reduction(%a: tensor<4x8xi32>, %init: !v) -> !v {
  %r = dtensor.all_reduce max %a on #mesh [x] : tensor<4x8xi32>
  %0 = linalg.reduce { arith.maxsi } ins(%r : tensor<4x8xi32>) outs(%init : !v) dimensions = [1]
  return %0 : !v
}

// CHECK-LABEL: func @product_with_a_replicated_matrix(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<2x2xi32>
func.func @product_with_a_replicated_matrix(
    %a: tensor<2x8xi32>, %w: tensor<8x2xi32> {dtensor.layout = #dtensor.layout<#mesh, [_, _]>},
    %bias: !m) -> !m {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<2x8xi32>
  %0 = linalg.matmul ins(%r, %w : tensor<2x8xi32>, tensor<8x2xi32>) outs(%bias : !m) -> !m
  return %0 : !m
}

// CHECK-LABEL: func @convolution(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @convolution(
    %a: tensor<16xi32>, %w: tensor<13xi32> {dtensor.layout = #dtensor.layout<#mesh, [_]>}, %bias: !v) -> !v {
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<16xi32>
  %0 = linalg.conv_1d ins(%r, %w : tensor<16xi32>, tensor<13xi32>) outs(%bias : !v) -> !v
  return %0 : !v
}

// CHECK-LABEL: func @broadcast_into_a_larger_sum(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4x8xi32>
func.func @broadcast_into_a_larger_sum(%a: !v, %b: tensor<4x8xi32>) -> tensor<4x8xi32> {
  %e = tensor.empty() : tensor<4x8xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : !v
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<4x8xi32>
  %0 = linalg.broadcast ins(%r : !v) outs(%e : tensor<4x8xi32>) dimensions = [1]
  %1 = arith.addi %0, %s : tensor<4x8xi32>
  return %1 : tensor<4x8xi32>
}

// CHECK-LABEL: func @stops_where_the_value_is_smallest(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<4xi32>
func.func @stops_where_the_value_is_smallest(%a: tensor<8xi32>) -> tensor<4x8xi32> {
  %e = tensor.empty() : tensor<4x8xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<8xi32>
  %0 = tensor.extract_slice %r[2] [4] [1] : tensor<8xi32> to !v
  %1 = linalg.broadcast ins(%0 : !v) outs(%e : tensor<4x8xi32>) dimensions = [1]
  return %1 : tensor<4x8xi32>
}

// CHECK-LABEL: func @twelve_levels(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @twelve_levels(%v0: !v, %m1: !m, %v2: !v, %m3: !m, %v4: !v, %m5: !m, %v6: !v,
                         %m7: !m, %v8: !v, %m9: !m, %v10: !v, %m11: !m, %v12: !v) -> !v {
  %r0 = dtensor.all_reduce sum %v0 on #mesh [x] : !v
  %r1 = dtensor.all_reduce sum %m1 on #mesh [x] : !m
  %t1 = tensor.expand_shape %r0 [[0, 1]] output_shape [2, 2] : !v into !m
  %s1 = arith.addi %t1, %r1 : !m
  %r2 = dtensor.all_reduce sum %v2 on #mesh [x] : !v
  %t2 = tensor.collapse_shape %s1 [[0, 1]] : !m into !v
  %s2 = arith.addi %t2, %r2 : !v
  %r3 = dtensor.all_reduce sum %m3 on #mesh [x] : !m
  %t3 = tensor.expand_shape %s2 [[0, 1]] output_shape [2, 2] : !v into !m
  %s3 = arith.addi %t3, %r3 : !m
  %r4 = dtensor.all_reduce sum %v4 on #mesh [x] : !v
  %t4 = tensor.collapse_shape %s3 [[0, 1]] : !m into !v
  %s4 = arith.addi %t4, %r4 : !v
  %r5 = dtensor.all_reduce sum %m5 on #mesh [x] : !m
  %t5 = tensor.expand_shape %s4 [[0, 1]] output_shape [2, 2] : !v into !m
  %s5 = arith.addi %t5, %r5 : !m
  %r6 = dtensor.all_reduce sum %v6 on #mesh [x] : !v
  %t6 = tensor.collapse_shape %s5 [[0, 1]] : !m into !v
  %s6 = arith.addi %t6, %r6 : !v
  %r7 = dtensor.all_reduce sum %m7 on #mesh [x] : !m
  %t7 = tensor.expand_shape %s6 [[0, 1]] output_shape [2, 2] : !v into !m
  %s7 = arith.addi %t7, %r7 : !m
  %r8 = dtensor.all_reduce sum %v8 on #mesh [x] : !v
  %t8 = tensor.collapse_shape %s7 [[0, 1]] : !m into !v
  %s8 = arith.addi %t8, %r8 : !v
  %r9 = dtensor.all_reduce sum %m9 on #mesh [x] : !m
  %t9 = tensor.expand_shape %s8 [[0, 1]] output_shape [2, 2] : !v into !m
  %s9 = arith.addi %t9, %r9 : !m
  %r10 = dtensor.all_reduce sum %v10 on #mesh [x] : !v
  %t10 = tensor.collapse_shape %s9 [[0, 1]] : !m into !v
  %s10 = arith.addi %t10, %r10 : !v
  %r11 = dtensor.all_reduce sum %m11 on #mesh [x] : !m
  %t11 = tensor.expand_shape %s10 [[0, 1]] output_shape [2, 2] : !v into !m
  %s11 = arith.addi %t11, %r11 : !m
  %r12 = dtensor.all_reduce sum %v12 on #mesh [x] : !v
  %t12 = tensor.collapse_shape %s11 [[0, 1]] : !m into !v
  %s12 = arith.addi %t12, %r12 : !v
  return %s12 : !v
}
