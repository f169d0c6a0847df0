// RUN: dtensor-run --all --print %s | FileCheck %s

// The reductions on each element type. Of two devices, the first holds the
// first half of `%both`. Both must get each result.

#mesh = #dtensor.mesh<x = 2>

// CHECK-LABEL: {{^}}i1:
func.func @i1() -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>) {
  %both = arith.constant dense<[false, false, true, true, false, true, false, true]> : tensor<8xi1>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<8xi1> -> tensor<4xi1>
  // CHECK-NEXT{LITERAL}: = [[0, 1, 1, 1], [0, 1, 1, 1]]
  %any = dtensor.all_reduce any %a on #mesh [x] : tensor<4xi1>
  // CHECK-NEXT{LITERAL}: = [[0, 0, 0, 1], [0, 0, 0, 1]]
  %all = dtensor.all_reduce all %a on #mesh [x] : tensor<4xi1>
  // CHECK-NEXT{LITERAL}: = [[0, 1, 0, 1], [0, 1, 0, 1]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<4xi1>
  return %any, %all, %copy : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>
}

// CHECK-LABEL: {{^}}i8:
func.func @i8()
    -> (tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>) {
  %both = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xi8>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xi8> -> tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[-3, 7], [-3, 7]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[-10, 12], [-10, 12]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[-5, 3], [-5, 3]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %umin = dtensor.all_reduce umin %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[-5, 4], [-5, 4]]
  %umax = dtensor.all_reduce umax %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[-1, 3], [-1, 3]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xi8>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xi8>
  return %sum, %prod, %min, %max, %umin, %umax, %mean, %copy
      : tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>
}

// CHECK-LABEL: {{^}}i16:
func.func @i16()
    -> (tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>) {
  %both = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xi16>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xi16> -> tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[-3, 7], [-3, 7]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[-10, 12], [-10, 12]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[-5, 3], [-5, 3]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %umin = dtensor.all_reduce umin %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[-5, 4], [-5, 4]]
  %umax = dtensor.all_reduce umax %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[-1, 3], [-1, 3]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xi16>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xi16>
  return %sum, %prod, %min, %max, %umin, %umax, %mean, %copy
      : tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>
}

// CHECK-LABEL: {{^}}i32:
func.func @i32()
    -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
  %both = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xi32>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xi32> -> tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[-3, 7], [-3, 7]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[-10, 12], [-10, 12]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[-5, 3], [-5, 3]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %umin = dtensor.all_reduce umin %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[-5, 4], [-5, 4]]
  %umax = dtensor.all_reduce umax %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[-1, 3], [-1, 3]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xi32>
  return %sum, %prod, %min, %max, %umin, %umax, %mean, %copy
      : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
}

// CHECK-LABEL: {{^}}i64:
func.func @i64()
    -> (tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) {
  %both = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xi64>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xi64> -> tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[-3, 7], [-3, 7]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[-10, 12], [-10, 12]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[-5, 3], [-5, 3]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %umin = dtensor.all_reduce umin %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[-5, 4], [-5, 4]]
  %umax = dtensor.all_reduce umax %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[-1, 3], [-1, 3]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xi64>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xi64>
  return %sum, %prod, %min, %max, %umin, %umax, %mean, %copy
      : tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>
}

// CHECK-LABEL: {{^}}index:
func.func @index()
    -> (tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>) {
  %both = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xindex>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xindex> -> tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[-3, 7], [-3, 7]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[-10, 12], [-10, 12]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[-5, 3], [-5, 3]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[2, 4], [2, 4]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %umin = dtensor.all_reduce umin %a on #mesh [x] : tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[-5, 4], [-5, 4]]
  %umax = dtensor.all_reduce umax %a on #mesh [x] : tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[2, 3], [2, 3]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xindex>
  return %sum, %prod, %min, %max, %umin, %umax, %copy
      : tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>, tensor<2xindex>
}

