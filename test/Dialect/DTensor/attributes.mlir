// RUN: dtensor-opt %s \
// RUN:   | dtensor-opt --mlir-print-local-scope | FileCheck %s
// RUN: dtensor-opt %s --mlir-print-op-generic \
// RUN:   | dtensor-opt --mlir-print-local-scope | FileCheck %s
// RUN: dtensor-opt %s --emit-bytecode \
// RUN:   | dtensor-opt --mlir-print-local-scope | FileCheck %s

#mesh = #dtensor.mesh<x = 2, y = 4>

// CHECK-LABEL: @meshes
func.func private @meshes() attributes {
  // CHECK-SAME: a = #dtensor.mesh<x = 2, y = 4>
  a = #dtensor.mesh<x = 2, y = 4>,
  // CHECK-SAME: b = #dtensor.mesh<"host", x = 2, devices = [9, 8], kind = cpu>
  b = #dtensor.mesh<"host", x = 2, devices = [9, 8], kind = cpu>,
  // CHECK-SAME: c = #dtensor.mesh<>
  c = #dtensor.mesh<>,
  // CHECK-SAME: d = #dtensor.mesh<x = 4096, y = 4096>
  d = #dtensor.mesh<x = 4096, y = 4096>
}

// CHECK-LABEL: @one_spelling_for_a_mesh
func.func private @one_spelling_for_a_mesh() attributes {
  // CHECK-SAME: a = #dtensor.mesh<x = 2, kind = gpu>
  a = #dtensor.mesh<"x" = 2, devices = [0, 1], kind = GPU>
}

// CHECK-LABEL: @awkward_axis_names
func.func private @awkward_axis_names() attributes {
  // CHECK-SAME: a = #dtensor.mesh<devices = 2, kind = 2>
  a = #dtensor.mesh<devices = 2, kind = 2>,
  // CHECK-SAME: b = #dtensor.layout<#dtensor.mesh<"_" = 2, "match" = 2, "a b" = 2>, ["_", _, ("match", "a b")]>
  b = #dtensor.layout<#dtensor.mesh<"_" = 2, "match" = 2, "a b" = 2>, ["_", _, ("match", "a b")]>
}

// CHECK-LABEL: @layouts
func.func private @layouts() attributes {
  // CHECK-SAME: a = #dtensor.layout<[[MESH:#dtensor.mesh<x = 2, y = 4>]], [x, _]>
  a = #dtensor.layout<#mesh, [x, _]>,
  // CHECK-SAME: b = #dtensor.layout<[[MESH]], [(y, x), _]>
  b = #dtensor.layout<#mesh, [(y, x), _]>,
  // CHECK-SAME: c = #dtensor.layout<[[MESH]], [?, (y, ?)]>
  c = #dtensor.layout<#mesh, [?, (y, ?)]>,
  // CHECK-SAME: d = #dtensor.layout<[[MESH]], [y:(1)2, (x, y:(2)2)]>
  d = #dtensor.layout<#mesh, [y:(1)2, (x, y:(2)2)]>,
  // CHECK-SAME: e = #dtensor.layout<[[MESH]], [match, y]>
  e = #dtensor.layout<#mesh, [match, y]>,
  // CHECK-SAME: f = #dtensor.layout<[[MESH]], []>
  f = #dtensor.layout<#mesh, []>
}

// CHECK-LABEL: @partial_layouts
func.func private @partial_layouts() attributes {
  // CHECK-SAME: a = #dtensor.layout<[[MESH]], [x], partial = sum[y]>
  a = #dtensor.layout<#mesh, [x], partial = sum[y]>,
  // CHECK-SAME: b = #dtensor.layout<[[MESH]], [_], partial = max[x, y]>
  b = #dtensor.layout<#mesh, [_], partial = max[x, y]>,
  // CHECK-SAME: c = #dtensor.layout<[[MESH]], [_]>
  c = #dtensor.layout<#mesh, [_], partial = prod[]>
}

// CHECK-LABEL: @per_device_function
// CHECK-SAME: {dtensor.donated, dtensor.global_shape = array<i64: 5>, dtensor.layout = #dtensor.layout<[[MESH]], [x]>}
// CHECK-SAME: {dtensor.index = 0 : i64, dtensor.unsigned}
// CHECK-SAME: {dtensor.mesh = [[MESH]], dtensor.per_device, dtensor.program = "step"}
func.func private @per_device_function(
    tensor<3xi8> {dtensor.donated, dtensor.global_shape = array<i64: 5>,
                  dtensor.layout = #dtensor.layout<#mesh, [x]>})
    -> (tensor<3xi8> {dtensor.index = 0, dtensor.unsigned})
    attributes {dtensor.mesh = #mesh, dtensor.per_device, dtensor.program = "step"}

// CHECK-LABEL: @one_device_fits_any_rank
func.func private @one_device_fits_any_rank(
    tensor<2x2xf32> {dtensor.layout = #dtensor.layout<#dtensor.mesh<>, []>})
