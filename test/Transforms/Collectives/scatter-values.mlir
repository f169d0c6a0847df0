// RUN: dtensor-opt %s --dtensor-allreduce-scatter-optimization -o %t
// RUN: %check-collectives %s < %t
// RUN: %print-values %s | FileCheck %s --check-prefix=VALUE
// RUN: %print-values %t | FileCheck %s --check-prefix=VALUE
// RUN: dtensor-run %s --check --all --print | FileCheck %s --check-prefix=VALUE

// Which device gets which piece, before and after the pass. A result lists the
// value at each position of the mesh.

#mesh = #dtensor.mesh<x = 2>
#reversed = #dtensor.mesh<x = 2, devices = [1, 0]>

// Device 1 comes first in the mesh, and gets 10.
// VALUE-LABEL: reversed_devices:
// VALUE-NEXT{LITERAL}: = [[10], [20]]
// CHECK-LABEL: func @reversed_devices(
// CHECK: dtensor.reduce_scatter sum
func.func @reversed_devices() -> tensor<1xi32> {
  %x = dtensor.coordinate on #reversed [x]
  %as = arith.constant dense<[[1, 2], [9, 18]]> : tensor<2x2xi32>
  %a = tensor.extract_slice %as[%x, 0] [1, 2] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  %r = dtensor.all_reduce sum %a on #reversed groups = [[1, 0]] : tensor<2xi32>
  %0 = dtensor.all_scatter %r on #reversed [x] : tensor<2xi32> -> tensor<1xi32>
  return %0 : tensor<1xi32>
}

// VALUE-LABEL: integer_mean_divides_once:
// VALUE-NEXT{LITERAL}: = [[1], [2]]
// CHECK-LABEL: func @integer_mean_divides_once(
// CHECK: dtensor.reduce_scatter mean
func.func @integer_mean_divides_once() -> tensor<1xi32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[[1, 2], [1, 3]]> : tensor<2x2xi32>
  %a = tensor.extract_slice %as[%x, 0] [1, 2] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  %r = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xi32>
  %0 = dtensor.all_scatter %r on #mesh [x] : tensor<2xi32> -> tensor<1xi32>
  return %0 : tensor<1xi32>
}

// VALUE-LABEL: five_elements:
// VALUE-NEXT: = [11, 22, 33, 44, 55]
// CHECK-LABEL: func @five_elements(
// CHECK: dtensor.reduce_scatter sum
func.func @five_elements() -> (tensor<3xi32> {dtensor.layout = #dtensor.layout<#mesh, [x]>,
                                              dtensor.global_shape = array<i64: 5>}) {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[[1, 2, 3, 4, 5], [10, 20, 30, 40, 50]]> : tensor<2x5xi32>
  %a = tensor.extract_slice %as[%x, 0] [1, 5] [1, 1] : tensor<2x5xi32> to tensor<5xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<5xi32>
  %0 = dtensor.all_scatter %r on #mesh [x] : tensor<5xi32> -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// VALUE-LABEL: columns:
// VALUE-NEXT{LITERAL}: = [[[1], [3]], [[2], [4]]]
// CHECK-LABEL: func @columns(
// CHECK: dtensor.reduce_scatter sum
func.func @columns() -> tensor<2x1xi32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[[[1, 0], [0, 4]], [[0, 2], [3, 0]]]> : tensor<2x2x2xi32>
  %a = tensor.extract_slice %as[%x, 0, 0] [1, 2, 2] [1, 1, 1] : tensor<2x2x2xi32> to tensor<2x2xi32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<2x2xi32>
  %0 = dtensor.all_scatter %r on #mesh [_, x] : tensor<2x2xi32> -> tensor<2x1xi32>
  return %0 : tensor<2x1xi32>
}
