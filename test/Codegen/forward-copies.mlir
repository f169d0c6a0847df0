// RUN: dtensor-opt %s --dtensor-forward-copies | FileCheck %s

// CHECK-LABEL: @computed_in_the_target
// CHECK-NEXT: linalg.exp ins(%arg0 : memref<4xf32>) outs(%arg1 : memref<4xf32>)
// CHECK-NEXT: return
func.func @computed_in_the_target(%in: memref<4xf32>, %out: memref<4xf32>) {
  %0 = memref.alloc() : memref<4xf32>
  linalg.exp ins(%in : memref<4xf32>) outs(%0 : memref<4xf32>)
  memref.copy %0, %out : memref<4xf32> to memref<4xf32>
  return
}

// CHECK-LABEL: @elementwise_update_in_place
// CHECK-NEXT: linalg.exp ins(%arg0 : memref<4xf32>) outs(%arg0 : memref<4xf32>)
// CHECK-NEXT: return
func.func @elementwise_update_in_place(%a: memref<4xf32>) {
  %0 = memref.alloc() : memref<4xf32>
  linalg.exp ins(%a : memref<4xf32>) outs(%0 : memref<4xf32>)
  memref.copy %0, %a : memref<4xf32> to memref<4xf32>
  return
}

// CHECK-LABEL: @no_transpose_in_place
// CHECK: memref.copy
func.func @no_transpose_in_place(%a: memref<4x4xf32>) {
  %0 = memref.alloc() : memref<4x4xf32>
  linalg.transpose ins(%a : memref<4x4xf32>) outs(%0 : memref<4x4xf32>) permutation = [1, 0]
  memref.copy %0, %a : memref<4x4xf32> to memref<4x4xf32>
  return
}

// CHECK-LABEL: @target_is_still_read
// CHECK: memref.copy
func.func @target_is_still_read(%a: memref<4xf32>, %b: memref<4xf32>) {
  %0 = memref.alloc() : memref<4xf32>
  linalg.exp ins(%b : memref<4xf32>) outs(%0 : memref<4xf32>)
  linalg.exp ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  memref.copy %0, %a : memref<4xf32> to memref<4xf32>
  return
}

// CHECK-LABEL: @source_lives_on
// CHECK: memref.copy
func.func @source_lives_on(%in: memref<4xf32>, %out: memref<4xf32>) {
  %0 = memref.alloc() : memref<4xf32>
  linalg.exp ins(%in : memref<4xf32>) outs(%0 : memref<4xf32>)
  memref.copy %0, %out : memref<4xf32> to memref<4xf32>
  linalg.exp ins(%in : memref<4xf32>) outs(%0 : memref<4xf32>)
  return
}

// CHECK-LABEL: @computed_in_their_parts
// CHECK-DAG: %[[LOW:.*]] = memref.subview %{{.*}}[0] [4]
// CHECK-DAG: %[[HIGH:.*]] = memref.subview %{{.*}}[4] [4]
// CHECK-DAG: linalg.exp {{.*}} outs(%[[LOW]]
// CHECK-DAG: linalg.log {{.*}} outs(%[[HIGH]]
// CHECK-NOT: memref.copy
func.func @computed_in_their_parts(%in: memref<4xf32>, %out: memref<8xf32>) {
  %0 = memref.alloc() : memref<4xf32>
  linalg.log ins(%in : memref<4xf32>) outs(%0 : memref<4xf32>)
  %1 = memref.alloc() : memref<4xf32>
  linalg.exp ins(%in : memref<4xf32>) outs(%1 : memref<4xf32>)
  %whole = memref.alloc() : memref<8xf32>
  %low = memref.subview %whole[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  memref.copy %1, %low : memref<4xf32> to memref<4xf32, strided<[1]>>
  %high = memref.subview %whole[4] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 4>>
  memref.copy %0, %high : memref<4xf32> to memref<4xf32, strided<[1], offset: 4>>
  memref.copy %whole, %out : memref<8xf32> to memref<8xf32>
  return
}

// CHECK-LABEL: @part_is_written_in_between
// CHECK: linalg.fill
// CHECK: memref.copy
func.func @part_is_written_in_between(%in: memref<4xf32>, %number: f32) {
  %0 = memref.alloc() : memref<4xf32>
  linalg.exp ins(%in : memref<4xf32>) outs(%0 : memref<4xf32>)
  %whole = memref.alloc() : memref<8xf32>
  linalg.fill ins(%number : f32) outs(%whole : memref<8xf32>)
  %low = memref.subview %whole[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  memref.copy %0, %low : memref<4xf32> to memref<4xf32, strided<[1]>>
  return
}
