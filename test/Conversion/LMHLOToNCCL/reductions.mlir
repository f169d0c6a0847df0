// RUN: dtensor-opt %s --convert-lmhlo-to-nccl \
// RUN:   | FileCheck %s --implicit-check-not=lmhlo. --implicit-check-not=nccl.all_

// The call depends on the element type and the reduction together.

#all = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>

// The op gives the sign.
// CHECK-LABEL: func @bytes(
func.func @bytes(%in: memref<6xi8>, %out: memref<6xi8>) {
  // CHECK: nccl.all_reduce max %arg0, %arg1 count 6 int8
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i8, %b: i8):
    %r = arith.maxsi %a, %b : i8
    lmhlo.return %r : i8
  }) {replica_groups = #all} : (memref<6xi8>, memref<6xi8>) -> ()
  // CHECK: nccl.all_reduce min %arg0, %arg1 count 6 uint8
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i8, %b: i8):
    %r = arith.minui %a, %b : i8
    lmhlo.return %r : i8
  }) {replica_groups = #all} : (memref<6xi8>, memref<6xi8>) -> ()
  return
}

// CHECK-LABEL: func @integers(
func.func @integers(%in: memref<6xi32>, %out: memref<6xi32>) {
  // CHECK: nccl.all_reduce sum %arg0, %arg1 count 6 int32
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i32, %b: i32):
    %r = arith.addi %a, %b : i32
    lmhlo.return %r : i32
  }) {replica_groups = #all} : (memref<6xi32>, memref<6xi32>) -> ()
  // CHECK: nccl.all_reduce max %arg0, %arg1 count 6 uint32
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i32, %b: i32):
    %r = arith.maxui %a, %b : i32
    lmhlo.return %r : i32
  }) {replica_groups = #all} : (memref<6xi32>, memref<6xi32>) -> ()
  return
}

// CHECK-LABEL: func @long_integers(
func.func @long_integers(%in: memref<6xi64>, %out: memref<6xi64>) {
  // CHECK: nccl.all_reduce prod %arg0, %arg1 count 6 int64
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i64, %b: i64):
    %r = arith.muli %a, %b : i64
    lmhlo.return %r : i64
  }) {replica_groups = #all} : (memref<6xi64>, memref<6xi64>) -> ()
  // CHECK: nccl.all_reduce min %arg0, %arg1 count 6 uint64
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i64, %b: i64):
    %r = arith.minui %a, %b : i64
    lmhlo.return %r : i64
  }) {replica_groups = #all} : (memref<6xi64>, memref<6xi64>) -> ()
  return
}

// CHECK-LABEL: func @halves(
func.func @halves(%in: memref<6xf16>, %out: memref<6xf16>) {
  // CHECK: nccl.all_reduce sum %arg0, %arg1 count 6 float16
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f16, %b: f16):
    %r = arith.addf %a, %b : f16
    lmhlo.return %r : f16
  }) {replica_groups = #all} : (memref<6xf16>, memref<6xf16>) -> ()
  return
}

// CHECK-LABEL: func @bfloats(
func.func @bfloats(%in: memref<6xbf16>, %out: memref<6xbf16>) {
  // CHECK: nccl.all_reduce sum %arg0, %arg1 count 6 bfloat16
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: bf16, %b: bf16):
    %r = arith.addf %a, %b : bf16
    lmhlo.return %r : bf16
  }) {replica_groups = #all} : (memref<6xbf16>, memref<6xbf16>) -> ()
  return
}

// CHECK-LABEL: func @doubles(
func.func @doubles(%in: memref<6xf64>, %out: memref<6xf64>) {
  // CHECK: nccl.all_reduce prod %arg0, %arg1 count 6 float64
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f64, %b: f64):
    %r = arith.mulf %a, %b : f64
    lmhlo.return %r : f64
  }) {replica_groups = #all} : (memref<6xf64>, memref<6xf64>) -> ()
  return
}

