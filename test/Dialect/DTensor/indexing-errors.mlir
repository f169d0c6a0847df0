// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

func.func @scalar_indices(%table: tensor<9x8xf32>, %ids: tensor<i32>) {
  // expected-error @below {{indices need a last dim that holds the starts}}
  %0 = dtensor.gather %table[%ids] table_dims = [0, 1] index_dims = [] indexed_dims = []
      : (tensor<9x8xf32>, tensor<i32>) -> tensor<9x8xf32>
  return
}

// -----

func.func @too_few_table_dims(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{table_dims needs 2 entries, but has 1}}
  %0 = dtensor.gather %table[%ids] table_dims = [1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @too_many_index_dims(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{index_dims needs 1 entries, but has 2}}
  %0 = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0, 1] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @too_many_indexed_dims(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{indexed_dims needs 1 entries, but has 2}}
  %0 = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0, 1]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @repeated_entry(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{entry 1 of table_dims is out of range or repeated}}
  %0 = dtensor.gather %table[%ids] table_dims = [1, 1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @entry_out_of_range(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{entry 2 of indexed_dims is out of range or repeated}}
  %0 = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [2]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @idle_result_dim(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{every dim of 'tensor<4x8xf32>' must walk the table or the indices}}
  %0 = dtensor.gather %table[%ids] table_dims = [-1, -1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @wrong_number_of_slices(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{dim 0 of the indices and dim 0 of 'tensor<5x8xf32>' differ}}
  %0 = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<5x8xf32>
  return
}

// -----

func.func @slice_too_large(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{a slice of 9 does not fit dim 1 of 'tensor<9x8xf32>'}}
  %0 = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x9xf32>
  return
}

// -----

func.func @short_batch_dim(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>) {
  // expected-error @below {{batch dim 0 of the table must be walked whole, and not be indexed}}
  %0 = dtensor.gather %table[%ids] table_dims = [0, -1] index_dims = [0] indexed_dims = [1]
      : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @indexed_batch_dim(%table: tensor<9x8xf32>, %ids: tensor<9x1xi32>) {
  // expected-error @below {{batch dim 0 of the table must be walked whole, and not be indexed}}
  %0 = dtensor.gather %table[%ids] table_dims = [0, -1] index_dims = [0] indexed_dims = [0]
      : (tensor<9x8xf32>, tensor<9x1xi32>) -> tensor<9xf32>
  return
}

// -----

func.func @wrong_number_of_updates(%table: tensor<9xf32>, %ids: tensor<4x1xi32>, %new: tensor<5xf32>) {
  // expected-error @below {{dim 0 of the indices and dim 0 of 'tensor<5xf32>' differ}}
  %0 = dtensor.scatter %new into %table[%ids] table_dims = [-1] index_dims = [0] indexed_dims = [0] {
  ^bb0(%a: f32, %b: f32):
    dtensor.yield %b : f32
  } : (tensor<9xf32>, tensor<4x1xi32>, tensor<5xf32>) -> tensor<9xf32>
  return
}

// -----

func.func @combiner_arguments(%table: tensor<9xf32>, %ids: tensor<4x1xi32>, %new: tensor<4xf32>) {
  // expected-error @below {{region must take ('f32', 'f32') and yield 'f32'}}
  %0 = dtensor.scatter %new into %table[%ids] table_dims = [-1] index_dims = [0] indexed_dims = [0] {
  ^bb0(%a: f32):
    dtensor.yield %a : f32
  } : (tensor<9xf32>, tensor<4x1xi32>, tensor<4xf32>) -> tensor<9xf32>
  return
}

// -----

func.func @sort_dim(%a: tensor<4xi1>) {
  // expected-error @below {{dim 1 is out of range}}
  %0 = dtensor.sort %a along 1 {
  ^bb0(%l: i1, %r: i1):
    dtensor.yield %r : i1
  } : tensor<4xi1>
  return
}

// -----

func.func @sort_shapes(%a: tensor<4xi1>, %b: tensor<5xi1>) {
  // expected-error @below {{requires the same shape for all operands}}
  %0:2 = dtensor.sort %a, %b along 0 {
  ^bb0(%l: i1, %r: i1, %c: i1, %d: i1):
    dtensor.yield %r : i1
  } : tensor<4xi1>, tensor<5xi1>
  return
}

// -----

func.func @comparator_result(%a: tensor<4xi32>) {
  // expected-error @below {{region must take ('i32', 'i32') and yield 'i1'}}
  %0 = dtensor.sort %a along 0 {
  ^bb0(%l: i32, %r: i32):
    dtensor.yield %r : i32
  } : tensor<4xi32>
  return
}

// -----

func.func @stray_yield(%a: f32) {
  // expected-error @below {{expects parent op to be one of 'dtensor.scan, dtensor.scatter, dtensor.sort'}}
  dtensor.yield %a : f32
}
