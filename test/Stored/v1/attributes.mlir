
#mesh = #dtensor.mesh<x = 2, y = 4>

func.func private @meshes() attributes {
  a = #dtensor.mesh<x = 2, y = 4>,
  b = #dtensor.mesh<"host", x = 2, devices = [9, 8], kind = cpu>,
  c = #dtensor.mesh<>,
  d = #dtensor.mesh<x = 4096, y = 4096>
}

func.func private @one_spelling_for_a_mesh() attributes {
  a = #dtensor.mesh<"x" = 2, devices = [0, 1], kind = GPU>
}

func.func private @awkward_axis_names() attributes {
  a = #dtensor.mesh<devices = 2, kind = 2>,
  b = #dtensor.layout<#dtensor.mesh<"_" = 2, "match" = 2, "a b" = 2>, ["_", _, ("match", "a b")]>
}

func.func private @layouts() attributes {
  a = #dtensor.layout<#mesh, [x, _]>,
  b = #dtensor.layout<#mesh, [(y, x), _]>,
  c = #dtensor.layout<#mesh, [?, (y, ?)]>,
  d = #dtensor.layout<#mesh, [y:(1)2, (x, y:(2)2)]>,
  e = #dtensor.layout<#mesh, [match, y]>,
  f = #dtensor.layout<#mesh, []>
}

func.func private @partial_layouts() attributes {
  a = #dtensor.layout<#mesh, [x], partial = sum[y]>,
  b = #dtensor.layout<#mesh, [_], partial = max[x, y]>,
  c = #dtensor.layout<#mesh, [_], partial = prod[]>
}

func.func private @per_device_function(
    tensor<3xi8> {dtensor.donated, dtensor.global_shape = array<i64: 5>,
                  dtensor.layout = #dtensor.layout<#mesh, [x]>})
    -> (tensor<3xi8> {dtensor.index = 0, dtensor.unsigned})
    attributes {dtensor.mesh = #mesh, dtensor.per_device, dtensor.program = "step"}

func.func private @one_device_fits_any_rank(
    tensor<2x2xf32> {dtensor.layout = #dtensor.layout<#dtensor.mesh<>, []>})
