// A limit that the plan meets changes nothing.
// RUN: dtensor-opt %s --dtensor-partition -o %t
// RUN: dtensor-opt %s --dtensor-partition=memory-limit=100000 | diff %t -
// RUN: dtensor-opt %s --dtensor-partition=combine=false -o %t
// RUN: dtensor-opt %t --dtensor-gather-again=share=0 | FileCheck %s --check-prefix=KEPT
// KEPT-COUNT-2: dtensor.all_gather
// KEPT-NOT: dtensor.all_gather

// The second gather survives the removal of common subexpressions.
// RUN: dtensor-opt %t --dtensor-gather-again --cse | FileCheck %s --check-prefix=AGAIN
// RUN: dtensor-opt %s --dtensor-partition="memory-limit=35000" | FileCheck %s --check-prefix=AGAIN
// RUN: dtensor-run --check --partition-options="memory-limit=35000" %s
// AGAIN: dtensor.all_gather %arg1
// AGAIN: dtensor.all_gather %arg2
// AGAIN: linalg.matmul
// AGAIN-NEXT: %[[AGAIN:.*]] = dtensor.all_gather %arg1
// AGAIN-NEXT: linalg.matmul ins(%{{.*}}, %[[AGAIN]] :

// RUN: dtensor-opt %s --dtensor-partition="memory-limit=35000" --dtensor-report=file=- -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=REPORT
// REPORT: keeping the gathered value would take too much memory
// REPORT: bytes sent: 36,864
// REPORT: peak memory: {{([12][0-9]|3[0-4]),[0-9]+}} (predicted)

// The budget applies to the plan that fits.
// RUN: not dtensor-opt %s --dtensor-partition="memory-limit=35000 max-bytes=24576" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BUDGET
// BUDGET: error: a device sends 36,864 bytes, which is more than the 24,576 allowed

// RUN: not dtensor-opt %s --dtensor-partition=memory-limit=1000 2>&1 | FileCheck %s --check-prefix=NO-FIT
// NO-FIT: error: no plan fits the memory limit of 1,000 bytes; the smallest peak found is {{[0-9,]+}} bytes
// NO-FIT: note: live at the peak: 4,096 bytes of

#mesh = #dtensor.mesh<x = 4>
#rows = #dtensor.layout<#mesh, [x, _]>
#whole = #dtensor.layout<#mesh, [_, _]>
!weight = tensor<64x64xf32>
!batch = tensor<8x64xf32>

// The weight %a is used first and last, and %b in between.
func.func @main(%x: !batch {dtensor.layout = #rows}, %a: !weight {dtensor.layout = #rows},
    %b: !weight {dtensor.layout = #rows}) -> (!batch {dtensor.layout = #rows}) {
  %zero = arith.constant dense<0.0> : !batch
  %wholeA = dtensor.relayout %a to #whole : !weight
  %0 = linalg.matmul ins(%x, %wholeA : !batch, !weight) outs(%zero : !batch) -> !batch
  %1 = math.sin %0 : !batch
  %2 = math.sin %1 : !batch
  %3 = math.sin %2 : !batch
  %4 = math.sin %3 : !batch
  %5 = math.sin %4 : !batch
  %6 = math.sin %5 : !batch
  %7 = math.sin %6 : !batch
  %8 = math.sin %7 : !batch
  %9 = math.sin %8 : !batch
  %10 = math.sin %9 : !batch
  %11 = math.sin %10 : !batch
  %12 = math.sin %11 : !batch
  %13 = math.sin %12 : !batch
  %14 = math.sin %13 : !batch
  %15 = math.sin %14 : !batch
  %16 = math.sin %15 : !batch
  %wholeB = dtensor.relayout %b to #whole : !weight
  %17 = linalg.matmul ins(%16, %wholeB : !batch, !weight) outs(%zero : !batch) -> !batch
  %18 = linalg.matmul ins(%17, %wholeA : !batch, !weight) outs(%zero : !batch) -> !batch
  return %18 : !batch
}
