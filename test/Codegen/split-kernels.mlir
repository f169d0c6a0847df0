// RUN: dtensor-opt %s --dtensor-lower-to-generics --dtensor-split-kernels --canonicalize \
// RUN:   | FileCheck %s

!large = tensor<100000xf32>

// CHECK-LABEL: @roll_is_read_in_place
// CHECK: %[[LAST:.*]] = tensor.extract_slice %arg0[99999] [1]
// CHECK: %[[MOST:.*]] = tensor.extract_slice %arg0[0] [99999]
// CHECK: %[[FIRST:.*]] = tensor.extract_slice %arg1[0] [1]
// CHECK: linalg.generic {{.*}} ins(%[[LAST]], %[[FIRST]]
// CHECK: %[[REST:.*]] = tensor.extract_slice %arg1[1] [99999]
// CHECK: linalg.generic {{.*}} ins(%[[MOST]], %[[REST]]
func.func @roll_is_read_in_place(%x: !large, %y: !large) -> !large {
  %last = tensor.extract_slice %x[99999] [1] [1] : !large to tensor<1xf32>
  %most = tensor.extract_slice %x[0] [99999] [1] : !large to tensor<99999xf32>
  %rolled = tensor.concat dim(0) %last, %most : (tensor<1xf32>, tensor<99999xf32>) -> !large
  %sum = arith.addf %rolled, %y : !large
  return %sum : !large
}
