// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization -o %t
// RUN: %check-collectives %s < %t
// RUN: %print-values %s | FileCheck %s --check-prefix=VALUE
// RUN: %print-values %t | FileCheck %s --check-prefix=VALUE
// RUN: dtensor-run %s --check --all --print | FileCheck %s --check-prefix=VALUE

// The values that a careless merge gets wrong, before and after the pass.
// A result lists the value of each device.

#mesh = #dtensor.mesh<x = 2>
!t = tensor<i32>

// VALUE-LABEL: added_to_itself:
// VALUE-NEXT: = [6, 6]
// CHECK-LABEL: func @added_to_itself(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @added_to_itself() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, 2]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to !t
  %r = dtensor.all_reduce sum %a on #mesh [x] : !t
  %0 = arith.addi %r, %r : !t
  return %0 : !t
}

// VALUE-LABEL: constant_stays_outside:
// VALUE-NEXT: = [13, 13]
// CHECK-LABEL: func @constant_stays_outside(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @constant_stays_outside() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, 2]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to !t
  %ten = arith.constant dense<10> : !t
  %r = dtensor.all_reduce sum %a on #mesh [x] : !t
  %0 = arith.addi %r, %ten : !t
  return %0 : !t
}

// VALUE-LABEL: constant_between_two:
// VALUE-NEXT: = [313, 313]
// CHECK-LABEL: func @constant_between_two(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @constant_between_two() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, 2]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to !t
  %bs = arith.constant dense<[100, 200]> : tensor<2xi32>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xi32> to !t
  %ten = arith.constant dense<10> : !t
  %r = dtensor.all_reduce sum %a on #mesh [x] : !t
  %s = dtensor.all_reduce sum %b on #mesh [x] : !t
  %0 = arith.addi %r, %ten : !t
  %1 = arith.addi %0, %s : !t
  return %1 : !t
}

// Merged, the halves would add up to 1.
// VALUE-LABEL: integer_means:
// VALUE-NEXT: = [0, 0]
// CHECK-LABEL: func @integer_means(
// CHECK-COUNT-2: dtensor.all_reduce mean
func.func @integer_means() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[1, 0]> : tensor<2xi32>
  %a = tensor.extract_slice %as[%x] [1] [1] : tensor<2xi32> to !t
  %bs = arith.constant dense<[0, 1]> : tensor<2xi32>
  %b = tensor.extract_slice %bs[%x] [1] [1] : tensor<2xi32> to !t
  %r = dtensor.all_reduce mean %a on #mesh [x] : !t
  %s = dtensor.all_reduce mean %b on #mesh [x] : !t
  %0 = arith.addi %r, %s : !t
  return %0 : !t
}

// Sliced first, both devices would get 1 + 4.
// VALUE-LABEL: offset_varies:
// VALUE-NEXT: = [4, 6]
// CHECK-LABEL: func @offset_varies(
// CHECK: dtensor.all_reduce sum %{{.*}} : tensor<2xi32>
func.func @offset_varies() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %a = tensor.extract_slice %as[%x, 0] [1, 2] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xi32>
  %0 = tensor.extract_slice %r[%x] [1] [1] : tensor<2xi32> to !t
  return %0 : !t
}
