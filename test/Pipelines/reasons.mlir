// A reason is part of the program, so it survives text, bytecode and the loss of locations.
// RUN: dtensor-opt %s --dtensor-partition -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: dtensor-opt %t --emit-bytecode | dtensor-opt | diff %t -
// RUN: dtensor-opt %t --mlir-print-op-generic | dtensor-opt | diff %t -
// RUN: dtensor-opt %t --strip-debuginfo --dtensor-report=file=- -o /dev/null | FileCheck %s --check-prefix=REPORT
// RUN: sed 's/because #reason,/because/' %t | not dtensor-opt 2>&1 | FileCheck %s --check-prefix=TOO-FEW

// CHECK: #reason = #dtensor.reason<"a result has this layout", #dtensor.layout<#mesh, [x]>, #dtensor.layout<#mesh, [_]>>
// CHECK: dtensor.all_gather %arg0, %arg1 {{.*}} because #reason, #reason{{$}}
// REPORT-COUNT-2: unknown: tensor<2xf32> from [x] to [_]: a result has this layout
// TOO-FEW: error: "dtensor.reasons" must hold a #dtensor.reason for each operand

// The passes can be watched.
// RUN: env DTENSOR_DEBUG=plans,solver,statistics dtensor-opt %s --dtensor-partition -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DEBUG
// RUN: env DTENSOR_DEBUG=solvr dtensor-opt %s --dtensor-partition -o /dev/null 2>&1 | FileCheck %s --check-prefix=TYPO
// DEBUG: [solver] axis "x": {{[0-9]+}} variables change
// DEBUG: [statistics] solver: 6 variables, 4 edges
// DEBUG: [plans] chose the plan that sends 48 bytes
// TYPO: warning: DTENSOR_DEBUG has no topic 'solvr'

#mesh = #dtensor.mesh<x = 4>
#split = #dtensor.layout<#mesh, [x]>
#whole = #dtensor.layout<#mesh, [_]>
!t = tensor<8xf32>

func.func @main(%a: !t {dtensor.layout = #split}, %b: !t {dtensor.layout = #split})
    -> (!t {dtensor.layout = #whole}, !t {dtensor.layout = #whole}) {
  return %a, %b : !t, !t
}
