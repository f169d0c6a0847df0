// RUN: dtensor-opt %s --dtensor-undo-merge-const-across-mesh | FileCheck %s --implicit-check-not=arith.constant
// RUN: %stock-opt %s --pass-pipeline='builtin.module(dtensor-undo-merge-const-across-mesh)' \
// RUN:   | FileCheck %s --implicit-check-not=arith.constant

// The pass undoes CSE again, and changes nothing when it has nothing to undo.
// RUN: dtensor-opt %s --dtensor-undo-merge-const-across-mesh --cse --dtensor-undo-merge-const-across-mesh \
// RUN:   --dtensor-undo-merge-const-across-mesh | FileCheck %s --implicit-check-not=arith.constant

// RUN: dtensor-run --all --check %s
// RUN: dtensor-opt %s --dtensor-undo-merge-const-across-mesh --canonicalize --cse | dtensor-run --all --check

#a = #dtensor.mesh<"a", x = 2>
#b = #dtensor.mesh<"b", x = 2, devices = [2, 3]>
#on_a = #dtensor.layout<#a, [x]>
#on_b = #dtensor.layout<#b, [x]>
!t = tensor<4xi32>

// CHECK-LABEL: @users_a_b_b
// CHECK: %[[A:.*]] = arith.constant dense<[1, 2, 3, 4]>
// CHECK: %[[B:.*]] = arith.constant dense<[1, 2, 3, 4]>
// CHECK: dtensor.layout %[[A]] <
// CHECK: dtensor.layout %[[B]] <
// CHECK: dtensor.layout %[[B]] <
func.func @users_a_b_b(%x: !t {dtensor.layout = #on_a}) -> (!t, !t, !t) {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  %0 = dtensor.layout %c as #on_a : !t
  %1 = dtensor.layout %c as #on_b : !t
  %2 = dtensor.layout %c <#b, [_]> : !t
  return %0, %1, %2 : !t, !t, !t
}

// From here on, the users carry no layout.
// CHECK-LABEL: @users_b_a_b
// CHECK: %[[A:.*]] = arith.constant
// CHECK: %[[B:.*]] = arith.constant
// CHECK: arith.addi %arg1, %[[B]] :
// CHECK: arith.addi %arg0, %[[A]] :
// CHECK: arith.muli %arg1, %[[B]] :
func.func @users_b_a_b(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t, !t) {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  %0 = arith.addi %y, %c : !t
  %1 = arith.addi %x, %c : !t
  %2 = arith.muli %y, %c : !t
  return %0, %1, %2 : !t, !t, !t
}

// CHECK-LABEL: @users_b_b_a
// CHECK: %[[A:.*]] = arith.constant
// CHECK: %[[B:.*]] = arith.constant
// CHECK: arith.addi %arg1, %[[B]] :
// CHECK: arith.muli %arg1, %[[B]] :
// CHECK: arith.addi %arg0, %[[A]] :
func.func @users_b_b_a(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t, !t) {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  %0 = arith.addi %y, %c : !t
  %1 = arith.muli %y, %c : !t
  %2 = arith.addi %x, %c : !t
  return %0, %1, %2 : !t, !t, !t
}

// CHECK-LABEL: @results_on_three_meshes
// CHECK: %[[A:.*]] = arith.constant
// CHECK: %[[B:.*]] = arith.constant
// CHECK: %[[C:.*]] = arith.constant
// CHECK: return %[[A]], %[[B]], %[[C]], %[[A]] :
func.func @results_on_three_meshes() -> (!t {dtensor.layout = #on_a}, !t {dtensor.layout = #on_b},
    !t {dtensor.layout = #dtensor.layout<#dtensor.mesh<z = 3>, [z]>}, !t {dtensor.layout = #on_a}) {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  return %c, %c, %c, %c : !t, !t, !t, !t
}

// CHECK-LABEL: @made_from_constants
// CHECK: %[[A:.*]] = arith.constant 7
// CHECK: %[[B:.*]] = arith.constant 7
// CHECK: %[[SPLAT_A:.*]] = tensor.splat %[[A]] :
// CHECK: %[[SPLAT_B:.*]] = tensor.splat %[[B]] :
// CHECK: arith.addi %arg0, %[[SPLAT_A]] :
// CHECK: arith.addi %arg1, %[[SPLAT_B]] :
func.func @made_from_constants(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t) {
  %c = arith.constant 7 : i32
  %splat = tensor.splat %c : !t
  %0 = arith.addi %x, %splat : !t
  %1 = arith.addi %y, %splat : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @captured
// CHECK: %[[A:.*]] = arith.constant 7
// CHECK: %[[B:.*]] = arith.constant 7
// CHECK: arith.addi %{{.*}}, %[[A]] :
// CHECK: arith.muli %{{.*}}, %[[B]] :
func.func @captured(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t) {
  %c = arith.constant 7 : i32
  %0 = linalg.map ins(%x : !t) outs(%x : !t) (%in: i32, %out: i32) {
    %sum = arith.addi %in, %c : i32
    linalg.yield %sum : i32
  }
  %1 = linalg.map ins(%y : !t) outs(%y : !t) (%in: i32, %out: i32) {
    %product = arith.muli %in, %c : i32
    linalg.yield %product : i32
  }
  return %0, %1 : !t, !t
}

// On one mesh it stays one constant, which is then made both whole and halved.
// RUN: dtensor-opt %s --dtensor-partition | FileCheck %s --check-prefix=LOCAL --implicit-check-not=dtensor.send \
// RUN:   --implicit-check-not=dtensor.all_gather
// LOCAL: @two_layouts_on_one_mesh() -> (tensor<4xi32> {{.*}}, tensor<2xi32>
// CHECK-LABEL: @two_layouts_on_one_mesh
// CHECK: arith.constant
func.func @two_layouts_on_one_mesh() -> (!t, !t) {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  %0 = dtensor.layout %c <#a, [_]> : !t
  %1 = dtensor.layout %c <#a, [x]> : !t
  return %0, %1 : !t, !t
}
