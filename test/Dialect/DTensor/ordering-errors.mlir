// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

func.func @scan_dim(%a: tensor<8xf32>, %zero: f32, %flag: i1) {
  // expected-error @below {{dim 1 is out of range}}
  %0 = dtensor.scan %a, %zero along 1 {
  ^bb0(%sum: f32, %element: f32):
    dtensor.yield %sum : f32
  } : tensor<8xf32>
  return
}

// -----

func.func @negative_scan_dim(%a: tensor<8xf32>, %zero: f32, %flag: i1) {
  // expected-error @below {{dim -1 is out of range}}
  %0 = dtensor.scan %a, %zero along -1 {
  ^bb0(%sum: f32, %element: f32):
    dtensor.yield %sum : f32
  } : tensor<8xf32>
  return
}

// -----

func.func @scan_arguments(%a: tensor<8xf32>, %zero: f32, %flag: i1) {
  // expected-error @below {{region}}
  %0 = dtensor.scan %a, %zero along 0 {
  ^bb0(%sum: f32):
    dtensor.yield %sum : f32
  } : tensor<8xf32>
  return
}

// -----

func.func @scan_yield(%a: tensor<8xf32>, %zero: f32, %flag: i1) {
  // expected-error @below {{region}}
  %0 = dtensor.scan %a, %zero along 0 {
  ^bb0(%sum: f32, %element: f32):
    dtensor.yield %flag : i1
  } : tensor<8xf32>
  return
}

// -----

func.func @longer(%a: tensor<8x2xi1>) {
  // expected-error @below {{is not the start of 'tensor<8x2xi1>' along dim 0}}
  %0:2 = dtensor.sort %a, %a along 0 {
  ^bb0(%p: i1, %q: i1, %r: i1, %s: i1):
    dtensor.yield %p : i1
  } : tensor<8x2xi1>, tensor<8x2xi1> -> tensor<9x2xi1>, tensor<9x2xi1>
  return
}

// -----

func.func @unequal(%a: tensor<8x2xi1>) {
  // expected-error @below {{is not the start of 'tensor<8x2xi1>' along dim 0}}
  %0:2 = dtensor.sort %a, %a along 0 {
  ^bb0(%p: i1, %q: i1, %r: i1, %s: i1):
    dtensor.yield %p : i1
  } : tensor<8x2xi1>, tensor<8x2xi1> -> tensor<3x2xi1>, tensor<4x2xi1>
  return
}

// -----

func.func @other_dim(%a: tensor<8x2xi1>) {
  // expected-error @below {{is not the start of 'tensor<8x2xi1>' along dim 0}}
  %0:2 = dtensor.sort %a, %a along 0 {
  ^bb0(%p: i1, %q: i1, %r: i1, %s: i1):
    dtensor.yield %p : i1
  } : tensor<8x2xi1>, tensor<8x2xi1> -> tensor<8x1xi1>, tensor<8x1xi1>
  return
}

// -----

func.func @other_element(%a: tensor<8x2xi1>) {
  // expected-error @below {{is not the start of 'tensor<8x2xi1>' along dim 0}}
  %0:2 = dtensor.sort %a, %a along 0 {
  ^bb0(%p: i1, %q: i1, %r: i1, %s: i1):
    dtensor.yield %p : i1
  } : tensor<8x2xi1>, tensor<8x2xi1> -> tensor<3x2xi1>, tensor<3x2xi8>
  return
}

// -----

func.func @lower_rank(%a: tensor<8x2xi1>) {
  // expected-error @below {{needs a result of the same rank for each operand}}
  %0:2 = dtensor.sort %a, %a along 0 {
  ^bb0(%p: i1, %q: i1, %r: i1, %s: i1):
    dtensor.yield %p : i1
  } : tensor<8x2xi1>, tensor<8x2xi1> -> tensor<i1>, tensor<i1>
  return
}

// -----

func.func @too_few_results(%a: tensor<8x2xi1>) {
  // expected-error @below {{needs a result of the same rank for each operand}}
  %0:1 = dtensor.sort %a, %a along 0 {
  ^bb0(%p: i1, %q: i1, %r: i1, %s: i1):
    dtensor.yield %p : i1
  } : tensor<8x2xi1>, tensor<8x2xi1> -> tensor<3x2xi1>
  return
}
