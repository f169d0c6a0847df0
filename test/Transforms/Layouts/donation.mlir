// A donated argument and the result that replaces it have one layout.
// RUN: dtensor-opt %s --dtensor-partition | FileCheck %s
// RUN: dtensor-opt %s --dtensor-partition=solve=false | FileCheck %s
// RUN: dtensor-run --check --all %s
// RUN: sed 's/replaces = 1/replaces = 0/' %s | not dtensor-opt 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: error: result 1: "dtensor.replaces" must name a donated argument

#mesh = #dtensor.mesh<x = 4>
#rows = #dtensor.layout<#mesh, [x, _]>
#columns = #dtensor.layout<#mesh, [_, x]>
!t = tensor<8x8xf32>

// CHECK-LABEL: @both_open
// CHECK-SAME: %arg1: [[BLOCK:tensor<[0-9x]+f32>]] {{.*}} -> ([[BLOCK]]
func.func @both_open(%x: !t {dtensor.layout = #rows}, %w: !t {dtensor.donated}) -> !t {
  %0 = linalg.transpose ins(%w : !t) outs(%w : !t) permutation = [1, 0]
  %1 = arith.maximumf %0, %x : !t
  return %1 : !t
}

// CHECK-LABEL: @the_result_follows
// CHECK-SAME: -> (tensor<2x8xf32> {{.*}}, tensor<8x2xf32>
func.func @the_result_follows(%x: !t {dtensor.layout = #rows}, %w: !t {dtensor.donated, dtensor.layout = #columns})
    -> (!t, !t {dtensor.replaces = 1}) {
  %0 = math.absf %x : !t
  %1 = arith.negf %x : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @the_argument_follows
// CHECK-SAME: %arg1: tensor<8x2xf32>
func.func @the_argument_follows(%x: !t {dtensor.layout = #rows}, %w: !t {dtensor.donated})
    -> (!t, !t {dtensor.replaces = 1, dtensor.layout = #columns}) {
  %0 = arith.maximumf %x, %w : !t
  %1 = arith.negf %x : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @pinned_apart
// CHECK: dtensor.all_to_all
func.func @pinned_apart(%w: !t {dtensor.donated, dtensor.layout = #rows}) -> (!t {dtensor.layout = #columns}) {
  return %w : !t
}