// Only a sum acts on the two parts separately.
// CHECK-LABEL: func @complex(
func.func @complex(%in: memref<6xcomplex<f32>>, %out: memref<6xcomplex<f32>>) {
  // CHECK: nccl.all_reduce sum %arg0, %arg1 count 12 float32
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: complex<f32>, %b: complex<f32>):
    %r = complex.add %a, %b : complex<f32>
    lmhlo.return %r : complex<f32>
  }) {replica_groups = #all} : (memref<6xcomplex<f32>>, memref<6xcomplex<f32>>) -> ()
  // CHECK: nccl.all_gather %arg0, %{{.*}} count 48 uint8
  // CHECK: complex.mul
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: complex<f32>, %b: complex<f32>):
    %r = complex.mul %a, %b : complex<f32>
    lmhlo.return %r : complex<f32>
  }) {replica_groups = #all} : (memref<6xcomplex<f32>>, memref<6xcomplex<f32>>) -> ()
  return
}

// A sum of bytes would leave a 2.
// CHECK-LABEL: func @bools(
func.func @bools(%in: memref<6xi1>, %out: memref<6xi1>) {
  // CHECK: nccl.all_reduce max %arg0, %arg1 count 6 uint8
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i1, %b: i1):
    %r = arith.ori %a, %b : i1
    lmhlo.return %r : i1
  }) {replica_groups = #all} : (memref<6xi1>, memref<6xi1>) -> ()
  // CHECK: nccl.all_reduce min %arg0, %arg1 count 6 uint8
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i1, %b: i1):
    %r = arith.andi %a, %b : i1
    lmhlo.return %r : i1
  }) {replica_groups = #all} : (memref<6xi1>, memref<6xi1>) -> ()
  // CHECK: nccl.all_gather %arg0, %{{.*}} count 6 uint8
  // CHECK: arith.addi
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i1, %b: i1):
    %r = arith.addi %a, %b : i1
    lmhlo.return %r : i1
  }) {replica_groups = #all} : (memref<6xi1>, memref<6xi1>) -> ()
  return
}

// NCCL has no 16-bit integers.
// CHECK-LABEL: func @short_integers(
func.func @short_integers(%in: memref<6xi16>, %out: memref<6xi16>) {
  // CHECK: arith.extsi %{{.*}} : i16 to i32
  // CHECK: nccl.all_reduce sum {{.*}} count 6 int32
  // CHECK: nccl.wait
  // CHECK: arith.trunci %{{.*}} : i32 to i16
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i16, %b: i16):
    %r = arith.addi %a, %b : i16
    lmhlo.return %r : i16
  }) {replica_groups = #all} : (memref<6xi16>, memref<6xi16>) -> ()
  // CHECK: arith.extui %{{.*}} : i16 to i32
  // CHECK: nccl.all_reduce max {{.*}} count 6 uint32
  // CHECK: nccl.wait
  // CHECK: arith.trunci %{{.*}} : i32 to i16
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i16, %b: i16):
    %r = arith.maxui %a, %b : i16
    lmhlo.return %r : i16
  }) {replica_groups = #all} : (memref<6xi16>, memref<6xi16>) -> ()
  return
}

// NCCL's extrema may drop a NaN, so it travels as the integer that wins.
// CHECK-LABEL: func @float_extrema(
func.func @float_extrema(%in: memref<6xf32>, %out: memref<6xf32>) {
  // CHECK: %[[IS_NAN:.*]] = arith.cmpf uno
  // CHECK: arith.bitcast %{{.*}} : f32 to i32
  // CHECK: arith.xori
  // CHECK: %[[WINNER:.*]] = arith.constant 2147483647 : i32
  // CHECK: arith.select %[[IS_NAN]], %[[WINNER]]
  // CHECK: nccl.all_reduce max {{.*}} count 6 int32
  // CHECK: arith.bitcast %{{.*}} : i32 to f32
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.maximumf %a, %b : f32
    lmhlo.return %r : f32
  }) {replica_groups = #all} : (memref<6xf32>, memref<6xf32>) -> ()
  // CHECK: %[[IS_NAN:.*]] = arith.cmpf uno
  // CHECK: arith.bitcast %{{.*}} : f32 to i32
  // CHECK: arith.xori
  // CHECK: %[[WINNER:.*]] = arith.constant -2147483648 : i32
  // CHECK: arith.select %[[IS_NAN]], %[[WINNER]]
  // CHECK: nccl.all_reduce min {{.*}} count 6 int32
  // CHECK: arith.bitcast %{{.*}} : i32 to f32
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.minimumf %a, %b : f32
    lmhlo.return %r : f32
  }) {replica_groups = #all} : (memref<6xf32>, memref<6xf32>) -> ()
  // CHECK: nccl.all_gather %arg0, %{{.*}} count 24 uint8
  // CHECK: arith.maxnumf
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.maxnumf %a, %b : f32
    lmhlo.return %r : f32
  }) {replica_groups = #all} : (memref<6xf32>, memref<6xf32>) -> ()
  return
}

