// RUN: not dtensor-run --check --entry rounding %s 2>&1 | FileCheck %s --check-prefix=ROUNDING
// RUN: dtensor-run --check --entry rounding --tolerance 2 %s
// RUN: not dtensor-run --check --entry drift %s 2>&1 | FileCheck %s --check-prefix=DRIFT

#mesh = #dtensor.mesh<x = 2>

// The first sum of the second device loses its 1; a single device keeps it.
// ROUNDING-DAG: error: result 0 at [] is 0, expected 1
// ROUNDING-DAG: check FAILED
func.func @rounding() -> tensor<f32> {
  %values = arith.constant dense<[1.0e8, 0.0, -1.0e8, 1.0]> : tensor<4xf32>
  %a = dtensor.layout %values <#mesh, [x]> : tensor<4xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %0 = linalg.reduce { arith.addf } ins(%a : tensor<4xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

// The devices are said to hold copies, and do not.
// DRIFT-DAG: error: result 0
// DRIFT-DAG: check FAILED
func.func @drift() -> (index {dtensor.layout = #dtensor.layout<#mesh, []>}) {
  %0 = dtensor.coordinate on #mesh [x]
  return %0 : index
}
