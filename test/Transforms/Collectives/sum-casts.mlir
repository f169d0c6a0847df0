// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization | diff %t -
// RUN: dtensor-opt %s --dtensor-collective-cleanup | diff %t -
// RUN: %print-values %s | FileCheck %s
// RUN: dtensor-run %s --check --all --print | FileCheck %s

// Casts that do not commute with the reduction before them. Passing the cast
// would save bytes: it narrows, or it leads to a second all-reduce, whose result
// changes nothing. Each comment gives the value that the wrong order yields.

#mesh = #dtensor.mesh<x = 2>

// Wrong: 0.
// CHECK-LABEL: sum_f32_to_i32:
// CHECK-NEXT: = [1, 1]
func.func @sum_f32_to_i32() -> tensor<i32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[0.6, 0.6]> : tensor<2xf32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xf32> to tensor<f32>
  %bs = arith.constant dense<[1, -1]> : tensor<2xi32>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<f32>
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<i32>
  %0 = arith.fptosi %r : tensor<f32> to tensor<i32>
  %1 = arith.addi %0, %s : tensor<i32>
  return %1 : tensor<i32>
}

// Wrong: 0.
// CHECK-LABEL: sum_f32_to_bf16:
// CHECK-NEXT: = [1, 1]
func.func @sum_f32_to_bf16() -> tensor<bf16> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[257.0, -256.0]> : tensor<2xf32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xf32> to tensor<f32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<f32>
  %0 = arith.truncf %r : tensor<f32> to tensor<bf16>
  return %0 : tensor<bf16>
}

// Wrong: NaN.
// CHECK-LABEL: sum_f32_to_f16:
// CHECK-NEXT: = [1, 1]
func.func @sum_f32_to_f16() -> tensor<f16> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[70000.0, -69999.0]> : tensor<2xf32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xf32> to tensor<f32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<f32>
  %0 = arith.truncf %r : tensor<f32> to tensor<f16>
  return %0 : tensor<f16>
}

// Wrong: 200.
// CHECK-LABEL: sum_i8_to_i32:
// CHECK-NEXT: = [-56, -56]
func.func @sum_i8_to_i32() -> tensor<i32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[100, 100]> : tensor<2xi8>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi8> to tensor<i8>
  %bs = arith.constant dense<[1, -1]> : tensor<2xi32>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<i8>
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<i32>
  %0 = arith.extsi %r : tensor<i8> to tensor<i32>
  %1 = arith.addi %0, %s : tensor<i32>
  return %1 : tensor<i32>
}

// Wrong: 1.
// CHECK-LABEL: sum_i32_to_bool:
// CHECK-NEXT: = [0, 0]
func.func @sum_i32_to_bool() -> tensor<i1> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, -1]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<i32>
  %zero = arith.constant dense<0> : tensor<i32>
  %0 = arith.cmpi ne, %r, %zero : tensor<i32>
  return %0 : tensor<i1>
}

// Wrong: 255 if unsigned.
// CHECK-LABEL: max_i32_to_u8:
// CHECK-NEXT: = [1, 1]
func.func @max_i32_to_u8() -> tensor<i8> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[-1, 1]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce max %a on #mesh [x] : tensor<i32>
  %0 = arith.trunci %r : tensor<i32> to tensor<i8>
  return %0 : tensor<i8>
}

// Wrong: 1.
// CHECK-LABEL: max_i32_to_i8:
// CHECK-NEXT: = [0, 0]
func.func @max_i32_to_i8() -> tensor<i8> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, 256]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce max %a on #mesh [x] : tensor<i32>
  %0 = arith.trunci %r : tensor<i32> to tensor<i8>
  return %0 : tensor<i8>
}

// Wrong: 255.
// CHECK-LABEL: max_zero_extended:
// CHECK-NEXT: = [1, 1]
func.func @max_zero_extended() -> tensor<i32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[-1, 1]> : tensor<2xi8>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi8> to tensor<i8>
  %bs = arith.constant dense<[-1, 0]> : tensor<2xi32>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce max %a on #mesh [x] : tensor<i8>
  %s = dtensor.all_reduce max %b on #mesh [x] : tensor<i32>
  %0 = arith.extui %r : tensor<i8> to tensor<i32>
  %1 = arith.maxsi %0, %s : tensor<i32>
  return %1 : tensor<i32>
}

// Wrong: 1.5.
// CHECK-LABEL: mean_i32_to_f32:
// CHECK-NEXT: = [1, 1]
func.func @mean_i32_to_f32() -> tensor<f32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, 2]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %bs = arith.constant dense<[1.0, -1.0]> : tensor<2xf32>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xf32> to tensor<f32>
  %r = dtensor.all_reduce mean %a on #mesh [x] : tensor<i32>
  %s = dtensor.all_reduce mean %b on #mesh [x] : tensor<f32>
  %0 = arith.sitofp %r : tensor<i32> to tensor<f32>
  %1 = arith.addf %0, %s : tensor<f32>
  return %1 : tensor<f32>
}

// Wrong: 0.
// CHECK-LABEL: mean_i32_to_i8:
// CHECK-NEXT: = [-128, -128]
func.func @mean_i32_to_i8() -> tensor<i8> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[256, 0]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to tensor<i32>
  %r = dtensor.all_reduce mean %a on #mesh [x] : tensor<i32>
  %0 = arith.trunci %r : tensor<i32> to tensor<i8>
  return %0 : tensor<i8>
}
