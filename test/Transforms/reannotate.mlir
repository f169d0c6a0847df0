// RUN: dtensor-opt %s --dtensor-reannotate="mesh=y:3,x:4" | FileCheck %s --check-prefix=MESH
// RUN: dtensor-run --check --partition-options="mesh=y:3,x:4" %s | FileCheck %s --check-prefix=RUN12
// MESH: #dtensor.mesh<y = 3, x = 4>
// MESH: %arg0: tensor<8xf32> {dtensor.layout = #dtensor.layout<#mesh, [x]>}
// RUN12: 12 devices

// RUN: dtensor-opt %s --dtensor-reannotate="leave-open=c0,r0" | FileCheck %s --check-prefix=OPEN
// RUN: dtensor-run --check --partition-options="leave-open=c0,r0" %s | FileCheck %s --check-prefix=FREE
// OPEN: -> tensor<8xf32> attributes
// OPEN-NEXT: math.exp %arg0
// FREE: 0 bytes sent

// RUN: not dtensor-opt %s --dtensor-reannotate="mesh=y:2" 2>&1 | FileCheck %s --check-prefix=AXIS
// AXIS: error: {{.*}}"x"
// RUN: not dtensor-opt %s --dtensor-reannotate="leave-open=a1" 2>&1 | FileCheck %s --check-prefix=KEY
// KEY: error: there is no annotation 'a1' to leave open

#mesh = #dtensor.mesh<x = 2>
#split = #dtensor.layout<#mesh, [x]>
#whole = #dtensor.layout<#mesh, [_]>

func.func @main(%x: tensor<8xf32> {dtensor.layout = #split}) -> (tensor<8xf32> {dtensor.layout = #whole}) {
  %pinned = dtensor.layout %x <#mesh, [_]> : tensor<8xf32>
  %y = math.exp %pinned : tensor<8xf32>
  return %y : tensor<8xf32>
}
