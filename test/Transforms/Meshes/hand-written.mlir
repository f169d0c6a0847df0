// RUN: dtensor-opt %s --dtensor-partition --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s --input-file=%t.mlir --check-prefix=LINKED
// RUN: dtensor-run --all --check --print %s | FileCheck %s
// RUN: dtensor-run --all --check --print %t.mlir | FileCheck %s

// RUN: dtensor-opt %t.mlir --dtensor-to-lmhlo | FileCheck %s --check-prefix=LMHLO
// RUN: dtensor-opt %t.mlir --dtensor-to-lmhlo --convert-lmhlo-to-nccl | FileCheck %s --check-prefix=NCCL

#a = #dtensor.mesh<"a", x = 2>
#b = #dtensor.mesh<"b", x = 2, devices = [2, 3]>
#on_a = #dtensor.layout<#a, [x]>
#on_b = #dtensor.layout<#b, [x]>
!t = tensor<4xi32>

// LMHLO-LABEL: @one_function.0
// LMHLO: lmhlo.send{{.*}}[0, 2], [1, 3]
// LMHLO-LABEL: @one_function.1
// LMHLO: lmhlo.recv{{.*}}[0, 2], [1, 3]
// NCCL-LABEL: @one_function.0
// NCCL: nccl.send
// NCCL-LABEL: @one_function.1
// NCCL: nccl.recv

// The two ends are on different meshes, so their order in the text is free.
// LINKED: @one_function.0{{.*}} dtensor.program = "one_function"
// LINKED: @one_function.1{{.*}} dtensor.program = "one_function"
// CHECK: [1, 2, 3, 4]
func.func @one_function() -> !t attributes {dtensor.mesh = #a} {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  %0 = dtensor.recv "early" <#b, [x]> : !t
  dtensor.send %c "early" to #b : !t
  return %0 : !t
}

// Functions that send to each other are one program, named after the first. Its results are
// theirs, in order.
// LINKED: @client{{.*}} dtensor.program = "client"
// LINKED: @server{{.*}} dtensor.program = "client"
// CHECK: [1, 4, 9, 16]
// CHECK: [1, 2, 3, 4]
func.func @client() -> !t {
  %c = arith.constant dense<[1, 2, 3, 4]> : !t
  dtensor.send %c "question" to #b from <#a, [x]> : !t
  %0 = dtensor.recv "answer" <#a, [_]> : !t
  return %0 : !t
}

func.func @server() -> !t {
  %0 = dtensor.recv "question" <#b, [?]> : !t
  %1 = arith.muli %0, %0 : !t
  dtensor.send %1 "answer" to #a : !t
  return %0 : !t
}

// Position 1 sends to position 0. The other receiver keeps its fallback.
// LINKED: @sender{{.*}} dtensor.program = "sender"
// LINKED: @receiver{{.*}} dtensor.program = "sender"
// CHECK: [1, 1, -1, -1]
func.func @sender() {
  %position = dtensor.coordinate on #a [x]
  %own = tensor.splat %position : tensor<2xindex>
  dtensor.send_block %own "block" on #a to #b pairs = [[1, 0]] : tensor<2xindex>
  return
}

func.func @receiver() -> (tensor<2xindex> {dtensor.layout = #on_b}) {
  %fallback = arith.constant dense<-1> : tensor<2xindex>
  %0 = dtensor.recv_block "block" on #b from #a pairs = [[1, 0]] else %fallback : tensor<2xindex>
  return %0 : tensor<2xindex>
}
