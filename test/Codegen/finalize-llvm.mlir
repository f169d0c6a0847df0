// RUN: dtensor-opt %s --dtensor-finalize-llvm --reconcile-unrealized-casts \
// RUN:   | FileCheck %s --implicit-check-not=memref --implicit-check-not=@helper.entry

// CHECK-LABEL: llvm.func @step.entry(%arg0: !llvm.ptr)
// CHECK: llvm.call @step(
// CHECK: llvm.func internal @step(%arg0: !llvm.ptr, %arg1: !llvm.ptr)
func.func @step(%a: memref<f32>, %b: memref<f32>) {
  call @helper(%a, %b) : (memref<f32>, memref<f32>) -> ()
  return
}

func.func private @helper(%a: memref<f32>, %b: memref<f32>) {
  %0 = memref.load %a[] : memref<f32>
  memref.store %0, %b[] : memref<f32>
  return
}