// CHECK-LABEL: {{^}}f16:
func.func @f16()
    -> (tensor<2xf16>, tensor<2xf16>, tensor<2xf16>, tensor<2xf16>, tensor<2xf16>, tensor<2xf16>) {
  %both = arith.constant dense<[-5.0, 0.5, 2.0, -0.0]> : tensor<4xf16>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xf16> -> tensor<2xf16>
  // CHECK-NEXT{LITERAL}: = [[-3, 0.5], [-3, 0.5]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xf16>
  // CHECK-NEXT{LITERAL}: = [[-10, -0], [-10, -0]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xf16>
  // CHECK-NEXT{LITERAL}: = [[-5, -0], [-5, -0]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xf16>
  // CHECK-NEXT{LITERAL}: = [[2, 0.5], [2, 0.5]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xf16>
  // CHECK-NEXT{LITERAL}: = [[-1.5, 0.25], [-1.5, 0.25]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xf16>
  // CHECK-NEXT{LITERAL}: = [[2, -0], [2, -0]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xf16>
  return %sum, %prod, %min, %max, %mean, %copy
      : tensor<2xf16>, tensor<2xf16>, tensor<2xf16>, tensor<2xf16>, tensor<2xf16>, tensor<2xf16>
}

// CHECK-LABEL: {{^}}bf16:
func.func @bf16()
    -> (tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>) {
  %both = arith.constant dense<[-5.0, 0.5, 2.0, -0.0]> : tensor<4xbf16>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xbf16> -> tensor<2xbf16>
  // CHECK-NEXT{LITERAL}: = [[-3, 0.5], [-3, 0.5]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xbf16>
  // CHECK-NEXT{LITERAL}: = [[-10, -0], [-10, -0]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xbf16>
  // CHECK-NEXT{LITERAL}: = [[-5, -0], [-5, -0]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xbf16>
  // CHECK-NEXT{LITERAL}: = [[2, 0.5], [2, 0.5]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xbf16>
  // CHECK-NEXT{LITERAL}: = [[-1.5, 0.25], [-1.5, 0.25]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xbf16>
  // CHECK-NEXT{LITERAL}: = [[2, -0], [2, -0]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xbf16>
  return %sum, %prod, %min, %max, %mean, %copy
      : tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>, tensor<2xbf16>
}

// CHECK-LABEL: {{^}}f32:
func.func @f32()
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %both = arith.constant dense<[-5.0, 0.5, 2.0, -0.0]> : tensor<4xf32>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xf32> -> tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[-3, 0.5], [-3, 0.5]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[-10, -0], [-10, -0]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[-5, -0], [-5, -0]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[2, 0.5], [2, 0.5]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[-1.5, 0.25], [-1.5, 0.25]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[2, -0], [2, -0]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xf32>
  return %sum, %prod, %min, %max, %mean, %copy
      : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: {{^}}f64:
func.func @f64()
    -> (tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>) {
  %both = arith.constant dense<[-5.0, 0.5, 2.0, -0.0]> : tensor<4xf64>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xf64> -> tensor<2xf64>
  // CHECK-NEXT{LITERAL}: = [[-3, 0.5], [-3, 0.5]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<2xf64>
  // CHECK-NEXT{LITERAL}: = [[-10, -0], [-10, -0]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<2xf64>
  // CHECK-NEXT{LITERAL}: = [[-5, -0], [-5, -0]]
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xf64>
  // CHECK-NEXT{LITERAL}: = [[2, 0.5], [2, 0.5]]
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xf64>
  // CHECK-NEXT{LITERAL}: = [[-1.5, 0.25], [-1.5, 0.25]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xf64>
  // CHECK-NEXT{LITERAL}: = [[2, -0], [2, -0]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xf64>
  return %sum, %prod, %min, %max, %mean, %copy
      : tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>
}

// CHECK-LABEL: {{^}}complex64:
func.func @complex64()
    -> (tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>) {
  %both = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<2xcomplex<f32>> -> tensor<1xcomplex<f32>>
  // CHECK-NEXT{LITERAL}: = [[(4,6)], [(4,6)]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<1xcomplex<f32>>
  // CHECK-NEXT{LITERAL}: = [[(-5,10)], [(-5,10)]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<1xcomplex<f32>>
  // CHECK-NEXT{LITERAL}: = [[(2,3)], [(2,3)]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<1xcomplex<f32>>
  // CHECK-NEXT{LITERAL}: = [[(3,4)], [(3,4)]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<1xcomplex<f32>>
  return %sum, %prod, %mean, %copy : tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>
}

