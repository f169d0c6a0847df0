// RUN: dtensor-opt %s --dtensor-handle_cross_cluster_dependences --dtensor-split-meshes \
// RUN:   --dtensor-verify-transfers --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s --input-file=%t.mlir --implicit-check-not='dtensor.{{send|recv|copy}}'
// RUN: %stock-opt %s --pass-pipeline='builtin.module(dtensor-partition)' -o %t.local.mlir

// The global program, the split one and the per-device one give the same values.
// RUN: dtensor-run --all --check --print %s > %t.out
// RUN: dtensor-run --all --check --print %t.mlir | diff %t.out -
// RUN: dtensor-run --all --check --print %t.local.mlir | diff %t.out -

// CHECK-DAG: #[[$A:.*]] = #dtensor.mesh<"a"
// CHECK-DAG: #[[$B:.*]] = #dtensor.mesh<"b"
#a = #dtensor.mesh<"a", x = 2>
#b = #dtensor.mesh<"b", x = 2, devices = [2, 3]>
#on_a = #dtensor.layout<#a, [x]>
#on_b = #dtensor.layout<#b, [x]>
!t = tensor<4xi32>

// Arguments and results keep their positions in the whole program.
// CHECK-LABEL: @positions.0
// CHECK-SAME: (%arg0: tensor<4xi32> {dtensor.index = 0 : {{[^%]*}}) -> (tensor<4xi32> {dtensor.index = 1 : i64})
// CHECK-SAME: attributes {dtensor.mesh = #[[$B]], dtensor.program = "positions"}
// CHECK-NEXT: dtensor.relayout %arg0 to <#[[$B]], [_]>
// CHECK-LABEL: @positions.1
// CHECK-SAME: (%arg0: tensor<4xi32> {dtensor.index = 1 : {{[^%]*}}) -> (tensor<4xi32> {dtensor.index = 0 : i64})
// CHECK-SAME: attributes {dtensor.mesh = #[[$A]], dtensor.program = "positions"}
func.func @positions(%y: !t {dtensor.layout = #on_b}, %x: !t {dtensor.layout = #on_a}) -> (!t, !t) {
  %0 = dtensor.copy_to_mesh %y to <#b, [_]> : !t
  return %x, %0 : !t, !t
}

// An argument with no layout is given to one mesh, which sends it on.
// CHECK-LABEL: @shared_argument.0
// CHECK-NEXT: dtensor.send %[[FREE:arg[0-9]]] [[$SHARED:".*"]] to
// CHECK-LABEL: @shared_argument.1
// CHECK-NEXT: dtensor.recv [[$SHARED]]
func.func @shared_argument(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}, %free: !t) -> (!t, !t) {
  %0 = arith.addi %y, %free : !t
  %1 = arith.addi %x, %free : !t
  return %0, %1 : !t, !t
}

