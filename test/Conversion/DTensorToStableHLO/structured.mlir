// The forms that structured ops take. The Python tests run these functions through XLA.
// RUN: dtensor-opt %s --dtensor-to-stablehlo | FileCheck %s
// RUN: dtensor-run --check --all %s

// CHECK-LABEL: @product_onto_a_start
// CHECK-NEXT: %[[DOT:.*]] = "stablehlo.dot_general"(%arg0, %arg1)
// CHECK-SAME: lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [1]
// CHECK-SAME: precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision DEFAULT>]
// CHECK-NEXT: %[[SWAPPED:.*]] = "stablehlo.transpose"(%[[DOT]])
// CHECK-NEXT: "stablehlo.add"(%arg2, %[[SWAPPED]])
func.func @product_onto_a_start(%a: tensor<5x3xf32>, %b: tensor<4x5xf32>, %c: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %0 = linalg.contract
      indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (j, i)>]
      {dtensor.precision = ["highest", "default"]}
      ins(%a, %b : tensor<5x3xf32>, tensor<4x5xf32>) outs(%c : tensor<4x3xf32>) -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}

// CHECK-LABEL: @depthwise
// CHECK: "stablehlo.convolution"{{.*}} feature_group_count = 3
func.func @depthwise(%image: tensor<2x9x9x3xf32>, %kernel: tensor<2x2x3x2xf32>, %start: tensor<2x3x3x3x2xf32>) -> tensor<2x3x3x3x2xf32> {
  %0 = linalg.depthwise_conv_2d_nhwc_hwcm {strides = dense<2> : tensor<2xi64>, dilations = dense<2> : tensor<2xi64>}
      ins(%image, %kernel : tensor<2x9x9x3xf32>, tensor<2x2x3x2xf32>) outs(%start : tensor<2x3x3x3x2xf32>) -> tensor<2x3x3x3x2xf32>
  return %0 : tensor<2x3x3x3x2xf32>
}

// CHECK-LABEL: @convolution_without_features
// CHECK: "stablehlo.convolution"
func.func @convolution_without_features(%image: tensor<9xi32>, %kernel: tensor<3xi32>, %start: tensor<7xi32>) -> tensor<7xi32> {
  %0 = linalg.conv_1d ins(%image, %kernel : tensor<9xi32>, tensor<3xi32>) outs(%start : tensor<7xi32>) -> tensor<7xi32>
  return %0 : tensor<7xi32>
}

// CHECK-LABEL: @unsigned_pool
// CHECK: "stablehlo.reduce_window"
// CHECK: "stablehlo.maximum"{{.*}} -> tensor<ui8>
func.func @unsigned_pool(%image: tensor<1x6x6x2xi8>, %start: tensor<1x2x2x2xi8>) -> tensor<1x2x2x2xi8> {
  %window = tensor.empty() : tensor<2x2xi8>
  %0 = linalg.pooling_nhwc_max_unsigned {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%image, %window : tensor<1x6x6x2xi8>, tensor<2x2xi8>) outs(%start : tensor<1x2x2x2xi8>) -> tensor<1x2x2x2xi8>
  return %0 : tensor<1x2x2x2xi8>
}

// CHECK-LABEL: @softmax
// CHECK-COUNT-2: "stablehlo.reduce"
// CHECK-NOT: stablehlo.while
func.func @softmax(%a: tensor<3x64xf32>) -> tensor<3x64xf32> {
  %empty = tensor.empty() : tensor<3x64xf32>
  %0 = linalg.softmax dimension(1) ins(%a : tensor<3x64xf32>) outs(%empty : tensor<3x64xf32>) -> tensor<3x64xf32>
  return %0 : tensor<3x64xf32>
}

// CHECK-LABEL: @difference
// CHECK: "stablehlo.negate"
// CHECK: "stablehlo.reduce"
func.func @difference(%a: tensor<3x64xi32>, %start: tensor<3xi32>) -> tensor<3xi32> {
  %0 = linalg.reduce ins(%a : tensor<3x64xi32>) outs(%start : tensor<3xi32>) dimensions = [1] (%in: i32, %total: i32) {
    %1 = arith.subi %total, %in : i32
    linalg.yield %1 : i32
  }
  return %0 : tensor<3xi32>
}

