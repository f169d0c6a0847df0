// RUN: dtensor-opt %s --dtensor-handle_cross_cluster_dependences | FileCheck %s --implicit-check-not=dtensor.send
// RUN: %stock-opt %s --pass-pipeline='builtin.module(dtensor-handle_cross_cluster_dependences)' \
// RUN:   | FileCheck %s --implicit-check-not=dtensor.send
// RUN: dtensor-run --all --check %s
// RUN: dtensor-opt %s --dtensor-handle_cross_cluster_dependences | dtensor-run --all --check

// CHECK-DAG: #[[$A:.*]] = #dtensor.mesh<"a"
// CHECK-DAG: #[[$B:.*]] = #dtensor.mesh<"b"
#a = #dtensor.mesh<"a", x = 2>
#b = #dtensor.mesh<"b", x = 2, devices = [2, 3]>
#on_a = #dtensor.layout<#a, [x]>
#on_b = #dtensor.layout<#b, [x]>
!t = tensor<4xi32>

// A made-up key avoids those that are taken.
// CHECK-LABEL: @copy
// CHECK-NEXT: dtensor.send %arg0 "copy.0"
// CHECK-NEXT: dtensor.recv "copy.0"
// CHECK-NEXT: dtensor.send %arg0 "copy.1" to #[[$B]] {dtensor.mesh = #[[$A]]}
// CHECK-NEXT: %[[COPY:.*]] = dtensor.recv "copy.1" <#[[$B]], [_]>
// CHECK-NEXT: return %[[COPY]]
func.func @copy(%x: !t {dtensor.layout = #on_a}) -> !t {
  dtensor.send %x "copy.0" to #b : !t
  %0 = dtensor.recv "copy.0" <#b, [x]> : !t
  %1 = dtensor.copy_to_mesh %x to <#b, [_]> : !t
  return %1 : !t
}

// CHECK-LABEL: @there_and_back
// CHECK-NEXT: dtensor.send %arg0 [[THERE:".*"]] to #[[$B]]
// CHECK-NEXT: %[[COPY:.*]] = dtensor.recv [[THERE]] <#[[$B]], [?]>
// CHECK-NEXT: dtensor.send %[[COPY]] [[BACK:".*"]] to #[[$A]]
// CHECK-NEXT: dtensor.recv [[BACK]] <#[[$A]], [x]>
func.func @there_and_back(%x: !t {dtensor.layout = #on_a}) -> !t {
  %0 = dtensor.relayout %x to <#b, [match]> : !t
  %1 = dtensor.copy_like %0 like %x : !t, !t
  return %1 : !t
}

// CHECK-LABEL: @result_elsewhere
// CHECK-NEXT: dtensor.send %arg0 [[KEY:".*"]] to #[[$B]]
// CHECK-NEXT: %[[COPY:.*]] = dtensor.recv [[KEY]] <#[[$B]], [x]>
// CHECK-NEXT: return %[[COPY]], %arg0
func.func @result_elsewhere(%x: !t {dtensor.layout = #on_a}) -> (!t {dtensor.layout = #on_b}, !t) {
  return %x, %x : !t, !t
}

// A value travels reduced, and is made partial once it has arrived.
// CHECK-LABEL: @partial
// CHECK-NEXT: dtensor.send
// CHECK-NEXT: %[[COPY:.*]] = dtensor.recv {{.*}} <#[[$B]], [_]>
// CHECK-NEXT: dtensor.relayout %[[COPY]] to <#[[$B]], [_], partial = sum[x]>
func.func @partial(%x: !t {dtensor.layout = #dtensor.layout<#a, [_], partial = sum[x]>}) -> !t {
  %0 = dtensor.copy_to_mesh %x to <#b, [_], partial = sum[x]> : !t
  return %0 : !t
}

// CHECK-LABEL: @scalar
// CHECK: dtensor.send {{.*}} : i32
// CHECK-NEXT: dtensor.recv {{.*}} <#[[$B]], []> : i32
func.func @scalar(%x: !t {dtensor.layout = #on_a}) -> i32 {
  %c3 = arith.constant 3 : index
  %last = tensor.extract %x[%c3] : !t
  %0 = dtensor.copy_to_mesh %last to <#b, []> : i32
  return %0 : i32
}

// One operand is on its target already, and the other can be made there.
// CHECK-LABEL: @nothing_crosses
// CHECK-COUNT-2: dtensor.copy_to_mesh
func.func @nothing_crosses(%x: !t {dtensor.layout = #on_a}) -> (!t, !t) {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  %0 = dtensor.copy_to_mesh %x to <#a, [_]> : !t
  %1 = dtensor.copy_to_mesh %c to #on_b : !t
  return %0, %1 : !t, !t
}
