// RUN: dtensor-opt %s --convert-lmhlo-to-nccl | FileCheck %s --implicit-check-not=mhlo.
// RUN: dtensor-opt %s --dtensor-to-llvm | FileCheck %s --check-prefix=LLVM

// IR as TensorFlow wrote it: generic form, `mhlo` regions on tensors, channels, unsigned types.

// LLVM-NOT: unrealized_conversion_cast
// LLVM: llvm.func @dtensor.init
// LLVM-NOT: unrealized_conversion_cast

#two = dense<[[0, 1]]> : tensor<1x2xi64>

// CHECK-LABEL: func @peak(
// CHECK: nccl.all_reduce max {{.*}} count 6 int32
func.func @peak(%in: memref<6xf32>, %out: memref<6xf32>) {
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %m = "mhlo.maximum"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "mhlo.return"(%m) : (tensor<f32>) -> ()
  }) {replica_groups = dense<[[2, 0], [1, -1]]> : tensor<2x2xi64>} : (memref<6xf32>, memref<6xf32>) -> ()
  return
}

// CHECK-LABEL: func @channels(
func.func @channels(%in: memref<2xui32>, %out: memref<2xui32>, %half: memref<1xui32>) {
  // CHECK: nccl.all_reduce min %arg0, %arg1 count 2 uint32
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: tensor<ui32>, %b: tensor<ui32>):
    %m = "mhlo.minimum"(%b, %a) : (tensor<ui32>, tensor<ui32>) -> tensor<ui32>
    "mhlo.return"(%m) : (tensor<ui32>) -> ()
  }) {replica_groups = #two, channel_id = #mhlo.channel_handle<handle = 1, type = 0>,
      constrain_layout = false, use_global_device_ids = true} : (memref<2xui32>, memref<2xui32>) -> ()
  // CHECK: nccl.all_gather %arg2, %arg1 count 4 uint8
  "lmhlo.all_gather"(%half, %out) {replica_groups = #two, all_gather_dimension = 0 : i64,
      channel_id = {handle = 1 : i64, type = 0 : i64}} : (memref<1xui32>, memref<2xui32>) -> ()
  // CHECK: nccl.send %arg0 count 8 uint8
  "lmhlo.collective_permute"(%in, %out) {source_target_pairs = #two,
      channel_id = #mhlo.channel_handle<handle = 2, type = 0>} : (memref<2xui32>, memref<2xui32>) -> ()
  // CHECK: return
  "lmhlo.terminator"() : () -> ()
}

// CHECK-LABEL: func @short_unsigned(
// CHECK: arith.extui
// CHECK: nccl.reduce_scatter max {{.*}} count 1 uint32
func.func @short_unsigned(%in: memref<2xui16>, %out: memref<1xui16>) {
  "lmhlo.reduce_scatter"(%in, %out) ({
  ^bb0(%a: tensor<ui16>, %b: tensor<ui16>):
    %m = "mhlo.maximum"(%a, %b) : (tensor<ui16>, tensor<ui16>) -> tensor<ui16>
    "mhlo.return"(%m) : (tensor<ui16>) -> ()
  }) {replica_groups = #two, scatter_dimension = 0 : i64} : (memref<2xui16>, memref<1xui16>) -> ()
  return
}

// A sum of bools is their `or`.
// CHECK-LABEL: func @bools(
// CHECK: nccl.all_reduce max %arg0, %arg0 count 2 uint8
func.func @bools(%x: memref<2xi1>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: tensor<i1>, %b: tensor<i1>):
    %s = "mhlo.add"(%a, %b) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    "mhlo.return"(%s) : (tensor<i1>) -> ()
  }) {replica_groups = #two} : (memref<2xi1>, memref<2xi1>) -> ()
  return
}

// CHECK-LABEL: func @complex_maximum(
// CHECK: nccl.all_gather {{.*}} count 16 uint8
// CHECK: complex.re
// CHECK: arith.select {{.*}} : complex<f32>
!c = tensor<complex<f32>>
func.func @complex_maximum(%x: memref<2xcomplex<f32>>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: !c, %b: !c):
    %m = "mhlo.maximum"(%a, %b) : (!c, !c) -> !c
    "mhlo.return"(%m) : (!c) -> ()
  }) {replica_groups = #two} : (memref<2xcomplex<f32>>, memref<2xcomplex<f32>>) -> ()
  return
}

// XLA wraps a sum of bf16 in a fusion that works in f32.
// CHECK-LABEL: func @fusion(
// CHECK: nccl.all_reduce sum %arg0, %arg0 count 2 bfloat16
func.func @fusion(%x: memref<2xbf16>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %r = "mhlo.fusion"(%a, %b) ({
    ^bb0(%c: tensor<bf16>, %d: tensor<bf16>):
      %0 = "mhlo.convert"(%c) : (tensor<bf16>) -> tensor<f32>
      %1 = "mhlo.convert"(%d) : (tensor<bf16>) -> tensor<f32>
      %2 = "mhlo.add"(%0, %1) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      %3 = "mhlo.convert"(%2) : (tensor<f32>) -> tensor<bf16>
      "mhlo.return"(%3) : (tensor<bf16>) -> ()
    }) : (tensor<bf16>, tensor<bf16>) -> tensor<bf16>
    "mhlo.return"(%r) : (tensor<bf16>) -> ()
  }) {replica_groups = #two} : (memref<2xbf16>, memref<2xbf16>) -> ()
  return
}

// A sum that saturates.
// CHECK-LABEL: func @custom(
// CHECK: nccl.all_gather {{.*}} count 2 uint8
// CHECK: %[[TOP:.*]] = arith.constant -1 : i8
// CHECK: %[[SUM:.*]] = arith.addi
// CHECK: %[[WRAPS:.*]] = arith.cmpi ult, %[[SUM]]
// CHECK: arith.select %[[WRAPS]], %[[TOP]], %[[SUM]]
!u = tensor<ui8>
func.func @custom(%x: memref<2xui8>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: !u, %b: !u):
    %top = "mhlo.constant"() {value = dense<255> : !u} : () -> !u
    %sum = "mhlo.add"(%a, %b) : (!u, !u) -> !u
    %wraps = "mhlo.compare"(%sum, %a) {comparison_direction = "LT"} : (!u, !u) -> tensor<i1>
    %r = "mhlo.select"(%wraps, %top, %sum) : (tensor<i1>, !u, !u) -> !u
    "mhlo.return"(%r) : (!u) -> ()
  }) {replica_groups = #two} : (memref<2xui8>, memref<2xui8>) -> ()
  return
}

// CHECK-LABEL: func @arith_on_tensors(
// CHECK: nccl.all_reduce prod %arg0, %arg0 count 2 float32
func.func @arith_on_tensors(%x: memref<2xf32>) {
  "lmhlo.all_reduce"(%x, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %p = arith.mulf %a, %b : tensor<f32>
    "mhlo.return"(%p) : (tensor<f32>) -> ()
  }) {replica_groups = #two} : (memref<2xf32>, memref<2xf32>) -> ()
  return
}
