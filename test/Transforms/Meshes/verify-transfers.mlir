// RUN: dtensor-opt %s --dtensor-verify-transfers -split-input-file -verify-diagnostics -o /dev/null
// RUN: %stock-opt %s --pass-pipeline='builtin.module(dtensor-verify-transfers)' -split-input-file \
// RUN:   -verify-diagnostics -o /dev/null

// This would run if sends were buffered.
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @out_of_order(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-note @below {{that mesh is held up here}}
  dtensor.send %s "first" to #b : f32
  dtensor.send %s "second" to #b : f32
  return
}
func.func @other() {
  // expected-error @below {{deadlocks}}
  %0 = dtensor.recv "second" <#b, []> : f32
  %1 = dtensor.recv "first" <#b, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
#c = #dtensor.mesh<z = 4>
func.func @ring_of_sends(%s: f32) attributes {dtensor.mesh = #a} {
  // expected-note @below {{that mesh is held up here}}
  dtensor.send %s "ab" to #b : f32
  %0 = dtensor.recv "ca" <#a, []> : f32
  return
}
func.func @second(%s: f32) {
  // expected-error @below {{deadlocks}}
  dtensor.send %s "bc" to #c : f32
  %0 = dtensor.recv "ab" <#b, []> : f32
  return
}
func.func @third(%s: f32) {
  // expected-note @below {{that mesh is held up here}}
  dtensor.send %s "ca" to #a : f32
  %0 = dtensor.recv "bc" <#c, []> : f32
  return
}

// -----

// The same ring is fine once one mesh receives first.
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
#c = #dtensor.mesh<z = 4>
func.func @open_ring(%s: f32) {
  %0 = dtensor.recv "ca" <#a, []> : f32
  dtensor.send %s "ab" to #b : f32
  return
}
func.func @second(%s: f32) {
  dtensor.send %s "bc" to #c : f32
  %0 = dtensor.recv "ab" <#b, []> : f32
  return
}
func.func @third(%s: f32) {
  dtensor.send %s "ca" to #a : f32
  %0 = dtensor.recv "bc" <#c, []> : f32
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @both_receive_blocks_first(%t: tensor<4xf32>) {
  // expected-note @below {{that mesh is held up here}}
  %0 = dtensor.recv_block "back" on #a from #b pairs = [[0, 0]] else %t : tensor<4xf32>
  dtensor.send_block %0 "there" on #a to #b pairs = [[0, 0]] : tensor<4xf32>
  return
}
func.func @other(%t: tensor<4xf32>) {
  // expected-error @below {{deadlocks}}
  %0 = dtensor.recv_block "there" on #b from #a pairs = [[0, 0]] else %t : tensor<4xf32>
  dtensor.send_block %0 "back" on #b to #a pairs = [[0, 0]] : tensor<4xf32>
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @only_the_send_in_a_branch(%s: f32, %taken: i1) attributes {dtensor.mesh = #a} {
  scf.if %taken {
    // expected-note @below {{the send is here}}
    dtensor.send %s "k" to #b : f32
  }
  return
}
func.func @other() {
  // expected-error @below {{is not in the same kinds of loops and branches as its send}}
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}

// -----

// Only the number of trips counts: 0, 1, 2 is as good as 0, 3, 6, but not as 0, 1.
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @trips(%s: f32) attributes {dtensor.mesh = #a} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %c3 step %c1 {
    dtensor.send %s "equal" to #b : f32
  }
  // expected-note @below {{the sending side is here}}
  scf.for %i = %c0 to %c3 step %c1 {
    dtensor.send %s "fewer" to #b : f32
  }
  return
}
func.func @other() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  scf.for %i = %c0 to %c7 step %c3 {
    %0 = dtensor.recv "equal" <#b, []> : f32
  }
  // expected-error @below {{makes a different number of trips from the loop that sends to it}}
  scf.for %i = %c0 to %c2 step %c1 {
    %0 = dtensor.recv "fewer" <#b, []> : f32
  }
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @one_loop_against_two(%s: f32) attributes {dtensor.mesh = #a} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %c2 step %c1 {
    dtensor.send %s "first" to #b : f32
    dtensor.send %s "second" to #b : f32
  }
  return
}
func.func @other() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  // expected-error @below {{deadlocks}}
  scf.for %i = %c0 to %c2 step %c1 {
    %0 = dtensor.recv "first" <#b, []> : f32
  }
  // expected-note @below {{that mesh needs this later op to run alongside it}}
  scf.for %i = %c0 to %c2 step %c1 {
    %0 = dtensor.recv "second" <#b, []> : f32
  }
  return
}

// -----

// Conditions are equal if they are computed alike from what one mesh sends to the other.
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @conditions(%s: f32, %n: i32, %own: i1) attributes {dtensor.mesh = #a} {
  %zero = arith.constant 0 : i32
  dtensor.send %n "n" to #b : i32
  %positive = arith.cmpi sgt, %n, %zero : i32
  scf.if %positive {
    dtensor.send %s "alike" to #b : f32
  }
  // expected-note @below {{the sending side is here}}
  scf.if %positive {
    dtensor.send %s "unlike" to #b : f32
  }
  // expected-note @below {{the sending side is here}}
  scf.if %own {
    dtensor.send %s "unrelated" to #b : f32
  }
  return
}
func.func @other(%own: i1) {
  %zero = arith.constant 0 : i32
  %n = dtensor.recv "n" <#b, []> : i32
  %positive = arith.cmpi sgt, %n, %zero : i32
  scf.if %positive {
    %0 = dtensor.recv "alike" <#b, []> : f32
  }
  %not_negative = arith.cmpi sge, %n, %zero : i32
  // expected-warning @below {{cannot prove that this takes the same path as the op that sends to it}}
  scf.if %not_negative {
    %0 = dtensor.recv "unlike" <#b, []> : f32
  }
  // expected-warning @below {{cannot prove that this takes the same path}}
  scf.if %own {
    %0 = dtensor.recv "unrelated" <#b, []> : f32
  }
  return
}

// -----

#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<y = 3>
func.func @in_another_region(%s: f32) attributes {dtensor.mesh = #a} {
  scf.execute_region {
    // expected-error @below {{must be reached through scf's loops and branches alone, but is in this scf.execute_region}}
    dtensor.send %s "k" to #b : f32
    scf.yield
  }
  return
}
func.func @other() {
  %0 = dtensor.recv "k" <#b, []> : f32
  return
}

// -----

// The branch parts the groups along x, and not those along y.
#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @some_devices_only(%t: tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %x = dtensor.coordinate on #mesh [x]
  %first = arith.cmpi eq, %x, %c0 : index
  // expected-note @below {{the path through this may differ between them}}
  scf.if %first {
    %0 = dtensor.all_reduce sum %t on #mesh [y] : tensor<4xf32>
    // expected-warning @below {{cannot prove that all the devices of a group reach this equally often}}
    %1 = dtensor.all_reduce sum %t on #mesh [x] : tensor<4xf32>
  }
  return
}