// Each mesh counts the trips for itself, and carries only its own values.
// CHECK-LABEL: @for.0
// CHECK: scf.for {{.*}} -> (tensor<4xi32>) {
// CHECK-NEXT: dtensor.send
// CHECK-NEXT: dtensor.recv
// CHECK-LABEL: @for.1
// CHECK: scf.for {{.*}} -> (tensor<4xi32>) {
// CHECK-NEXT: dtensor.recv
// CHECK-NEXT: arith.addi
// CHECK-NEXT: dtensor.send
func.func @for(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %x, %q = %y) -> (!t, !t) {
    %0 = dtensor.copy_to_mesh %p to #on_b : !t
    %1 = arith.addi %0, %q : !t
    %2 = dtensor.copy_to_mesh %1 to #on_a : !t
    scf.yield %2, %0 : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: @bound_from_data.0
// CHECK: dtensor.send %[[END:.*]] "{{.*}} : index
// CHECK-NEXT: scf.for {{.*}} to %[[END]] step %{{[^ ]*}} {
// CHECK-NEXT: dtensor.send
// CHECK-LABEL: @bound_from_data.1
// CHECK: %[[END:.*]] = dtensor.recv {{.*}} : index
// CHECK-NEXT: scf.for {{.*}} to %[[END]] step
// CHECK-NEXT: dtensor.recv
func.func @bound_from_data(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.extract %x[%c1] : !t
  %end = arith.index_cast %count : i32 to index
  %r = scf.for %i = %c0 to %end step %c1 iter_args(%sum = %y) -> !t {
    %0 = dtensor.copy_to_mesh %x to #on_b : !t
    %1 = arith.addi %0, %sum : !t
    scf.yield %1 : !t
  }
  return %r : !t
}

// CHECK-LABEL: @while.0
// CHECK: scf.while
// CHECK: dtensor.send %[[GO:.*]] "{{.*}} : i1
// CHECK-NEXT: scf.condition(%[[GO]])
// CHECK: dtensor.send
// CHECK-LABEL: @while.1
// CHECK: scf.while
// CHECK-NEXT: %[[GO:.*]] = dtensor.recv {{.*}} : i1
// CHECK-NEXT: scf.condition(%[[GO]])
// CHECK: dtensor.recv
func.func @while(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> !t {
  %c3 = arith.constant 3 : index
  %limit = arith.constant 20 : i32
  %step = arith.constant dense<5> : !t
  %r:2 = scf.while (%p = %x, %q = %y) : (!t, !t) -> (!t, !t) {
    %last = tensor.extract %p[%c3] : !t
    %go = arith.cmpi slt, %last, %limit : i32
    scf.condition(%go) %q, %p : !t, !t
  } do {
  ^bb0(%q: !t, %p: !t):
    %0 = arith.addi %p, %step : !t
    %1 = dtensor.copy_to_mesh %0 to #on_b : !t
    %2 = arith.addi %q, %1 : !t
    scf.yield %0, %2 : !t, !t
  }
  return %r#0 : !t
}

// The trips take both sides. Each mesh computes a condition of integers.
// CHECK-LABEL: @if.0
// CHECK: arith.cmpi
// CHECK-NEXT: scf.if %{{[^ ]*}} {
// CHECK-NEXT: arith.addi
// CHECK-NEXT: dtensor.send
// CHECK-LABEL: @if.1
// CHECK: arith.cmpi
// CHECK-NEXT: scf.if {{.*}} -> (tensor<4xi32>) {
// CHECK-NEXT: dtensor.recv
func.func @if(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%q = %y) -> !t {
    %taken = arith.cmpi eq, %i, %c1 : index
    %next = scf.if %taken -> !t {
      %twice = arith.addi %x, %x : !t
      %0 = dtensor.copy_to_mesh %twice to #on_b : !t
      %1 = arith.subi %q, %0 : !t
      scf.yield %1 : !t
    } else {
      %0 = arith.muli %q, %q : !t
      scf.yield %0 : !t
    }
    scf.yield %next : !t
  }
  return %r : !t
}

// Two meshes might round a float differently, so one decides for both.
// CHECK-LABEL: @float_condition.0
// CHECK: %[[TAKEN:.*]] = arith.cmpf
// CHECK-NEXT: dtensor.send %[[TAKEN]]
// CHECK-NEXT: scf.if
// CHECK-NEXT: arith.addi
// CHECK-NEXT: dtensor.send
// CHECK-LABEL: @float_condition.1
// CHECK-NEXT: %[[TAKEN:.*]] = dtensor.recv {{.*}} : i1
// CHECK-NEXT: scf.if %[[TAKEN]]
// CHECK-NEXT: dtensor.recv
func.func @float_condition(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}, %s: f32) -> !t {
  %one = arith.constant 1.0 : f32
  %e = math.exp %s : f32
  %taken = arith.cmpf ogt, %e, %one : f32
  %r = scf.if %taken -> !t {
    %twice = arith.addi %x, %x : !t
    %0 = dtensor.copy_to_mesh %twice to #on_b : !t
    scf.yield %0 : !t
  } else {
    scf.yield %y : !t
  }
  return %r : !t
}

// CHECK-LABEL: @switch.0
// CHECK: case 0 {
// CHECK-NEXT: dtensor.send
// CHECK: case 2 {
// CHECK-NEXT: dtensor.recv
// CHECK-LABEL: @switch.1
// CHECK: case 0 {
// CHECK-NEXT: dtensor.recv
// CHECK: case 2 {
// CHECK-NEXT: dtensor.send
func.func @switch(%x: !t {dtensor.layout = #on_a}, %y: !t {dtensor.layout = #on_b}) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %x, %q = %y) -> (!t, !t) {
    %next:2 = scf.index_switch %i -> !t, !t
    case 0 {
      %0 = dtensor.copy_to_mesh %p to #on_b : !t
      scf.yield %p, %0 : !t, !t
    }
    case 2 {
      %0 = dtensor.copy_to_mesh %q to #on_a : !t
      scf.yield %0, %y : !t, !t
    }
    default {
      %0 = arith.muli %q, %q : !t
      scf.yield %p, %0 : !t, !t
    }
    scf.yield %next#0, %next#1 : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}
