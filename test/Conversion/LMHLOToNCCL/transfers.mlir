// RUN: dtensor-opt %s --convert-lmhlo-to-nccl | FileCheck %s --implicit-check-not=nccl.comm

#pairs = dense<[[0, 2], [2, 1]]> : tensor<2x2xi64>
!m = memref<3xf16>

// CHECK-LABEL: func @permute(
func.func @permute(%in: !m, %out: !m) {
  // CHECK:      memref.get_global [[TARGETS:@[a-z_0-9]+]] :
  // CHECK:      %[[TARGET:.*]] = memref.load
  // CHECK:      memref.get_global [[SOURCES:@[a-z_0-9]+]] :
  // CHECK:      %[[SOURCE:.*]] = memref.load
  // CHECK:      arith.cmpi slt, %[[SOURCE]]
  // CHECK-NEXT: scf.if
  // CHECK:        linalg.fill {{.*}} outs(%arg1 :
  // CHECK:      nccl.group {
  // CHECK:        arith.cmpi sge, %[[TARGET]]
  // CHECK-NEXT:   scf.if
  // CHECK-NEXT:     nccl.send %arg0 count 6 uint8 peer %[[TARGET]]
  // CHECK:        arith.cmpi sge, %[[SOURCE]]
  // CHECK-NEXT:   scf.if
  // CHECK-NEXT:     nccl.recv %arg1 count 6 uint8 peer %[[SOURCE]]
  // CHECK:      nccl.wait %{{.*}} for %arg0, %arg1
  "lmhlo.collective_permute"(%in, %out) {source_target_pairs = #pairs} : (!m, !m) -> ()
  return
}

// CHECK-LABEL: func @send_and_recv(
func.func @send_and_recv(%in: !m, %out: !m) -> index {
  // CHECK:      scf.if
  // CHECK-NEXT:   nccl.send %arg0 count 6 uint8
  // CHECK:      nccl.wait %{{.*}} for %arg0 :
  "lmhlo.send"(%in) {source_target_pairs = #pairs} : (!m) -> ()
  // CHECK-NOT:  linalg.fill
  // CHECK:      scf.if
  // CHECK-NEXT:   nccl.recv %arg1 count 6 uint8
  // CHECK:        nccl.wait %{{.*}} for %arg1 :
  "lmhlo.recv"(%out) {source_target_pairs = #pairs} : (!m) -> ()
  // CHECK:      %[[RANK:.*]] = nccl.rank
  // CHECK-NEXT: return %[[RANK]]
  %id = lmhlo.replica_id
  return %id : index
}

// A rank looks up its peers. The last entry of a table serves all higher ranks.
// CHECK: memref.global {{.*}} [[TARGETS]] : {{.*}} dense<[2, -1, 1, -1]>
// CHECK: memref.global {{.*}} [[SOURCES]] : {{.*}} dense<[-1, 2, 0, -1]>
