// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

#a = #dtensor.mesh<x = 2>
func.func @copy_of_wrong_rank(%t: tensor<4xf32>) {
  // expected-error @below {{layout has rank 2, but 'tensor<4xf32>' has rank 1}}
  %0 = dtensor.copy_to_mesh %t to <#a, [x, _]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @copy_with_match(%t: tensor<4xf32>) {
  // expected-error @below {{'match' is allowed only in dtensor.relayout}}
  %0 = dtensor.copy_to_mesh %t to <#a, [match]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @copy_changes_type(%t: tensor<4xf32>) {
  // expected-error @below {{all of {input, result} have same type}}
  %0 = "dtensor.copy_to_mesh"(%t) {layout = #dtensor.layout<#a, [x]>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @send_of_dynamic_shape(%t: tensor<?xf32>) {
  // expected-error @below {{cannot move 'tensor<?xf32>' between meshes}}
  dtensor.send %t "k" to #a : tensor<?xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @send_of_buffer(%t: memref<4xf32>) {
  // expected-error @below {{cannot move 'memref<4xf32>' between meshes}}
  dtensor.send %t "k" to #a : memref<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @send_of_partial(%t: tensor<4xf32>) {
  // expected-error @below {{cannot move a partial value}}
  dtensor.send %t "k" to #b from <#a, [_], partial = sum[x]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @send_of_wrong_rank(%t: tensor<4xf32>) {
  // expected-error @below {{layout has rank 2, but 'tensor<4xf32>' has rank 1}}
  dtensor.send %t "k" to #b from <#a, [x, _]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @recv_of_partial() {
  // expected-error @below {{cannot move a partial value}}
  %0 = dtensor.recv "k" <#a, [_], partial = sum[x]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @recv_with_match() {
  // expected-error @below {{'match' is allowed only in dtensor.relayout}}
  %0 = dtensor.recv "k" <#a, [match]> : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
func.func @recv_of_unknown_rank() {
  // expected-error @below {{cannot move 'tensor<*xf32>' between meshes}}
  %0 = dtensor.recv "k" <#a, [_]> : tensor<*xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @sender_outside(%t: tensor<4xf32>) {
  // expected-error @below {{sender 2 is not in 0 to 1}}
  dtensor.send_block %t "k" on #a to #b pairs = [[2, 0]] : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @receiver_outside(%t: tensor<4xf32>) {
  // expected-error @below {{receiver 2 is not in 0 to 1}}
  %0 = dtensor.recv_block "k" on #a from #b pairs = [[2, 2]] else %t : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @repeated_sender(%t: tensor<4xf32>) {
  // expected-error @below {{sender 0 is repeated}}
  dtensor.send_block %t "k" on #a to #b pairs = [[0, 0], [0, 1]] : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @repeated_receiver(%t: tensor<4xf32>) {
  // expected-error @below {{receiver 1 is repeated}}
  %0 = dtensor.recv_block "k" on #a from #b pairs = [[0, 1], [2, 1]] else %t : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @no_pair(%t: tensor<4xf32>) {
  // expected-error @below {{each pair must hold a sender and a receiver}}
  dtensor.send_block %t "k" on #a to #b pairs = [[0, 1, 2]] : tensor<4xf32>
  return
}
