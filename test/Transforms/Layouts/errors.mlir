// RUN: dtensor-opt %s --dtensor-layout-propagation -split-input-file -verify-diagnostics

#mesh = #dtensor.mesh<x = 2>
func.func @constraint_among_collectives(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = dtensor.all_reduce sum %a on #mesh [x] : tensor<4xf32>
  // expected-error @below {{belongs in a global program, but its function is a per-device program}}
  %1 = dtensor.layout %0 <#mesh, [x]> : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// expected-error @below {{cannot partition a function of several blocks; run --lift-cf-to-scf first}}
func.func @two_blocks() attributes {dtensor.mesh = #dtensor.mesh<x = 2>} {
  cf.br ^end
^end:
  return
}

// -----

func.func private @external() attributes {dtensor.mesh = #dtensor.mesh<x = 2>}

func.func @caller_without_a_mesh() {
  // expected-error @below {{cannot be inlined, so its function must be on #dtensor.mesh<x = 2> like its callee}}
  call @external() : () -> ()
  return
}
