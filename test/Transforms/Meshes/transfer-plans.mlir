// No plan gathers or reduces, and none sends or broadcasts more than is listed.
// RUN: dtensor-opt %s --dtensor-partition \
// RUN:   | FileCheck %s --implicit-check-not='dtensor.{{send|all_|reduce|broadcast|collective}}'
// RUN: dtensor-run --all --check %s | FileCheck %s --check-prefix=COST

#host = #dtensor.mesh<kind = cpu>
#hosts = #dtensor.mesh<x = 2, kind = cpu>
#pair = #dtensor.mesh<x = 2, kind = gpu>
#far = #dtensor.mesh<x = 2, devices = [8, 9], kind = gpu>
#three = #dtensor.mesh<x = 3, devices = [5, 6, 7], kind = gpu>
#four = #dtensor.mesh<x = 4, kind = gpu>
#shuffled = #dtensor.mesh<x = 4, devices = [0, 2, 1, 3], kind = gpu>
#grid = #dtensor.mesh<x = 2, y = 2, devices = [4, 5, 6, 7], kind = gpu>

// CHECK-LABEL: @one_to_one.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 1]] : tensor<4xf32>
// COST: 4 devices, 16 bytes sent per device
func.func @one_to_one(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#pair, [x]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#far, [x]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// Each copy has a sender of its own, so none needs a broadcast.
// CHECK-LABEL: @copies_one_to_one.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 1]] : tensor<8xf32>
// COST: 4 devices, 32 bytes sent per device
func.func @copies_one_to_one(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#pair, [_]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#far, [_]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// Both holders of the tensor send half of the pieces.
// CHECK-LABEL: @shared_load.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 1]] : tensor<2xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 2], [1, 3]] : tensor<2xf32>
// COST: 6 devices, 16 bytes sent per device
func.func @shared_load(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#far, [_]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#four, [x]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// From {012}{345} to {01}{23}{45}.
// CHECK-LABEL: @pieces.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 2]] : tensor<2xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 1]] : tensor<1xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[1, 1]] : tensor<1xf32>
// COST: 5 devices, 12 bytes sent per device
func.func @pieces(%t: tensor<6xf32> {dtensor.layout = #dtensor.layout<#pair, [x]>}) -> tensor<6xf32> {
  %0 = dtensor.copy_to_mesh %t to <#three, [x]> : tensor<6xf32>
  return %0 : tensor<6xf32>
}

// From {012}{34} to {01}{23}{4}{}. Padding does not travel.
// CHECK-LABEL: @uneven.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0]] : tensor<2xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 1], [1, 2]] : tensor<1xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[1, 1]] : tensor<1xf32>
// COST: 6 devices, 12 bytes sent per device
func.func @uneven(%t: tensor<5xf32> {dtensor.layout = #dtensor.layout<#far, [x]>}) -> tensor<5xf32> {
  %0 = dtensor.copy_to_mesh %t to <#four, [x]> : tensor<5xf32>
  return %0 : tensor<5xf32>
}

// CHECK-LABEL: @no_elements.0
// COST: 4 devices, 0 bytes sent per device
func.func @no_elements(%t: tensor<0x4xf32> {dtensor.layout = #dtensor.layout<#pair, [_, x]>}) -> tensor<0x4xf32> {
  %0 = dtensor.copy_to_mesh %t to <#far, [x, _]> : tensor<0x4xf32>
  return %0 : tensor<0x4xf32>
}

// CHECK-LABEL: @transfer_and_broadcast.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0]] : tensor<8xf32>
// CHECK: dtensor.broadcast {{.*}} [x, y] root = 0 : tensor<8xf32>
// COST: 5 devices, 32 bytes sent per device
func.func @transfer_and_broadcast(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#host, [_]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#grid, [_]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: @broadcast_of_blocks.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 2]] : tensor<4xf32>
// CHECK: dtensor.broadcast {{.*}} [y] root = 0 : tensor<4xf32>
// COST: 6 devices, 16 bytes sent per device
func.func @broadcast_of_blocks(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#pair, [x]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#grid, [x]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// Each device takes the value from itself.
// CHECK-LABEL: @replicated_in_another_order.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 2], [2, 1], [3, 3]] : tensor<8xf32>
// COST: 4 devices, 0 bytes sent per device
func.func @replicated_in_another_order(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#four, [_]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#shuffled, [_]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// One permutation.
// CHECK-LABEL: @split_in_another_order.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 1], [2, 2], [3, 3]] : tensor<2xf32>
// COST: 4 devices, 8 bytes sent per device
func.func @split_in_another_order(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#four, [x]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#shuffled, [x]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// Devices 0 and 1 are in both meshes, and hold what they need.
// CHECK-LABEL: @overlap.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 1]] : tensor<4xf32>
// COST: 4 devices, 0 bytes sent per device
func.func @overlap(%t: tensor<8xf32> {dtensor.layout = #dtensor.layout<#four, [_]>}) -> tensor<8xf32> {
  %0 = dtensor.copy_to_mesh %t to <#pair, [x]> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// A host mesh of two devices sends blocks, and CPU 0 is not GPU 0.
// CHECK-LABEL: @same_ids_of_another_kind.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0], [1, 1]] : tensor<2xf32>
// COST: 4 devices, 8 bytes sent per device
func.func @same_ids_of_another_kind(%t: tensor<4xf32> {dtensor.layout = #dtensor.layout<#hosts, [x]>}) -> tensor<4xf32> {
  %0 = dtensor.copy_to_mesh %t to <#pair, [x]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @cpus_to_replicated_gpus.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0]] : tensor<2x4xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[1, 0]] : tensor<2x4xf32>
// CHECK: dtensor.broadcast {{.*}} [x] root = 0 : tensor<4x4xf32>
// COST: 4 devices, 64 bytes sent per device
func.func @cpus_to_replicated_gpus(%t: tensor<4x4xf32> {dtensor.layout = #dtensor.layout<#hosts, [x, _]>}) -> tensor<4x4xf32> {
  %0 = dtensor.copy_to_mesh %t to <#pair, [_, _]> : tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @gpus_to_one_host.0
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[0, 0]] : tensor<2xf32>
// CHECK: dtensor.send_block {{.*}} pairs = {{\[}}[1, 0]] : tensor<2xf32>
// COST: 3 devices, 8 bytes sent per device
func.func @gpus_to_one_host(%t: tensor<4xf32> {dtensor.layout = #dtensor.layout<#pair, [x]>}) -> tensor<4xf32> {
  %0 = dtensor.copy_to_mesh %t to <#host, [_]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}
