// RUN: dtensor-opt %s --convert-lmhlo-to-nccl -split-input-file | FileCheck %s
// RUN: dtensor-opt %s --convert-lmhlo-to-nccl=num-replicas=2 -split-input-file \
// RUN:   | FileCheck %s --check-prefix=OPTION

// Each table becomes one communicator of the module, with its members in their order.
#pairs = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>
#reversed = dense<[[1, 0], [3, 2]]> : tensor<2x2xi64>
!m = memref<2xf32>

// CHECK-LABEL: func @first(
func.func @first(%in: !m, %out: !m) {
  // CHECK: nccl.broadcast %arg0, %arg1 count 8 uint8 on [[PAIRS:@[a-z_0-9]+]] :
  "lmhlo.collective_broadcast"(%in, %out) {replica_groups = #pairs} : (!m, !m) -> ()
  // CHECK: nccl.broadcast {{.*}} on [[REVERSED:@[a-z_0-9]+]] :
  "lmhlo.collective_broadcast"(%in, %out) {replica_groups = #reversed} : (!m, !m) -> ()
  return
}

func.func @second(%in: !m, %out: !m) {
  // CHECK: nccl.all_to_all %arg0, %arg1 count 4 uint8 on [[PAIRS]] :
  "lmhlo.all_to_all"(%in, %out) {replica_groups = #pairs, split_dimension = 0} : (!m, !m) -> ()
  return
}
// CHECK:      nccl.comm [[PAIRS]] dense<{{\[}}[0, 1], [2, 3]]>
// CHECK-NEXT: nccl.comm [[REVERSED]] dense<{{\[}}[1, 0], [3, 2]]>
// CHECK-NEXT: }

// -----

// A local reduction looks up the size of its own group, and skips the rest of the stack.
// CHECK-LABEL: func @padded(
func.func @padded(%in: memref<i32>, %out: memref<i32>) {
  // CHECK: nccl.all_gather {{.*}} memref<3xi32>
  // CHECK: %[[SIZE:.*]] = memref.load
  // CHECK: %[[EXISTS:.*]] = arith.cmpi slt, %{{.*}}, %[[SIZE]]
  // CHECK: arith.select %[[EXISTS]]
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i32, %b: i32):
    %r = arith.xori %a, %b : i32
    lmhlo.return %r : i32
  }) {replica_groups = dense<[[3, 0, 2], [1, -1, -1]]> : tensor<2x3xi64>} : (memref<i32>, memref<i32>) -> ()
  return
}
// CHECK: nccl.comm {{.*}} dense<{{\[}}[3, 0, 2], [1, -1, -1]]>

// -----

// The size of an empty group comes from the option, the module, or another table.
#everyone = dense<> : tensor<0x0xi64>
!m = memref<24xi8>

module attributes {mhlo.num_replicas = 8 : i32} {
  // CHECK-LABEL: func @from_the_module(
  // CHECK: nccl.all_to_all %arg0, %arg1 count 3 uint8
  // CHECK: nccl.comm @comm dense<> : tensor<0x0xi64>
  // OPTION-LABEL: func @from_the_module(
  // OPTION: nccl.all_to_all %arg0, %arg1 count 12 uint8
  func.func @from_the_module(%in: !m, %out: !m) {
    "lmhlo.all_to_all"(%in, %out) {replica_groups = #everyone, split_dimension = 0} : (!m, !m) -> ()
    return
  }
}

// -----

#everyone = dense<> : tensor<0x0xi64>
!m = memref<24xi8>

// CHECK-LABEL: func @from_another_table(
// CHECK: nccl.all_to_all %arg0, %arg1 count 8 uint8
func.func @from_another_table(%in: !m, %out: !m) {
  "lmhlo.all_to_all"(%in, %out) {replica_groups = #everyone, split_dimension = 0} : (!m, !m) -> ()
  "lmhlo.collective_broadcast"(%in, %out) {replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>} : (!m, !m) -> ()
  return
}
