// RUN: dtensor-opt %s --dtensor-bufferize -split-input-file -verify-diagnostics

// expected-error @below {{cannot be compiled with 'tensor<?xf32>'; it needs scalars and tensors of static shape}}
func.func @dynamic_argument(%a: tensor<?xf32>) {
  return
}

// -----

// expected-error @below {{needs a body of one block to be compiled}}
func.func private @external()

// -----

func.func @recursive() {
  // expected-error @below {{cannot be compiled, as it could not be inlined}}
  call @recursive() : () -> ()
  return
}
