// RUN: dtensor-opt %s --dtensor-to-stablehlo -split-input-file -verify-diagnostics

// expected-error @below {{cannot be converted to StableHLO: run --dtensor-partition first}}
func.func @global(%a: tensor<4xf32> {dtensor.layout = #dtensor.layout<#dtensor.mesh<x = 2>, [x]>}) {
  return
}

// -----

// expected-error @below {{shapes must be static, but it has 'tensor<?xf32>'}}
func.func @dynamic(%a: tensor<?xf32>) {
  return
}

// -----

func.func @wide(%a: i64) {
  // expected-error @below {{StableHLO: that has no type for 'i128'}}
  %0 = arith.extsi %a : i64 to i128
  return
}

// -----

func.func @effect_in_a_loop(%holds: i1, %count: index) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %count step %c1 {
    // expected-error @below {{'cf.assert' op cannot be converted to StableHLO: it may have a side effect}}
    cf.assert %holds, "fails"
  }
  return
}

// -----

func.func @rounding_mode(%a: f32) -> bf16 {
  // expected-error @below {{'arith.truncf' op cannot be converted to StableHLO: it has no such op}}
  %0 = arith.truncf %a toward_zero : f32 to bf16
  return %0 : bf16
}

// -----

func.func @loop_for_each_element(%a: tensor<4xi32>) -> tensor<4xi32> {
  %c1 = arith.constant 1 : i32
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%a : tensor<4xi32>) {
  ^bb0(%count: i32):
    // expected-error @below {{it has no such op for the region of 'linalg.generic'}}
    %1 = scf.for %i = %c1 to %count step %c1 iter_args(%product = %c1) -> i32 : i32 {
      %2 = arith.muli %product, %i : i32
      scf.yield %2 : i32
    }
    linalg.yield %1 : i32
  } -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// -----

func.func @diagonal(%a: tensor<4xf32>, %b: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{it must write every element of its results}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<4xf32>) outs(%b : tensor<4x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

func.func @captured_by_a_comparator(%a: tensor<4xi32>, %mask: i32) -> tensor<4xi32> {
  // expected-error @below {{its region may read only constants from outside}}
  %0 = dtensor.sort %a along 0 {
  ^bb0(%lhs: i32, %rhs: i32):
    %key = arith.andi %lhs, %mask : i32
    %less = arith.cmpi slt, %key, %rhs : i32
    dtensor.yield %less : i1
  } : tensor<4xi32>
  return %0 : tensor<4xi32>
}

// -----

func.func @dynamic_stride(%a: tensor<8xf32>, %step: index) -> tensor<2xf32> {
  // expected-error @below {{strides must be static}}
  %0 = tensor.extract_slice %a[0] [2] [%step] : tensor<8xf32> to tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @first() attributes {dtensor.per_device, dtensor.mesh = #dtensor.mesh<x = 2>} {
  return
}
// expected-error @below {{XLA runs a program on one mesh, but this is on #dtensor.mesh<x = 4>}}
func.func @second() attributes {dtensor.per_device, dtensor.mesh = #dtensor.mesh<x = 4>} {
  return
}

// -----

// expected-error @below {{a module may hold only functions}}
module @inner {
}
func.func @main() {
  return
}
