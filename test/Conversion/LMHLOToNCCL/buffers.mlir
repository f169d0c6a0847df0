// RUN: dtensor-opt %s --convert-lmhlo-to-nccl | FileCheck %s --implicit-check-not=memref.alloc

// Which buffers NCCL gets as they are, and which are packed.

#two = dense<[[0, 1]]> : tensor<1x2xi64>
!m = memref<4xf32>

// CHECK-LABEL: func @several_operands(
func.func @several_operands(%x: !m, %y: memref<f32>, %out: memref<f32>) {
  // CHECK-NEXT: nccl.group {
  // CHECK-NEXT:   nccl.all_reduce sum %arg0, %arg0 count 4 float32
  // CHECK-NEXT:   nccl.all_reduce sum %arg1, %arg2 count 1 float32
  // CHECK-NEXT: }
  // CHECK-NEXT: %[[DONE:.*]] = nccl.record
  // CHECK-NEXT: nccl.wait %[[DONE]] for %arg0, %arg1, %arg2 :
  "lmhlo.all_reduce"(%x, %y, %x, %out) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.addf %a, %b : f32
    lmhlo.return %r : f32
  }) {replica_groups = #two} : (!m, memref<f32>, !m, memref<f32>) -> ()
  return
}

// A temporary is overwritten only if it is not needed again.
// CHECK-LABEL: func @temporaries(
func.func @temporaries(%value: f32) -> (!m, !m, !m) {
  // CHECK-NEXT: %[[SPENT:.*]] = memref.alloc
  // CHECK-NEXT: %[[KEPT:.*]] = memref.alloc
  // CHECK-NEXT: %[[OUT:.*]] = memref.alloc
  %spent = memref.alloc() : !m
  %kept = memref.alloc() : !m
  %first = memref.alloc() : !m
  %second = memref.alloc() : !m
  linalg.fill ins(%value : f32) outs(%spent : !m)
  linalg.fill ins(%value : f32) outs(%kept : !m)
  // CHECK: nccl.all_reduce sum %[[SPENT]], %[[SPENT]] count
  // CHECK: nccl.all_reduce sum %[[KEPT]], %[[OUT]] count
  "lmhlo.all_reduce"(%spent, %kept, %first, %second) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.addf %a, %b : f32
    lmhlo.return %r : f32
  }) {replica_groups = #two} : (!m, !m, !m, !m) -> ()
  // CHECK: return %[[SPENT]], %[[OUT]], %[[KEPT]]
  return %first, %second, %kept : !m, !m, !m
}

// CHECK-LABEL: func @gather_dims(
func.func @gather_dims(%in: memref<1x2x3xi8>, %tall: memref<1x4x3xi8>, %wide: memref<1x2x6xi8>) {
  // A dim with only ones before it is as good as the first.
  // CHECK-NEXT: nccl.all_gather %arg0, %arg1 count 6 uint8
  "lmhlo.all_gather"(%in, %tall) {replica_groups = #two, all_gather_dimension = 1}
      : (memref<1x2x3xi8>, memref<1x4x3xi8>) -> ()
  // CHECK:      %[[STACK:.*]] = memref.alloc() : memref<2x1x2x3xi8>
  // CHECK-NEXT: nccl.all_gather %arg0, %[[STACK]] count 6 uint8
  // CHECK:      nccl.wait
  // CHECK-NEXT: linalg.generic {{.*}} ins(%[[STACK]] : {{.*}} outs(%arg2 :
  "lmhlo.all_gather"(%in, %wide) {replica_groups = #two, all_gather_dimension = 2}
      : (memref<1x2x3xi8>, memref<1x2x6xi8>) -> ()
  return
}

// CHECK-LABEL: func @scatter_an_inner_dim(
func.func @scatter_an_inner_dim(%in: memref<3x4xf32>, %out: memref<3x2xf32>) {
  // CHECK-NEXT: %[[STACK:.*]] = memref.alloc() : memref<2x3x2xf32>
  // CHECK-NEXT: linalg.generic {{.*}} ins(%arg0 : {{.*}} outs(%[[STACK]] :
  // CHECK:      nccl.reduce_scatter sum %[[STACK]], %arg1 count 6 float32
  "lmhlo.reduce_scatter"(%in, %out) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.addf %a, %b : f32
    lmhlo.return %r : f32
  }) {replica_groups = #two, scatter_dimension = 1} : (memref<3x4xf32>, memref<3x2xf32>) -> ()
  return
}

// CHECK-LABEL: func @strided(
func.func @strided(%in: memref<4xf32, strided<[2]>>, %out: memref<4xf32, strided<[1], offset: 3>>) {
  // CHECK-NEXT: %[[COPY:.*]] = memref.alloc
  // CHECK:      nccl.broadcast %[[COPY]], %arg1 count 16 uint8
  "lmhlo.collective_broadcast"(%in, %out) {replica_groups = #two}
      : (memref<4xf32, strided<[2]>>, memref<4xf32, strided<[1], offset: 3>>) -> ()
  return
}

// NCCL's all-to-all does not work in place.
// CHECK-LABEL: func @all_to_all_in_place(
func.func @all_to_all_in_place(%x: !m) {
  // CHECK-NEXT: %[[COPY:.*]] = memref.alloc
  // CHECK:      nccl.all_to_all %[[COPY]], %arg0 count 8 uint8
  "lmhlo.all_to_all"(%x, %x) {replica_groups = #two, split_dimension = 0} : (!m, !m) -> ()
  return
}

// CHECK-LABEL: func @all_to_all_of_buffers(
func.func @all_to_all_of_buffers(%w: !m, %x: !m, %y: !m, %z: !m) {
  // CHECK-NEXT: %[[SEND:.*]] = memref.alloc() : memref<2x4xf32>
  // CHECK-NEXT: %[[RECV:.*]] = memref.alloc() : memref<2x4xf32>
  // CHECK:      nccl.all_to_all %[[SEND]], %[[RECV]] count 16 uint8
  // CHECK:      nccl.wait
  // CHECK:      ins(%[[RECV]] : {{.*}} outs(%arg2 :
  // CHECK:      ins(%[[RECV]] : {{.*}} outs(%arg3 :
  "lmhlo.all_to_all"(%w, %x, %y, %z) {replica_groups = #two} : (!m, !m, !m, !m) -> ()
  return
}
