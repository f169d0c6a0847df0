// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-collective-cleanup | diff %t -
// RUN: %print-values %s | FileCheck %s
// RUN: dtensor-run %s --check --all --print | FileCheck %s

// Joining, cancelling or narrowing any of these would be wrong, or send more.

#mesh = #dtensor.mesh<x = 2, y = 2>
!whole = tensor<8xi32>
!half = tensor<4xi32>

// CHECK-LABEL: gather_of_a_scattered_value_that_varies:
// CHECK-NEXT{LITERAL}: = [[1, 4], [1, 4], [1, 4], [1, 4]]
func.func @gather_of_a_scattered_value_that_varies() -> tensor<2xi32> {
  %x = dtensor.coordinate on #mesh [x]
  %as = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %a = tensor.extract_slice %as[%x, 0] [1, 2] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  %0 = dtensor.all_scatter %a on #mesh [x] : tensor<2xi32> -> tensor<1xi32>
  %1 = dtensor.all_gather %0 on #mesh [x] : tensor<1xi32> -> tensor<2xi32>
  return %1 : tensor<2xi32>
}

func.func @gather_in_another_order(%a: !whole {dtensor.layout = #dtensor.layout<#mesh, [_]>}) -> !whole {
  %0 = dtensor.all_scatter %a on #mesh [(x, y)] : !whole -> tensor<2xi32>
  %1 = dtensor.all_gather %0 on #mesh [(y, x)] : tensor<2xi32> -> !whole
  return %1 : !whole
}

// The devices that receive nothing hold zeros.
func.func @permutes_that_lose_a_value(%a: !half) -> !half {
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[0, 1]] : !half
  %1 = dtensor.collective_permute %0 on #mesh [x] pairs = [[1, 0]] : !half
  return %1 : !half
}

func.func @chain_of_different_reductions(%a: !half) -> !half {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !half
  %s = dtensor.all_reduce max %r on #mesh [y] : !half
  return %s : !half
}

// Each stage rounds.
func.func @chain_of_integer_means(%a: !half) -> !half {
  %r = dtensor.all_reduce mean %a on #mesh [x] : !half
  %s = dtensor.all_reduce mean %r on #mesh [y] : !half
  return %s : !half
}

func.func @middle_of_a_chain_is_read(%a: !half) -> (!half, !half) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !half
  %s = dtensor.all_reduce sum %r on #mesh [y] : !half
  return %r, %s : !half, !half
}

func.func @wide_value_is_read_too(%a: !half) -> (tensor<8xi8>, !whole) {
  %0 = dtensor.all_gather %a on #mesh [x] : !half -> !whole
  %1 = arith.trunci %0 : !whole to tensor<8xi8>
  return %1, %0 : tensor<8xi8>, !whole
}

func.func @already_narrow(%a: !half) -> !whole {
  %0 = arith.trunci %a : !half to tensor<4xi8>
  %1 = dtensor.all_gather %0 on #mesh [x] : tensor<4xi8> -> tensor<8xi8>
  %2 = arith.extsi %1 : tensor<8xi8> to !whole
  return %2 : !whole
}

// The sum needs the wide type.
func.func @sum_of_widened_values(%a: tensor<4xbf16>) -> tensor<4xf32> {
  %0 = arith.extf %a : tensor<4xbf16> to tensor<4xf32>
  %r = dtensor.all_reduce sum %0 on #mesh [x] : tensor<4xf32>
  return %r : tensor<4xf32>
}
