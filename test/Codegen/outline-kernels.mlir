// RUN: dtensor-opt %s --dtensor-outline-kernels | FileCheck %s --implicit-check-not=linalg.

// CHECK-LABEL: func.func @equal_ops_share_a_kernel
// CHECK-NEXT: call @[[EXP:kernel[.0-9]*]](%arg0, %arg1)
// CHECK-NEXT: call @[[EXP]](%arg1, %arg0)
func.func @equal_ops_share_a_kernel(%a: memref<4xf32>, %b: memref<4xf32>) {
  linalg.exp ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  linalg.exp ins(%b : memref<4xf32>) outs(%a : memref<4xf32>)
  return
}

// Passing one buffer twice would break the promise of no aliases.
// CHECK-LABEL: func.func @update_in_place
// CHECK-NEXT: call @[[UPDATE:kernel[.0-9]*]](%arg0)
func.func @update_in_place(%a: memref<4xf32>) {
  linalg.exp ins(%a : memref<4xf32>) outs(%a : memref<4xf32>)
  return
}

// CHECK-LABEL: func.func @smallest_strides_innermost
// CHECK-NEXT: call @[[ADD:kernel[.0-9]*]](
func.func @smallest_strides_innermost(%a: memref<32x64xf32>, %b: memref<32x64xf32>) {
  linalg.generic {indexing_maps = [affine_map<(j, i) -> (i, j)>, affine_map<(j, i) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]}
      ins(%a : memref<32x64xf32>) outs(%b : memref<32x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = arith.addf %in, %out : f32
    linalg.yield %sum : f32
  }
  return
}

// CHECK: func.func private @[[EXP]](%arg0: memref<4xf32> {llvm.noalias}, %arg1: memref<4xf32> {llvm.noalias})
// CHECK: func.func private @[[UPDATE]](%arg0: memref<4xf32> {llvm.noalias})
// CHECK: func.func private @[[ADD]](
// CHECK: scf.for {{.*}} to %c32
// CHECK: scf.for {{.*}} to %c64