// CHECK-LABEL: func @small_floats(
func.func @small_floats(%in: memref<6xf8E5M2>, %out: memref<6xf8E5M2>) {
  // CHECK: nccl.all_gather %arg0, %{{.*}} count 6 uint8
  // CHECK: arith.addf
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f8E5M2, %b: f8E5M2):
    %r = arith.addf %a, %b : f8E5M2
    lmhlo.return %r : f8E5M2
  }) {replica_groups = #all} : (memref<6xf8E5M2>, memref<6xf8E5M2>) -> ()
  return
}

// The members are gathered, and combined in order from the first.
// CHECK-LABEL: func @bitwise(
func.func @bitwise(%in: memref<6xi32>, %out: memref<6xi32>) {
  // CHECK: %[[STACK:.*]] = memref.alloc() : memref<4x6xi32>
  // CHECK: nccl.all_gather %arg0, %[[STACK]] count 24 uint8
  // CHECK: nccl.wait
  // CHECK: memref.subview %[[STACK]][0, 0] [1, 6]
  // CHECK: %[[REST:.*]] = memref.subview %[[STACK]][1, 0] [3, 6]
  // CHECK: ["reduction", "parallel"]} ins(%[[REST]] : {{.*}} outs(%arg1
  // CHECK-NEXT: ^bb0(%[[NEXT:.*]]: i32, %[[SO_FAR:.*]]: i32)
  // CHECK-NEXT: arith.ori %[[SO_FAR]], %[[NEXT]]
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: i32, %b: i32):
    %r = arith.ori %a, %b : i32
    lmhlo.return %r : i32
  }) {replica_groups = #all} : (memref<6xi32>, memref<6xi32>) -> ()
  return
}

// CHECK-LABEL: func @scatter(
func.func @scatter(%in: memref<8xi32>, %out: memref<2xi32>) {
  // CHECK: nccl.reduce_scatter sum %arg0, %arg1 count 2 int32
  "lmhlo.reduce_scatter"(%in, %out) ({
  ^bb0(%a: i32, %b: i32):
    %r = arith.addi %a, %b : i32
    lmhlo.return %r : i32
  }) {replica_groups = #all, scatter_dimension = 0} : (memref<8xi32>, memref<2xi32>) -> ()
  // A member receives only its own block of each operand.
  // CHECK: nccl.all_to_all %arg0, %{{.*}} count 8 uint8 {{.*}} memref<4x2xi32>
  // CHECK: arith.xori
  "lmhlo.reduce_scatter"(%in, %out) ({
  ^bb0(%a: i32, %b: i32):
    %r = arith.xori %a, %b : i32
    lmhlo.return %r : i32
  }) {replica_groups = #all, scatter_dimension = 0} : (memref<8xi32>, memref<2xi32>) -> ()
  return
}

// An op that ignores an argument is not the reduction that it looks like.
// CHECK-LABEL: func @not_a_sum(
func.func @not_a_sum(%in: memref<6xf32>, %out: memref<6xf32>) {
  // CHECK: nccl.all_gather %arg0, %{{.*}} count 24 uint8
  // CHECK: arith.addf
  "lmhlo.all_reduce"(%in, %out) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.addf %a, %a : f32
    lmhlo.return %r : f32
  }) {replica_groups = #all} : (memref<6xf32>, memref<6xf32>) -> ()
  return
}
