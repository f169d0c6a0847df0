// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @coordinate_unknown_axis() {
  // expected-error @below {{axis "z" is not in}}
  %0 = dtensor.coordinate on #mesh [z]
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @coordinate_repeated_axis() {
  // expected-error @below {{axis "x" is used more than once}}
  %0 = dtensor.coordinate on #mesh [x, x]
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_reduce_unknown_axis(%a: tensor<4x4xf32>) {
  // expected-error @below {{axis "z" is not in}}
  %0 = dtensor.all_reduce sum %a on #mesh [z] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @neither_axes_nor_groups(%a: tensor<4x4xf32>) {
  // expected-error @below {{needs either axes or groups}}
  %0 = "dtensor.all_reduce"(%a) <{mesh = #mesh, reduction = 0 : i32}>
      : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @both_axes_and_groups(%a: tensor<4x4xf32>) {
  // expected-error @below {{needs either axes or groups}}
  %0 = "dtensor.all_reduce"(%a) <{mesh = #mesh, reduction = 0 : i32,
      axes = [#dtensor.axis<x>], groups = [array<i64: 0, 1, 2, 3>]}>
      : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @no_operand() {
  // expected-error @below {{needs an operand}}
  "dtensor.all_reduce"() <{mesh = #mesh, reduction = 0 : i32, axes = []}> : () -> ()
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @ragged_groups(%a: tensor<4x4xf32>) {
  // expected-error @below {{groups must have one size}}
  %0 = dtensor.all_reduce sum %a on #mesh groups = [[0], [1, 2, 3]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @position_repeated(%a: tensor<4x4xf32>) {
  // expected-error @below {{position 1 is repeated}}
  %0 = dtensor.all_reduce sum %a on #mesh groups = [[0, 1], [1, 2]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @position_out_of_range(%a: tensor<4x4xf32>) {
  // expected-error @below {{position 4 is not in 0 to 3}}
  %0 = dtensor.all_reduce sum %a on #mesh groups = [[0, 1], [2, 4]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @position_missing(%a: tensor<4x4xf32>) {
  // expected-error @below {{position 2 is in no group}}
  %0 = dtensor.all_reduce sum %a on #mesh groups = [[0, 1]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @no_groups(%a: tensor<4x4xf32>) {
  // expected-error @below {{position 0 is in no group}}
  %0 = dtensor.all_reduce sum %a on #mesh groups = [] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @sum_of_bools(%a: tensor<4xi1>) {
  // expected-error @below {{reduction 'sum' is not defined on 'i1'; use 'any' or 'all'}}
  %0 = dtensor.all_reduce sum %a on #mesh [x] : tensor<4xi1>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @any_of_floats(%a: tensor<4x4xf32>) {
  // expected-error @below {{reduction 'any' is not defined on 'f32'}}
  %0 = dtensor.all_reduce any %a on #mesh [x] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @umax_of_floats(%a: tensor<4x4xf32>) {
  // expected-error @below {{reduction 'umax' is not defined on 'f32'}}
  %0 = dtensor.all_reduce umax %a on #mesh [x] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @max_of_complex(%a: tensor<complex<f32>>) {
  // expected-error @below {{reduction 'max' is not defined on 'complex<f32>'}}
  %0 = dtensor.all_reduce max %a on #mesh [x] : tensor<complex<f32>>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_scatter_rank(%a: tensor<4x4xf32>) {
  // expected-error @below {{lists 1 dims, but 'tensor<4x4xf32>' has rank 2}}
  %0 = dtensor.all_scatter %a on #mesh [x] : tensor<4x4xf32> -> tensor<2x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_scatter_open_dim(%a: tensor<4x4xf32>) {
  // expected-error @below {{cannot have '?' or 'match' among its dims}}
  %0 = dtensor.all_scatter %a on #mesh [x, ?] : tensor<4x4xf32> -> tensor<2x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_scatter_repeated_axis(%a: tensor<4x4xf32>) {
  // expected-error @below {{axis "x" is used more than once}}
  %0 = dtensor.all_scatter %a on #mesh [x, x] : tensor<4x4xf32> -> tensor<2x2xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_scatter_rounds_down(%a: tensor<5xf32>) {
  // expected-error @below {{a block of 'tensor<5xf32>' is 'tensor<3xf32>', not 'tensor<2xf32>'}}
  %0 = dtensor.all_scatter %a on #mesh [x] : tensor<5xf32> -> tensor<2xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_gather_shape(%a: tensor<4x4xf32>) {
  // expected-error @below {{a block of 'tensor<16x4xf32>' is 'tensor<8x4xf32>', not 'tensor<4x4xf32>'}}
  %0 = dtensor.all_gather %a on #mesh [x, _] : tensor<4x4xf32> -> tensor<16x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_gather_element_type(%a: tensor<4x4xf32>) {
  // expected-error @below {{is 'tensor<4x4xi32>', not 'tensor<4x4xf32>'}}
  %0 = dtensor.all_gather %a on #mesh [x, _] : tensor<4x4xf32> -> tensor<8x4xi32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_gather_extra_list(%a: tensor<4x4xf32>) {
  // expected-error @below {{needs one list of dims and one result for each operand}}
  %0 = dtensor.all_gather %a on #mesh [x, _], [x, _] : tensor<4x4xf32> -> tensor<8x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_gather_axis_order(%a: tensor<1xf32>) {
  // expected-error @below {{must name the same axes in the same order for all operands}}
  %0:2 = dtensor.all_gather %a, %a on #mesh [(x, y)], [(y, x)]
      : tensor<1xf32>, tensor<1xf32> -> tensor<4xf32>, tensor<4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @reduce_scatter_shape(%a: tensor<4x4xf32>) {
  // expected-error @below {{is 'tensor<2x4xf32>', not 'tensor<4x2xf32>'}}
  %0 = dtensor.reduce_scatter sum %a on #mesh [x, _] : tensor<4x4xf32> -> tensor<4x2xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @reduce_scatter_reduction(%a: tensor<4x4xf32>) {
  // expected-error @below {{reduction 'all' is not defined on 'f32'}}
  %0 = dtensor.reduce_scatter all %a on #mesh [x, _] : tensor<4x4xf32> -> tensor<2x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @reduce_scatter_different_axes(%a: tensor<4xf32>) {
  // expected-error @below {{must name the same axes in the same order for all operands}}
  %0:2 = dtensor.reduce_scatter sum %a, %a on #mesh [x], [y]
      : tensor<4xf32>, tensor<4xf32> -> tensor<2xf32>, tensor<2xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_to_all_same_dim(%a: tensor<4x4xf32>) {
  // expected-error @below {{needs two different dims of 'tensor<4x4xf32>'}}
  %0 = dtensor.all_to_all %a on #mesh [x] split 0 concat 0 : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_to_all_dim_out_of_range(%a: tensor<4x4xf32>) {
  // expected-error @below {{needs two different dims of}}
  %0 = dtensor.all_to_all %a on #mesh [x] split 2 concat 0 : tensor<4x4xf32> -> tensor<8x2xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_to_all_dynamic_dim(%a: tensor<?x4xf32>) {
  // expected-error @below {{cannot split or concatenate a dynamic dim}}
  %0 = dtensor.all_to_all %a on #mesh [x] split 1 concat 0 : tensor<?x4xf32> -> tensor<?x2xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @all_to_all_shape(%a: tensor<4x4xf32>) {
  // expected-error @below {{cannot turn 'tensor<4x4xf32>' into 'tensor<2x8xf32>' among 2 devices}}
  %0 = dtensor.all_to_all %a on #mesh [x] split 1 concat 0 : tensor<4x4xf32> -> tensor<2x8xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @sender_out_of_range(%a: tensor<4x4xf32>) {
  // expected-error @below {{sender 2 is not in 0 to 1}}
  %0 = dtensor.collective_permute %a on #mesh [x] pairs = [[2, 0]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @receiver_out_of_range(%a: tensor<4x4xf32>) {
  // expected-error @below {{receiver -1 is not in 0 to 3}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, -1]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @sender_repeated(%a: tensor<4x4xf32>) {
  // expected-error @below {{sender 0 is repeated}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 1], [0, 2]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @receiver_repeated(%a: tensor<4x4xf32>) {
  // expected-error @below {{receiver 2 is repeated}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 2], [1, 2]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @run_leaves_the_mesh(%a: tensor<4x4xf32>) {
  // expected-error @below {{receiver 4 is not in 0 to 3}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 1] step [1, 1] count 4] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @run_stands_still(%a: tensor<4x4xf32>) {
  // expected-error @below {{sender 0 is repeated}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 1] step [0, 0] count 9223372036854775807] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @empty_run(%a: tensor<4x4xf32>) {
  // expected-error @below {{the count of a run of pairs must be positive}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 1] step [1, 1] count 0] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @long_step(%a: tensor<4x4xf32>) {
  // expected-error @below {{the step 9223372036854775807 is longer than 4 devices}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[1, 1] step [9223372036854775807, 1] count 2] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @not_a_pair(%a: tensor<4x4xf32>) {
  // expected-error @below {{each pair must hold a sender and a receiver}}
  %0 = dtensor.collective_permute %a on #mesh pairs = [[0, 1, 2]] : tensor<4x4xf32>
  return
}

// -----

#mesh = #dtensor.mesh<x = 2, y = 2>
func.func @root_out_of_range(%a: tensor<4x4xf32>) {
  // expected-error @below {{root 2 is not in 0 to 1}}
  %0 = dtensor.broadcast %a on #mesh [x] root = 2 : tensor<4x4xf32>
  return
}
