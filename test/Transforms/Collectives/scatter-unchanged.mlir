// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-allreduce-scatter-optimization | diff %t -
// RUN: dtensor-run %s --check --all

// A reduce-scatter in place of any of these would be wrong, or would send more.

#mesh = #dtensor.mesh<x = 2, y = 2>
!whole = tensor<8xi32>
!half = tensor<4xi32>

func.func @whole_value_is_read(%a: !whole) -> (!half, !whole) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0, %r : !half, !whole
}

func.func @value_in_between_is_read(%a: !whole) -> (!half, !whole) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = arith.muli %r, %r : !whole
  %1 = dtensor.all_scatter %0 on #mesh [x] : !whole -> !half
  return %1, %0 : !half, !whole
}

func.func @groups_along_no_axis(%a: !whole) -> !half {
  %r = dtensor.all_reduce sum %a on #mesh groups = [[0, 3], [1, 2]] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0 : !half
}

// One row would be padded to four: 3 rows sent in place of 1.5.
func.func @padding_costs_more(%a: tensor<1x8xi32>)
    -> (tensor<1x8xi32> {dtensor.layout = #dtensor.layout<#mesh, [(x, y), _]>,
                         dtensor.global_shape = array<i64: 1, 8>}) {
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<1x8xi32>
  %0 = dtensor.all_scatter %r on #mesh [(x, y), _] : tensor<1x8xi32> -> tensor<1x8xi32>
  return %0 : tensor<1x8xi32>
}
