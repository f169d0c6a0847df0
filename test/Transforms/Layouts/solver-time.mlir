// A slow device shares out the product. Slow links, or counting bytes, leave it whole.
// RUN: dtensor-opt %s --dtensor-partition="device-flops=1e6 bandwidth=1e9" | FileCheck %s --check-prefix=SPLIT
// RUN: dtensor-run --check --partition-options="device-flops=1e6 bandwidth=1e9" %s
// SPLIT: linalg.matmul {{.*}} -> tensor<4x16xf32>
// SPLIT: dtensor.all_gather

// RUN: dtensor-opt %s --dtensor-partition | FileCheck %s --check-prefix=WHOLE
// RUN: dtensor-opt %s --dtensor-partition="device-flops=1e6 bandwidth=1e9,x:1e3" | FileCheck %s --check-prefix=WHOLE
// RUN: dtensor-opt %s --dtensor-partition="device-flops=1e6 bandwidth=1e9 latency=x:1" | FileCheck %s --check-prefix=WHOLE
// WHOLE: linalg.matmul ins(%arg0, %arg1 {{.*}} -> tensor<16x16xf32>
// WHOLE-NEXT: return

// RUN: not dtensor-opt %s --dtensor-partition=bandwidth=fast 2>&1 | FileCheck %s --check-prefix=WORD
// WORD: error: the machine's bandwidth must be a number that is not negative, but is 'fast'
// RUN: not dtensor-opt %s --dtensor-partition=latency=x:-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: the machine's latency.x must be a number that is not negative, but is '-1'
// RUN: not dtensor-opt %s --dtensor-partition=device-flops=1e6 2>&1 | FileCheck %s --check-prefix=NO-LINK
// NO-LINK: error: a model of the machine needs a positive bandwidth for axis "x"
// RUN: not dtensor-opt %s --dtensor-partition=bandwidth=1e9 2>&1 | FileCheck %s --check-prefix=NO-FLOPS
// NO-FLOPS: error: a model of the machine needs a positive device-flops
// RUN: not dtensor-opt %s --dtensor-solve-layouts=memory-price=-1 2>&1 | FileCheck %s --check-prefix=PRICE
// PRICE: error: memory-price must be a number that is not negative

#mesh = #dtensor.mesh<x = 4>
#whole = #dtensor.layout<#mesh, [_, _]>
!t = tensor<16x16xf32>

func.func @main(%a: !t {dtensor.layout = #whole}, %b: !t {dtensor.layout = #whole}) -> (!t {dtensor.layout = #whole}) {
  %zero = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%a, %b : !t, !t) outs(%zero : !t) -> !t
  return %0 : !t
}
