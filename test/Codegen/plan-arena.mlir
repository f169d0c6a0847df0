// RUN: dtensor-opt %s --dtensor-plan-arena | FileCheck %s --implicit-check-not=memref.alloc

// Of three buffers of 1024 bytes, two are live at a time.
// CHECK-LABEL: @buffers_share_memory
// CHECK-SAME: %arg1: memref<2048xi8>)
// CHECK-COUNT-3: memref.view %arg1
func.func @buffers_share_memory(%a: memref<256xf32>) {
  %0 = memref.alloc() : memref<256xf32>
  %1 = memref.alloc() : memref<256xf32>
  %2 = memref.alloc() : memref<256xf32>
  linalg.exp ins(%a : memref<256xf32>) outs(%0 : memref<256xf32>)
  linalg.exp ins(%0 : memref<256xf32>) outs(%1 : memref<256xf32>)
  linalg.exp ins(%1 : memref<256xf32>) outs(%2 : memref<256xf32>)
  linalg.exp ins(%2 : memref<256xf32>) outs(%a : memref<256xf32>)
  return
}

// CHECK-LABEL: @view_keeps_a_buffer_alive
// CHECK-SAME: %arg1: memref<2048xi8>)
func.func @view_keeps_a_buffer_alive(%a: memref<256xf32>) {
  %0 = memref.alloc() : memref<16x16xf32>
  %flat = memref.collapse_shape %0 [[0, 1]] : memref<16x16xf32> into memref<256xf32>
  linalg.exp ins(%a : memref<256xf32>) outs(%flat : memref<256xf32>)
  %1 = memref.alloc() : memref<256xf32>
  linalg.exp ins(%a : memref<256xf32>) outs(%1 : memref<256xf32>)
  linalg.exp ins(%flat : memref<256xf32>) outs(%a : memref<256xf32>)
  return
}

// CHECK-LABEL: @next_trip_keeps_a_buffer_alive
// CHECK-SAME: %arg2: memref<2048xi8>)
func.func @next_trip_keeps_a_buffer_alive(%a: memref<256xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = memref.alloc() : memref<256xf32>
  linalg.exp ins(%a : memref<256xf32>) outs(%0 : memref<256xf32>)
  scf.for %i = %c0 to %n step %c1 {
    linalg.exp ins(%0 : memref<256xf32>) outs(%a : memref<256xf32>)
    %1 = memref.alloc() : memref<256xf32>
    linalg.exp ins(%a : memref<256xf32>) outs(%1 : memref<256xf32>)
  }
  return
}

// CHECK-LABEL: @dynamic_buffer_is_freed
// CHECK: %[[BUFFER:.*]] = memref.alloc(%arg0)
// CHECK-NEXT: linalg.fill
// CHECK-NEXT: memref.dealloc %[[BUFFER]]
func.func @dynamic_buffer_is_freed(%n: index, %value: f32) {
  %0 = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%value : f32) outs(%0 : memref<?xf32>)
  return
}
