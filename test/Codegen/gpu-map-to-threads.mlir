// RUN: dtensor-opt %s --dtensor-map-to-threads --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

// Neighbouring threads write neighbouring elements.
// CHECK-LABEL: func.func @a_thread_for_each_element
// CHECK: scf.parallel (%[[T:.*]]) = (%c0) to (%c24)
// CHECK-DAG: %[[COLUMN:.*]] = arith.remui %[[T]], %c4
// CHECK-DAG: %[[ROW:.*]] = arith.divui %[[T]], %c4
// CHECK: %[[X:.*]] = memref.load %arg0[%[[COLUMN]], %[[ROW]]]
// CHECK: memref.store %[[X]], %arg1[%[[ROW]], %[[COLUMN]]]
func.func @a_thread_for_each_element(%a: memref<4x6xf32>, %b: memref<6x4xf32>) {
  linalg.transpose ins(%a : memref<4x6xf32>) outs(%b : memref<6x4xf32>) permutation = [1, 0]
  return
}

// CHECK-LABEL: func.func @a_short_reduction_is_a_loop
// CHECK: scf.parallel (%[[T:.*]]) = (%c0) to (%c4)
// CHECK-NEXT: scf.for %{{.*}} = %c0 to %c6
// CHECK: memref.store %{{.*}}, %arg1[%[[T]]]
func.func @a_short_reduction_is_a_loop(%a: memref<4x6xf32>, %b: memref<4xf32>) {
  linalg.reduce { arith.addf } ins(%a : memref<4x6xf32>) outs(%b : memref<4xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: func.func @a_long_reduction_is_split
// CHECK: %[[PARTS:.*]] = memref.alloc() : memref<32x4xf32>
// CHECK: scf.parallel ({{.*}}) = (%c0) to (%c128)
// CHECK: scf.for {{.*}} to %c256 step %c32
// CHECK: memref.store %{{.*}}, %[[PARTS]]
// CHECK: scf.parallel ({{.*}}) = (%c0) to (%c4)
// CHECK: memref.load %[[PARTS]]
// CHECK: memref.store %{{.*}}, %arg1
func.func @a_long_reduction_is_split(%a: memref<4x256xf32>, %b: memref<4xf32>) {
  linalg.reduce { arith.addf } ins(%a : memref<4x256xf32>) outs(%b : memref<4xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: func.func @an_unknown_reduction_keeps_its_order
// CHECK-NOT: memref.alloc
// CHECK: scf.for %{{.*}} = %c0 to %c256 step %c1
func.func @an_unknown_reduction_keeps_its_order(%a: memref<4x256xf32>, %b: memref<4xf32>) {
  linalg.reduce { arith.divf } ins(%a : memref<4x256xf32>) outs(%b : memref<4xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: func.func @a_product_is_left_for_cublas
// CHECK-NOT: scf.parallel
// CHECK: linalg.fill
// CHECK-NEXT: linalg.generic
func.func @a_product_is_left_for_cublas(%a: memref<32x32xf32>, %c: memref<32x32xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<32x32xf32>)
  linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                                   affine_map<(m, n, k) -> (m, n)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a : memref<32x32xf32>, memref<32x32xf32>) outs(%c : memref<32x32xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// Threads for the values of i would add to the same elements.
// CHECK-LABEL: func.func @overlapping_windows_have_one_thread
// CHECK-NOT: scf.parallel ({{.*}}) = (%c0) to (%c8)
// CHECK: scf.for %{{.*}} = %c0 to %c8
// CHECK-NEXT: scf.for %{{.*}} = %c0 to %c3
func.func @overlapping_windows_have_one_thread(%a: memref<8x3xf32>, %b: memref<10xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i + k)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%a : memref<8x3xf32>) outs(%b : memref<10xf32>) {
  ^bb0(%x: f32, %sum: f32):
    %next = arith.addf %sum, %x : f32
    linalg.yield %next : f32
  }
  return
}

// CHECK-LABEL: func.func @no_buffer_stays_on_the_stack
// CHECK: memref.alloc() : memref<4xf32>
func.func @no_buffer_stays_on_the_stack(%a: memref<4xf32>) {
  %scratch = memref.alloca() : memref<4xf32>
  linalg.exp ins(%a : memref<4xf32>) outs(%scratch : memref<4xf32>)
  linalg.exp ins(%scratch : memref<4xf32>) outs(%a : memref<4xf32>)
  return
}

// CHECK-LABEL: func.func @an_empty_op_has_no_threads
// CHECK-NEXT: return
func.func @an_empty_op_has_no_threads(%a: memref<0x4xf32>) {
  linalg.exp ins(%a : memref<0x4xf32>) outs(%a : memref<0x4xf32>)
  return
}

// -----

func.func @dynamic(%a: memref<?xf32>) {
  // expected-error @+1 {{needs buffers of static shape to run on a GPU}}
  linalg.exp ins(%a : memref<?xf32>) outs(%a : memref<?xf32>)
  return
}
