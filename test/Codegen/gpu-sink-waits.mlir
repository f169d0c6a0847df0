// RUN: dtensor-opt %s --dtensor-sink-waits | FileCheck %s

nccl.comm @all dense<[[0, 1]]> : tensor<1x2xi64>

// CHECK-LABEL: func.func @past_unrelated_work
// CHECK: nccl.record
// CHECK-NEXT: linalg.exp
// CHECK-NEXT: nccl.wait
// CHECK-NEXT: linalg.abs
func.func @past_unrelated_work(%a: memref<4xf32>, %b: memref<4xf32>, %c: memref<4xf32>) {
  nccl.all_reduce sum %a, %b count 4 float32 on @all : memref<4xf32>, memref<4xf32>
  %done = nccl.record
  nccl.wait %done for %a, %b : memref<4xf32>, memref<4xf32>
  linalg.exp ins(%c : memref<4xf32>) outs(%c : memref<4xf32>)
  linalg.abs ins(%b : memref<4xf32>) outs(%c : memref<4xf32>)
  return
}

// CHECK-LABEL: func.func @not_past_a_write_to_a_view_of_the_input
// CHECK: nccl.record
// CHECK-NEXT: memref.subview
// CHECK-NEXT: nccl.wait
// CHECK-NEXT: linalg.fill
func.func @not_past_a_write_to_a_view_of_the_input(%a: memref<4xf32>, %b: memref<4xf32>, %x: f32) {
  nccl.all_reduce sum %a, %b count 4 float32 on @all : memref<4xf32>, memref<4xf32>
  %done = nccl.record
  nccl.wait %done for %a, %b : memref<4xf32>, memref<4xf32>
  %half = memref.subview %a[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
  linalg.fill ins(%x : f32) outs(%half : memref<2xf32, strided<[1]>>)
  return
}

// CHECK-LABEL: func.func @not_into_a_region
// CHECK: nccl.wait
// CHECK-NEXT: scf.if
func.func @not_into_a_region(%a: memref<4xf32>, %condition: i1) {
  nccl.all_reduce sum %a, %a count 4 float32 on @all : memref<4xf32>, memref<4xf32>
  %done = nccl.record
  nccl.wait %done for %a : memref<4xf32>
  scf.if %condition {
    linalg.exp ins(%a : memref<4xf32>) outs(%a : memref<4xf32>)
  }
  return
}

// The next trip uses the buffer again.
// CHECK-LABEL: func.func @not_out_of_a_loop
// CHECK: linalg.exp
// CHECK-NEXT: nccl.wait
// CHECK-NEXT: }
func.func @not_out_of_a_loop(%a: memref<4xf32>, %b: memref<4xf32>, %n: index) {
  scf.for %i = %n to %n step %n {
    nccl.all_reduce sum %a, %a count 4 float32 on @all : memref<4xf32>, memref<4xf32>
    %done = nccl.record
    nccl.wait %done for %a : memref<4xf32>
    linalg.exp ins(%b : memref<4xf32>) outs(%b : memref<4xf32>)
  }
  return
}

// CHECK-LABEL: func.func @a_buffer_chosen_at_run_time_may_be_any
// CHECK: nccl.record
// CHECK-NEXT: nccl.wait
func.func @a_buffer_chosen_at_run_time_may_be_any(%a: memref<4xf32>, %b: memref<4xf32>, %c: i1) {
  %either = arith.select %c, %a, %b : memref<4xf32>
  nccl.all_reduce sum %either, %either count 4 float32 on @all : memref<4xf32>, memref<4xf32>
  %done = nccl.record
  nccl.wait %done for %either : memref<4xf32>
  linalg.exp ins(%b : memref<4xf32>) outs(%b : memref<4xf32>)
  return
}
