// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

func.func @valid(%a: tensor<4xf32>, %c: tensor<f32>) {
  %0 = linalg.dot {dtensor.precision = ["high", "highest"], dtensor.algorithm = {
      lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 3,
      allow_imprecise_accumulation = false}}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @precision_is_not_a_list(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must hold two of "default", "high" and "highest"}}
  %0 = linalg.dot {dtensor.precision = "highest"}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @one_precision(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must hold two of "default", "high" and "highest"}}
  %0 = linalg.dot {dtensor.precision = ["highest"]}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @unknown_precision(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must hold two of "default", "high" and "highest"}}
  %0 = linalg.dot {dtensor.precision = ["default", "HIGHEST"]}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @precision_is_a_number(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must hold two of "default", "high" and "highest"}}
  %0 = linalg.dot {dtensor.precision = [0, 2]}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @algorithm_is_a_name(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must be a dictionary of three types, three counts and a flag}}
  %0 = linalg.dot {dtensor.algorithm = "F32_F32_F32"}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @missing_fields(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must be a dictionary of three types, three counts and a flag}}
  %0 = linalg.dot {dtensor.algorithm = {accumulation_type = f32}}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @extra_field(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must be a dictionary of three types, three counts and a flag}}
  %0 = linalg.dot {dtensor.algorithm = {
      lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 3,
      allow_imprecise_accumulation = false, fast = true}}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @type_is_a_string(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must be a dictionary of three types, three counts and a flag}}
  %0 = linalg.dot {dtensor.algorithm = {
      lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = "f32",
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 3,
      allow_imprecise_accumulation = false}}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @narrow_count(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must be a dictionary of three types, three counts and a flag}}
  %0 = linalg.dot {dtensor.algorithm = {
      lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 3 : i32,
      allow_imprecise_accumulation = false}}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @flag_is_a_number(%a: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @below {{must be a dictionary of three types, three counts and a flag}}
  %0 = linalg.dot {dtensor.algorithm = {
      lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 3,
      allow_imprecise_accumulation = 0}}
      ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return
}