// Horner's rule depends on the order of its terms.
// CHECK-LABEL: @in_sequence
// CHECK: "stablehlo.while"
// CHECK-NOT: stablehlo.reduce
func.func @in_sequence(%a: tensor<7x2x6xi32>, %start: tensor<2xi32>) -> tensor<2xi32> {
  %base = arith.constant 3 : i32
  %0 = linalg.reduce ins(%a : tensor<7x2x6xi32>) outs(%start : tensor<2xi32>) dimensions = [0, 2] (%digit: i32, %number: i32) {
    %1 = arith.muli %number, %base : i32
    %2 = arith.addi %1, %digit : i32
    linalg.yield %2 : i32
  }
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: @subscripts
// CHECK-DAG: "stablehlo.reverse"
// CHECK-DAG: "stablehlo.gather"
func.func @subscripts(%a: tensor<8x8xf32>, %b: tensor<4x2xf32>, %c: tensor<2x2xf32>) -> tensor<4x2xf32> {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (7 - i, 2 * j + 3)>, affine_map<(i, j) -> (j, j)>,
                       affine_map<(i, j) -> ((i + j) mod 3, j floordiv 2)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%a, %c, %a : tensor<8x8xf32>, tensor<2x2xf32>, tensor<8x8xf32>) outs(%b : tensor<4x2xf32>) {
  ^bb0(%x: f32, %y: f32, %z: f32, %out: f32):
    %1 = math.fma %x, %y, %z : f32
    %2 = arith.subf %1, %out : f32
    linalg.yield %2 : f32
  } -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// A guarded read may be out of bounds, where a dynamic slice would be shifted.
// CHECK-LABEL: @guarded_read
// CHECK-NOT: stablehlo.dynamic_slice
// CHECK: "stablehlo.gather"
func.func @guarded_read(%a: tensor<6xf32>, %seed: index) -> tensor<6xf32> {
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %shift = arith.ori %seed, %c1 : index
  %0 = tensor.generate {
  ^bb0(%i: index):
    %at = arith.addi %i, %shift : index
    %inside = arith.cmpi ult, %at, %c6 : index
    %1 = scf.if %inside -> f32 {
      %2 = tensor.extract %a[%at] : tensor<6xf32>
      scf.yield %2 : f32
    } else {
      %zero = arith.constant 0.0 : f32
      scf.yield %zero : f32
    }
    tensor.yield %1 : f32
  } : tensor<6xf32>
  return %0 : tensor<6xf32>
}

// CHECK-LABEL: @strided_update
// CHECK: "stablehlo.dynamic_update_slice"
func.func @strided_update(%a: tensor<3xi32>, %b: tensor<4x9xi32>, %seed: index) -> tensor<4x9xi32> {
  %c3 = arith.constant 3 : index
  %row = arith.andi %seed, %c3 : index
  %0 = tensor.insert_slice %a into %b[%row, 1] [1, 3] [1, 3] : tensor<3xi32> into tensor<4x9xi32>
  return %0 : tensor<4x9xi32>
}

// CHECK-LABEL: @packing
// CHECK: "stablehlo.transpose"
func.func @packing(%a: tensor<7x6xf32>) -> tensor<2x3x4x2xf32> {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : tensor<2x3x4x2xf32>
  %0 = linalg.pack %a padding_value(%one : f32) inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %empty
      : tensor<7x6xf32> -> tensor<2x3x4x2xf32>
  return %0 : tensor<2x3x4x2xf32>
}

// The first region computes what it passes on, so the loop is rotated.
// CHECK-LABEL: @do_while
// CHECK: "stablehlo.add"
// CHECK: "stablehlo.while"
func.func @do_while(%a: tensor<3xi32>) -> (tensor<3xi32>, i32) {
  %c1 = arith.constant 1 : i32
  %c5 = arith.constant 5 : i32
  %0:2 = scf.while (%count = %c1, %value = %a) : (i32, tensor<3xi32>) -> (tensor<3xi32>, i32) {
    %next = arith.addi %count, %c1 : i32
    %goes = arith.cmpi slt, %next, %c5 : i32
    scf.condition(%goes) %value, %next : tensor<3xi32>, i32
  } do {
  ^bb0(%value: tensor<3xi32>, %count: i32):
    %doubled = arith.addi %value, %value : tensor<3xi32>
    scf.yield %count, %doubled : i32, tensor<3xi32>
  }
  return %0#0, %0#1 : tensor<3xi32>, i32
}

// CHECK-LABEL: @switch
// CHECK: "stablehlo.case"
func.func @switch(%a: tensor<8xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0 : i32
  %0 = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %zero) -> i32 {
    %element = tensor.extract %a[%i] : tensor<8xi32>
    %1 = scf.index_switch %i -> i32
    case 5 {
      %2 = arith.muli %total, %element : i32
      scf.yield %2 : i32
    }
    case 2 {
      scf.yield %element : i32
    }
    default {
      %2 = arith.addi %total, %element : i32
      scf.yield %2 : i32
    }
    scf.yield %1 : i32
  }
  return %0 : i32
}

// The combiner does not commute, which XLA's own scan would not heed.
// CHECK-LABEL: @last_non_zero
// CHECK-NOT: stablehlo.reduce_window
// CHECK-COUNT-20: "stablehlo.pad"
func.func @last_non_zero(%a: tensor<2x700xi32>) -> (tensor<2x700xi32>, tensor<2x700xi32>) {
  %zero = arith.constant 0 : i32
  %0 = dtensor.scan %a, %zero along 1 {
  ^bb0(%seen: i32, %element: i32):
    %isSet = arith.cmpi ne, %element, %zero : i32
    %next = arith.select %isSet, %element, %seen : i32
    dtensor.yield %next : i32
  } : tensor<2x700xi32>
  %1 = dtensor.scan %a, %zero along 1 reverse {
  ^bb0(%seen: i32, %element: i32):
    %isSet = arith.cmpi ne, %element, %zero : i32
    %next = arith.select %isSet, %element, %seen : i32
    dtensor.yield %next : i32
  } : tensor<2x700xi32>
  return %0, %1 : tensor<2x700xi32>, tensor<2x700xi32>
}
