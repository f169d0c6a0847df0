// RUN: split-file --leading-lines %s %t

// RUN: not dtensor-opt --dtensor-partition %t/axis.mlir 2>&1 | FileCheck %s --check-prefix=AXIS --implicit-check-not=error:
// RUN: not dtensor-run %t/axis.mlir 2>&1 | FileCheck %s --check-prefix=AXIS --implicit-check-not=error:
// RUN: not dtensor-run %t/dynamic.mlir 2>&1 | FileCheck %s --check-prefix=DYNAMIC
// RUN: not dtensor-run %t/recursive.mlir 2>&1 | FileCheck %s --check-prefix=RECURSIVE

// RUN: not dtensor-run %t/missing.mlir 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: cannot open input file '{{.*}}missing.mlir'
// RUN: not dtensor-run %t/two.mlir 2>&1 | FileCheck %s --check-prefix=ENTRY
// ENTRY: error: there is no function 'main' to run; the public functions are: first, second
// RUN: not dtensor-run --all --entry first %t/two.mlir 2>&1 | FileCheck %s --check-prefix=ALL
// ALL: error: --all cannot be combined with --entry or --outputs
// RUN: not dtensor-run --partition-options no-such-option=1 %t/two.mlir 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: bad partition options 'no-such-option=1'
// RUN: not dtensor-run --entry first --inputs %t/two.mlir %t/two.mlir 2>&1 | FileCheck %s --check-prefix=INPUTS
// INPUTS: error: {{.*}}two.mlir

//--- axis.mlir
func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  // AXIS: axis.mlir:[[@LINE+1]]:{{[0-9]+}}: error: {{.*}}axis "y" is not in #dtensor.mesh<x = 2>
  %0 = dtensor.relayout %a to <#dtensor.mesh<x = 2>, [y]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- dynamic.mlir
// DYNAMIC: dynamic.mlir:[[@LINE+1]]:1: error: cannot be run: argument 0 is not a scalar or a tensor of static shape
func.func @main(%a: tensor<?xf32>) {
  return
}

//--- recursive.mlir
func.func @main() {
  // RECURSIVE: recursive.mlir:[[@LINE+1]]:3: error: 'func.call' op cannot be run: its callee is recursive or has no body
  call @main() : () -> ()
  return
}

//--- two.mlir
func.func @first() {
  return
}

func.func @second() {
  return
}
