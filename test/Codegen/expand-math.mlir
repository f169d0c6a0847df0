// RUN: dtensor-opt %s --dtensor-expand-math | FileCheck %s

// CHECK-LABEL: @polynomials
// CHECK-NOT: math.{{exp|tanh}}
// CHECK: math.fma
// CHECK-NOT: math.{{exp|tanh}}
func.func @polynomials(%a: f32, %b: bf16) -> (f32, bf16) {
  %0 = math.exp %a : f32
  %1 = math.tanh %b : bf16
  return %0, %1 : f32, bf16
}

// CHECK-LABEL: @f64_stays_precise
// CHECK-NEXT: math.exp
// CHECK-NEXT: call @log1p
func.func @f64_stays_precise(%a: f64) -> f64 {
  %0 = math.exp %a : f64
  %1 = math.log1p %0 : f64
  return %1 : f64
}

// CHECK-LABEL: @division_is_guarded
// CHECK: %[[DIVISOR:.*]] = arith.select
// CHECK-NEXT: arith.divsi %{{.*}}, %[[DIVISOR]]
func.func @division_is_guarded(%a: i32, %b: i32) -> i32 {
  %0 = arith.divsi %a, %b : i32
  return %0 : i32
}

// CHECK-LABEL: @positive_constant_needs_no_guard
// CHECK-NEXT: arith.constant 3
// CHECK-NEXT: arith.remsi
func.func @positive_constant_needs_no_guard(%a: i32) -> i32 {
  %three = arith.constant 3 : i32
  %0 = arith.remsi %a, %three : i32
  return %0 : i32
}
