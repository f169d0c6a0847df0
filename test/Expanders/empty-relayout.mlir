// RUN: dtensor-opt %s --dtensor-partition | FileCheck %s
// RUN: dtensor-run --check %s

#mesh = #dtensor.mesh<x = 3, y = 4>
!empty = tensor<8x0x2xf32>

// The blocks do not nest, but there is nothing to move across their boundaries.
// CHECK-LABEL: @main(%arg0: tensor<1x0x2xf32>
// CHECK: return {{.*}} : tensor<2x0x2xf32>
func.func @main(%a: !empty {dtensor.layout = #dtensor.layout<#mesh, [(y, x), _, _]>})
    -> (!empty {dtensor.layout = #dtensor.layout<#mesh, [y, x, _]>}) {
  %0 = dtensor.layout %a <#mesh, [_, y, x]> : !empty
  return %0 : !empty
}
