
func.func @scan(%a: tensor<4x8xf32>, %zero: f32) -> tensor<4x8xf32> {
  %0 = dtensor.scan %a, %zero along 1 reverse {
  ^bb0(%sum: f32, %element: f32):
    %next = arith.addf %sum, %element : f32
    dtensor.yield %next : f32
  } : tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

func.func @shortened_sort(%keys: tensor<8xi32>, %values: tensor<8xf32>) -> tensor<3xf32> {
  %0:2 = dtensor.sort %keys, %values along 0 {
  ^bb0(%a: i32, %b: i32, %c: f32, %d: f32):
    %less = arith.cmpi slt, %a, %b : i32
    dtensor.yield %less : i1
  } : tensor<8xi32>, tensor<8xf32> -> tensor<3xi32>, tensor<3xf32>
  return %0#1 : tensor<3xf32>
}
