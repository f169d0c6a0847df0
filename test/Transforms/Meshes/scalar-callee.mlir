// RUN: dtensor-opt %s --dtensor-partition -verify-diagnostics

// A callee keeps its mesh even if it takes and returns only scalars.
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>

func.func private @on_b(%s: f32) -> f32 attributes {dtensor.mesh = #b} {
  // expected-error @below {{is on #dtensor.mesh<y = 3>, but has an operand on #dtensor.mesh<x = 2>}}
  %0 = arith.addf %s, %s : f32
  return %0 : f32
}

// expected-note @below {{that operand is made here}}
func.func @main(%s: f32 {dtensor.layout = #dtensor.layout<#a, []>}) -> f32 {
  %0 = call @on_b(%s) : (f32) -> f32
  return %0 : f32
}
