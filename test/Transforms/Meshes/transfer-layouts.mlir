// RUN: dtensor-opt %s --dtensor-layout-propagation | FileCheck %s
// RUN: dtensor-run --all --check %s

// CHECK-DAG: #[[$A:.*]] = #dtensor.mesh<"a"
// CHECK-DAG: #[[$B:.*]] = #dtensor.mesh<"b"
#a = #dtensor.mesh<"a", x = 2, y = 2>
#b = #dtensor.mesh<"b", y = 3, x = 2>
!t = tensor<6x6xf32>

// An open dim takes an axis of the same name and size: x, but not y.
// CHECK: dtensor.send %arg0 "forward" to #[[$B]] from <#[[$A]], [x, y]>
// CHECK: dtensor.recv "forward" <#[[$B]], [x, _]>
func.func @forward(%t: !t {dtensor.layout = #dtensor.layout<#a, [x, y]>}) {
  dtensor.send %t "forward" to #b : !t
  return
}
func.func @forward_end() -> !t {
  %0 = dtensor.recv "forward" <#b, [?, ?]> : !t
  return %0 : !t
}

// CHECK: @backward({{.*}}#dtensor.layout<#[[$A]], [_, x]>
// CHECK: dtensor.send %arg0 "backward" to #[[$B]] from <#[[$A]], [_, x]>
func.func @backward(%t: !t) attributes {dtensor.mesh = #a} {
  dtensor.send %t "backward" to #b : !t
  return
}
func.func @backward_end() -> !t {
  %0 = dtensor.recv "backward" <#b, [y, x]> : !t
  return %0 : !t
}

// What the receiving mesh wants counts for more than what the sender offers.
// CHECK: dtensor.recv "wanted" <#[[$B]], [_, x]>
func.func @wanted(%t: !t {dtensor.layout = #dtensor.layout<#a, [x, _]>}) {
  dtensor.send %t "wanted" to #b : !t
  return
}
func.func @wanted_end(%other: !t {dtensor.layout = #dtensor.layout<#b, [_, x]>}) -> !t {
  %0 = dtensor.recv "wanted" <#b, [?, ?]> : !t
  %1 = arith.addf %0, %other : !t
  return %1 : !t
}

// Closed layouts stay.
// CHECK: dtensor.send %arg0 "closed" to #[[$B]] from <#[[$A]], [_, y]>
// CHECK: dtensor.recv "closed" <#[[$B]], [_, _]>
func.func @closed(%t: !t {dtensor.layout = #dtensor.layout<#a, [x, _]>}) {
  dtensor.send %t "closed" to #b from <#a, [_, y]> : !t
  return
}
func.func @closed_end() -> !t {
  %0 = dtensor.recv "closed" <#b, [_, _]> : !t
  return %0 : !t
}
