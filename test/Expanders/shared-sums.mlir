// RUN: dtensor-opt %s --dtensor-partition="combine=false solve=false" \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{all_reduce|all_gather|reduce_scatter|all_to_all}}'
// RUN: dtensor-run --check --all %s

// A scatter of split updates either gathers them or leaves a partial table. The
// table is larger, but reducing it may be free, or shared among trips.

#mesh = #dtensor.mesh<x = 2>
#rows = #dtensor.layout<#mesh, [x, _]>
#whole = #dtensor.layout<#mesh, [_, _]>
!table = tensor<12x4xi32>
!ids = tensor<8x1xi32>
!updates = tensor<8x4xi32>

func.func private @scatter(%ids: !ids, %updates: !updates) -> !table {
  %zeros = arith.constant dense<0> : !table
  %0 = dtensor.scatter %updates into %zeros[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0] {
  ^bb0(%old: i32, %update: i32):
    %sum = arith.addi %old, %update : i32
    dtensor.yield %sum : i32
  } : (!table, !ids, !updates) -> !table
  return %0 : !table
}

// CHECK-LABEL: func @alone(
// CHECK-COUNT-2: dtensor.all_gather
func.func @alone(%ids: !ids {dtensor.layout = #rows}, %updates: !updates {dtensor.layout = #rows})
    -> (!table {dtensor.layout = #whole}) {
  %0 = call @scatter(%ids, %updates) : (!ids, !updates) -> !table
  return %0 : !table
}

// CHECK-LABEL: func @added_to_a_contraction(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<12x4xi32>
func.func @added_to_a_contraction(
    %ids: !ids {dtensor.layout = #rows}, %updates: !updates {dtensor.layout = #rows},
    %a: tensor<12x64xi32> {dtensor.layout = #dtensor.layout<#mesh, [_, x]>},
    %b: tensor<64x4xi32> {dtensor.layout = #rows}) -> (!table {dtensor.layout = #whole}) {
  %zeros = arith.constant dense<0> : !table
  %0 = call @scatter(%ids, %updates) : (!ids, !updates) -> !table
  %1 = linalg.matmul ins(%a, %b : tensor<12x64xi32>, tensor<64x4xi32>) outs(%zeros : !table) -> !table
  %2 = arith.addi %0, %1 : !table
  return %2 : !table
}

// CHECK-LABEL: func @accumulated(
// CHECK: scf.for
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on #mesh [x] : tensor<12x4xi32>
func.func @accumulated(
    %ids: !ids {dtensor.layout = #rows}, %updates: !updates {dtensor.layout = #rows},
    %start: !table {dtensor.layout = #whole}) -> (!table {dtensor.layout = #whole}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %0:2 = scf.for %i = %c0 to %c8 step %c1 iter_args(%acc = %start, %u = %updates) -> (!table, !updates) {
    %1 = func.call @scatter(%ids, %u) : (!ids, !updates) -> !table
    %2 = arith.addi %acc, %1 : !table
    %3 = arith.addi %u, %u : !updates
    scf.yield %2, %3 : !table, !updates
  }
  return %0#0 : !table
}
