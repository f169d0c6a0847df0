// RUN: dtensor-opt %s --dtensor-inline-calls | FileCheck %s --implicit-check-not=@inner --implicit-check-not=@outer

#mesh = #dtensor.mesh<x = 2, y = 2>
#x = #dtensor.layout<#mesh, [x]>
#y = #dtensor.layout<#mesh, [y]>

func.func private @inner(%a: tensor<4xf32> {dtensor.layout = #x}) -> (tensor<4xf32> {dtensor.layout = #y}) {
  %0 = math.exp %a : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @outer(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @inner(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @declared_layouts_are_kept
// CHECK-NEXT: %[[IN:.*]] = dtensor.layout %arg0 <#mesh, [x]>
// CHECK-NEXT: %[[EXP:.*]] = math.exp %[[IN]]
// CHECK-NEXT: %[[OUT:.*]] = dtensor.layout %[[EXP]] <#mesh, [y]>
// CHECK-NEXT: return %[[OUT]]
func.func @declared_layouts_are_kept(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @outer(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @public_callee
func.func @public_callee() {
  return
}

func.func private @external()

func.func private @recursive() {
  call @recursive() : () -> ()
  return
}

func.func private @two_blocks() {
  cf.br ^end
^end:
  return
}

// CHECK-LABEL: @calls_that_stay
// CHECK-NEXT: call @external
// CHECK-NEXT: call @recursive
// CHECK-NEXT: call @two_blocks
func.func @calls_that_stay() {
  call @public_callee() : () -> ()
  call @external() : () -> ()
  call @recursive() : () -> ()
  call @two_blocks() : () -> ()
  return
}
