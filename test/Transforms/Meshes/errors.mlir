// RUN: dtensor-opt %s --dtensor-partition -split-input-file -verify-diagnostics -o /dev/null
// RUN: %stock-opt %s --pass-pipeline='builtin.module(dtensor-partition)' -split-input-file \
// RUN:   -verify-diagnostics -o /dev/null

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @operands_on_two_meshes(%s: f32) -> f32 {
  // expected-note @below {{the operand on the op's mesh is made here}}
  %0 = dtensor.copy_to_mesh %s to <#a, []> : f32
  // expected-note @below {{that operand is made here}}
  %1 = dtensor.copy_to_mesh %s to <#b, []> : f32
  // expected-error @below {{is on #dtensor.mesh<x = 2>, but has an operand on #dtensor.mesh<y = 3>; copy it with dtensor.copy_to_mesh}}
  %2 = arith.addf %0, %1 : f32
  return %2 : f32
}

// -----

#cpus = #dtensor.mesh<x = 2, kind = cpu>
#gpus = #dtensor.mesh<x = 2, kind = gpu>
// expected-note @below {{that operand is made here}}
func.func @pin_is_no_copy(%t: tensor<4xf32> {dtensor.layout = #dtensor.layout<#cpus, [x]>}) -> tensor<4xf32> {
  // expected-error @below {{is on #dtensor.mesh<x = 2, kind = gpu>, but has an operand on #dtensor.mesh<x = 2, kind = cpu>}}
  %0 = dtensor.layout %t <#gpus, [x]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @branches_on_two_meshes(%s: f32, %taken: i1) -> f32 {
  %r = scf.if %taken -> f32 {
    // expected-note @below {{the other value is made here}}
    %0 = dtensor.copy_to_mesh %s to <#a, []> : f32
    scf.yield %0 : f32
  } else {
    %0 = dtensor.copy_to_mesh %s to <#b, []> : f32
    // expected-error @below {{passes on a value on #dtensor.mesh<y = 3> in place of one on #dtensor.mesh<x = 2>}}
    scf.yield %0 : f32
  }
  return %r : f32
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @empty_mesh(%s: f32) -> f32 {
  // expected-note @below {{the function is also on #dtensor.mesh<x = 2>}}
  %0 = dtensor.copy_to_mesh %s to <#a, []> : f32
  // expected-error @below {{cannot run on an empty mesh}}
  %1 = dtensor.copy_to_mesh %0 to <"empty_layout"> : f32
  return %1 : f32
}

// -----

// expected-error @below {{cannot run on an empty mesh}}
func.func @only_an_empty_mesh() attributes {dtensor.mesh = #dtensor.mesh<empty_mesh>} {
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @dynamic_shape(%t: tensor<?xf32> {dtensor.layout = #dtensor.layout<#a, [_]>}) -> tensor<?xf32> {
  // expected-error @below {{cannot move 'tensor<?xf32>' between meshes}}
  %0 = dtensor.copy_to_mesh %t to <#b, [_]> : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @misspelt_key(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-error @below {{has no receive with the key "loss"}}
  dtensor.send %s "loss" to #b : f32
  // expected-note @below {{this one has the key "los", and no partner either}}
  %0 = dtensor.recv "los" <#b, []> : f32
  return
}

// -----

#b = #dtensor.mesh<y = 3>
func.func @no_send() {
  // expected-error @below {{has no send with the key "k"}}
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @repeated_send(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-note @below {{it is first used here}}
  dtensor.send %s "k" to #b : f32
  // expected-error @below {{repeats the key "k"}}
  dtensor.send %s "k" to #b : f32
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @repeated_receive(%s: f32) attributes {dtensor.mesh = #a} {
  dtensor.send %s "k" to #b : f32
  // expected-note @below {{it is first used here}}
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}
func.func @other() {
  // expected-error @below {{repeats the key "k"}}
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @types_differ(%t: tensor<4xf32>) attributes {dtensor.mesh = #a} {
  // expected-note @below {{the send is here}}
  dtensor.send %t "k" to #b : tensor<4xf32>
  // expected-error @below {{awaits 'tensor<2xf32>', but 'tensor<4xf32>' is sent}}
  %0 = dtensor.recv "k" <#b, [_]> : tensor<2xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @other_target(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-note @below {{the send is here}}
  dtensor.send %s "k" to #b : f32
  // expected-error @below {{is on #dtensor.mesh<z = 4>, but the value is sent to #dtensor.mesh<y = 3>}}
  %0 = dtensor.recv "k" <#dtensor.mesh<z = 4>, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @to_its_own_mesh(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-note @below {{the send is here}}
  dtensor.send %s "k" to #a : f32
  // expected-error @below {{is on the mesh of its send; use dtensor.relayout within a mesh}}
  %0 = dtensor.recv "k" <#a, []> : f32
  return
}

// -----

#b = #dtensor.mesh<y = 3>
func.func @from_no_mesh(%s: f32) {
  // expected-error @below {{is on no mesh; give its function a dtensor.mesh}}
  dtensor.send %s "k" to #b : f32
  return
}
func.func @other() {
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @per_device_to_global(%t: tensor<4xf32>) {
  // expected-note @below {{the send is here}}
  dtensor.send_block %t "k" on #a to #b pairs = [[0, 0]] : tensor<4xf32>
  return
}
func.func @other() {
  // expected-error @below {{cannot be paired with a dtensor.send_block}}
  %0 = dtensor.recv "k" <#b, [_]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @pairs_differ(%t: tensor<4xf32>) {
  // expected-note @below {{the send is here}}
  dtensor.send_block %t "k" on #a to #b pairs = [[0, 0]] : tensor<4xf32>
  return
}
func.func @other(%t: tensor<4xf32>) {
  // expected-error @below {{differs from its send in the source mesh or the pairs}}
  %0 = dtensor.recv_block "k" on #b from #a pairs = [[0, 1]] else %t : tensor<4xf32>
  return
}

// -----

// The checker is part of the pipeline.
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @both_send_first(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-note @below {{that mesh is held up here, before it reaches its partner}}
  dtensor.send %s "there" to #b : f32
  %0 = dtensor.recv "back" <#a, []> : f32
  return
}
func.func @other(%s: f32) attributes {dtensor.mesh = #b} {
  // expected-error @below {{deadlocks: it waits for a mesh that in turn waits for this one}}
  dtensor.send %s "back" to #a : f32
  %0 = dtensor.recv "there" <#b, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func private @on_b(%t: tensor<f32>) -> tensor<f32> attributes {dtensor.mesh = #b} {
  return %t : tensor<f32>
}
// expected-note @below {{that operand is made here}}
func.func @callee_keeps_its_mesh(%t: tensor<f32> {dtensor.layout = #dtensor.layout<#a, []>}) -> tensor<f32> {
  // expected-error @below {{is on #dtensor.mesh<y = 3>, but has an operand on #dtensor.mesh<x = 2>}}
  %0 = call @on_b(%t) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
