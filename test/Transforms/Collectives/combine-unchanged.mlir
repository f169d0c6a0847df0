// RUN: dtensor-opt %s -o %t
// RUN: dtensor-opt %s --dtensor-allreduce-combine-optimization | diff %t -
// RUN: dtensor-run %s --check --all

// No two of these collectives can share an exchange.

#mesh = #dtensor.mesh<x = 2, y = 2>
!i = tensor<4xi32>

func.func @reduction_groups_or_type_differ(%a: !i, %b: tensor<4xf32>) -> (!i, !i, !i, tensor<4xf32>) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce max %a on #mesh [x] : !i
  %t = dtensor.all_reduce sum %a on #mesh [y] : !i
  %u = dtensor.all_reduce sum %b on #mesh [x] : tensor<4xf32>
  return %r, %s, %t, %u : !i, !i, !i, tensor<4xf32>
}

func.func @kinds_differ(%a: !i) -> (!i, tensor<2xi32>, tensor<8xi32>) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.reduce_scatter sum %a on #mesh [x] : !i -> tensor<2xi32>
  %t = dtensor.all_gather %a on #mesh [x] : !i -> tensor<8xi32>
  return %r, %s, %t : !i, tensor<2xi32>, tensor<8xi32>
}

func.func @gathers_in_another_order(%a: !i, %b: !i) -> (tensor<16xi32>, tensor<16xi32>) {
  %r = dtensor.all_gather %a on #mesh [(x, y)] : !i -> tensor<16xi32>
  %s = dtensor.all_gather %b on #mesh [(y, x)] : !i -> tensor<16xi32>
  return %r, %s : tensor<16xi32>, tensor<16xi32>
}

func.func @dependent(%a: !i) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %0 = arith.xori %r, %a : !i
  %s = dtensor.all_reduce sum %0 on #mesh [x] : !i
  return %s : !i
}

func.func @dependent_through_a_captured_value(%a: !i, %taken: i1) -> !i {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %0 = scf.if %taken -> !i {
    %1 = arith.xori %r, %a : !i
    scf.yield %1 : !i
  } else {
    scf.yield %a : !i
  }
  %s = dtensor.all_reduce sum %0 on #mesh [x] : !i
  return %s : !i
}

func.func @dependent_through_memory(%a: tensor<i32>) -> tensor<i32> {
  %cell = memref.alloca() : memref<i32>
  %r = dtensor.all_reduce sum %a on #mesh [x] : tensor<i32>
  %0 = tensor.extract %r[] : tensor<i32>
  memref.store %0, %cell[] : memref<i32>
  %1 = memref.load %cell[] : memref<i32>
  %2 = tensor.from_elements %1 : tensor<i32>
  %s = dtensor.all_reduce sum %2 on #mesh [x] : tensor<i32>
  return %s : tensor<i32>
}
