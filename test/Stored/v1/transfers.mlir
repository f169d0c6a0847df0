
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<"b", y = 3, devices = [9, 8, 7], kind = gpu>
#rows = #dtensor.layout<#b, [y, _]>

func.func @copies(%t: tensor<4x5xf32>, %s: i1) {
  %0 = dtensor.copy_to_mesh %t to <#b, [y, ?]> : tensor<4x5xf32>
  %1 = dtensor.copy_to_mesh %t to #rows : tensor<4x5xf32>
  %2 = dtensor.copy_to_mesh %s to <#a, []> : i1
  %3 = dtensor.copy_like %0 like %s : tensor<4x5xf32>, i1
  return
}

func.func @global(%t: tensor<4x5xf32>, %s: complex<f64>) {
  dtensor.send %t "k" to #b : tensor<4x5xf32>
  dtensor.send %t "a key" to #b from <#a, [x, _]> : tensor<4x5xf32>
  dtensor.send %s "s" to #b : complex<f64>
  %0 = dtensor.recv "k" <#b, [_, y]> : tensor<4x5xf32>
  %1 = dtensor.recv "s" <#b, []> : complex<f64>
  return
}

func.func @per_device(%t: tensor<4xf32>) {
  dtensor.send_block %t "k" on #a to #b pairs = [[0, 2], [1, 0]] : tensor<4xf32>
  %0 = dtensor.recv_block "r" on #a from #b pairs = [[2, 1]] else %t : tensor<4xf32>
  return
}

func.func @send_in_branch(%t: tensor<4xf32>, %taken: i1) {
  scf.if %taken {
    dtensor.send %t "k" to #b : tensor<4xf32>
  }
  return
}
