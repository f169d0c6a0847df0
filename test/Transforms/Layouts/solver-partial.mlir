// The passes on collectives are off, so that it is the solver that places the reductions.
// DEFINE: %{alone} = sum-reordering=false lazy-loop-reduce=false reduce-scatter-fusion=false cleanup=false combine=false
// RUN: dtensor-opt %s --dtensor-partition="%{alone}" | FileCheck %s \
// RUN:   --implicit-check-not='dtensor.{{all_gather|all_reduce|all_to_all|reduce_scatter|collective_permute}}'
// RUN: dtensor-opt %s --dtensor-partition="%{alone} reorder-float-sums=false" | FileCheck %s --check-prefix=STRICT
// RUN: dtensor-run --check --all --partition-options="%{alone}" %s
// RUN: dtensor-run --check --all --partition-options=reorder-float-sums=false %s

#mesh = #dtensor.mesh<x = 4>
#whole = #dtensor.layout<#mesh, [_, _]>
#part = #dtensor.layout<#mesh, [_, _], partial = sum[x]>
#rows = #dtensor.layout<#mesh, [x, _]>
!f = tensor<8x8xf32>
!i = tensor<8x8xi32>
!h = tensor<8x8xf16>

// CHECK-LABEL: @linear_ops
// CHECK: arith.subf
// CHECK: dtensor.all_reduce sum
// STRICT-LABEL: @linear_ops
// STRICT-COUNT-2: dtensor.reduce_scatter sum %arg
// STRICT: arith.subf
func.func @linear_ops(%a: !f {dtensor.layout = #part}, %b: !f {dtensor.layout = #part}) -> (!f {dtensor.layout = #whole}) {
  %half = arith.constant dense<0.5> : !f
  %empty = tensor.empty() : !f
  %0 = arith.mulf %a, %half : !f
  %1 = linalg.transpose ins(%b : !f) outs(%empty : !f) permutation = [1, 0]
  %2 = arith.subf %0, %1 : !f
  return %2 : !f
}

// CHECK-LABEL: @integers
// CHECK: arith.subi %arg0, %arg1
// CHECK: dtensor.all_reduce sum
// STRICT-LABEL: @integers
// STRICT: arith.subi %arg0, %arg1
func.func @integers(%a: !i {dtensor.layout = #part}, %b: !i {dtensor.layout = #part}) -> (!i {dtensor.layout = #whole}) {
  %0 = arith.subi %a, %b : !i
  return %0 : !i
}

// CHECK-LABEL: @loop
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum
// STRICT-LABEL: @loop
// STRICT: scf.yield
// STRICT-NOT: dtensor.{{all_reduce|reduce_scatter}}
func.func @loop(%a: !f {dtensor.layout = #rows}, %b: !f {dtensor.layout = #rows}) -> (!f {dtensor.layout = #whole}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant dense<0.0> : !f
  %total, %last = scf.for %i = %c0 to %c5 step %c1 iter_args(%sum = %zero, %x = %a) -> (!f, !f) {
    %0 = linalg.contract indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
        ins(%x, %b : !f, !f) outs(%zero : !f) -> !f
    %1 = arith.addf %sum, %0 : !f
    %2 = math.sin %x : !f
    scf.yield %1, %2 : !f, !f
  }
  return %total : !f
}

// The sum is finished in the wide type, and gathered in the narrow one.
// CHECK-LABEL: @cast
// CHECK: dtensor.reduce_scatter sum %arg0
// CHECK: arith.truncf
// CHECK: dtensor.all_gather {{.*}} -> tensor<8x8xf16>
// STRICT-LABEL: @cast
func.func @cast(%a: !f {dtensor.layout = #part}) -> (!h {dtensor.layout = #whole}) {
  %0 = arith.truncf %a : !f to !h
  return %0 : !h
}

// CHECK-LABEL: @product_of_two_sums
// CHECK-COUNT-2: dtensor.reduce_scatter sum %arg
// CHECK: arith.mulf
// CHECK: dtensor.all_gather
func.func @product_of_two_sums(%a: !f {dtensor.layout = #part}, %b: !f {dtensor.layout = #part}) -> (!f {dtensor.layout = #whole}) {
  %0 = arith.mulf %a, %b : !f
  return %0 : !f
}