// CHECK-LABEL: {{^}}complex128:
func.func @complex128()
    -> (tensor<1xcomplex<f64>>, tensor<1xcomplex<f64>>, tensor<1xcomplex<f64>>, tensor<1xcomplex<f64>>) {
  %both = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f64>>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<2xcomplex<f64>> -> tensor<1xcomplex<f64>>
  // CHECK-NEXT{LITERAL}: = [[(4,6)], [(4,6)]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<1xcomplex<f64>>
  // CHECK-NEXT{LITERAL}: = [[(-5,10)], [(-5,10)]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<1xcomplex<f64>>
  // CHECK-NEXT{LITERAL}: = [[(2,3)], [(2,3)]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<1xcomplex<f64>>
  // CHECK-NEXT{LITERAL}: = [[(3,4)], [(3,4)]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<1xcomplex<f64>>
  return %sum, %prod, %mean, %copy : tensor<1xcomplex<f64>>, tensor<1xcomplex<f64>>, tensor<1xcomplex<f64>>, tensor<1xcomplex<f64>>
}

// CHECK-LABEL: {{^}}wrapping:
func.func @wrapping() -> (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) {
  %both = arith.constant dense<[100, 100]> : tensor<2xi8>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<2xi8> -> tensor<1xi8>
  // CHECK-NEXT{LITERAL}: = [[-56], [-56]]
  %sum = dtensor.all_reduce sum %a on #mesh [x] : tensor<1xi8>
  // CHECK-NEXT{LITERAL}: = [[16], [16]]
  %prod = dtensor.all_reduce prod %a on #mesh [x] : tensor<1xi8>
  // CHECK-NEXT{LITERAL}: = [[100], [100]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<1xi8>
  return %sum, %prod, %copy : tensor<1xi8>, tensor<1xi8>, tensor<1xi8>
}

// CHECK-LABEL: {{^}}nan:
func.func @nan() -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %both = arith.constant dense<[0x7FC00000, 1.0, 1.0, 0x7FC00000]> : tensor<4xf32>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xf32> -> tensor<2xf32>
  // CHECK-NEXT: = {{\[(\[-?nan, -?nan\](, )?)+\]$}}
  %min = dtensor.all_reduce min %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT: = {{\[(\[-?nan, -?nan\](, )?)+\]$}}
  %max = dtensor.all_reduce max %a on #mesh [x] : tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[1, nan], [1, nan]]
  %copy = dtensor.broadcast %a on #mesh [x] root = 1 : tensor<2xf32>
  return %min, %max, %copy : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: {{^}}mean_of_index:
func.func @mean_of_index() -> tensor<2xindex> {
  %both = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xindex>
  %a = dtensor.all_scatter %both on #mesh [x] : tensor<4xindex> -> tensor<2xindex>
  // CHECK-NEXT{LITERAL}: = [[-1, 3], [-1, 3]]
  %mean = dtensor.all_reduce mean %a on #mesh [x] : tensor<2xindex>
  return %mean : tensor<2xindex>
}

// CHECK-LABEL: {{^}}two_types_in_one_op:
func.func @two_types_in_one_op() -> (tensor<2xi32>, tensor<2xf32>, tensor<1xi32>, tensor<1xf32>) {
  %integers = arith.constant dense<[-5, 4, 2, 3]> : tensor<4xi32>
  %floats = arith.constant dense<[0.5, 1.0, 2.0, 4.25]> : tensor<4xf32>
  %a = dtensor.all_scatter %integers on #mesh [x] : tensor<4xi32> -> tensor<2xi32>
  %b = dtensor.all_scatter %floats on #mesh [x] : tensor<4xf32> -> tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[-3, 7], [-3, 7]]
  // CHECK-NEXT{LITERAL}: = [[2.5, 5.25], [2.5, 5.25]]
  %0:2 = dtensor.all_reduce sum %a, %b on #mesh [x] : tensor<2xi32>, tensor<2xf32>
  // CHECK-NEXT{LITERAL}: = [[-3], [7]]
  // CHECK-NEXT{LITERAL}: = [[2.5], [5.25]]
  %1:2 = dtensor.reduce_scatter sum %a, %b on #mesh [x], [x]
      : tensor<2xi32>, tensor<2xf32> -> tensor<1xi32>, tensor<1xf32>
  return %0#0, %0#1, %1#0, %1#1 : tensor<2xi32>, tensor<2xf32>, tensor<1xi32>, tensor<1xf32>
}
