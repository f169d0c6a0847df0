// RUN: dtensor-opt --dtensor-partition %examples/megatron_mlp.mlir -o %t.mlir
// RUN: FileCheck %s --input-file=%t.mlir --implicit-check-not='on #mesh'

// RUN: mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(dtensor-partition)' %examples/megatron_mlp.mlir \
// RUN:   | FileCheck %s --implicit-check-not='on #mesh'

// CHECK-LABEL: func.func @mlp
// CHECK-COUNT-2: linalg.matmul
// CHECK: dtensor.reduce_scatter sum %{{.*}} on #mesh [_, y] : tensor<32x256xf32> -> tensor<32x64xf32>

// The global program and the per-device program both run.
// RUN: dtensor-run --check %examples/megatron_mlp.mlir | FileCheck %s --check-prefix=EXECUTED
// RUN: dtensor-run --check %t.mlir | FileCheck %s --check-prefix=EXECUTED

// EXECUTED: 8 devices, 24576 bytes sent per device
// EXECUTED-NEXT: result 0: float32[64, 256]
// EXECUTED-NEXT: check passed

// Each stage reads what the one before it prints.
// RUN: dtensor-opt --dtensor-to-lmhlo %t.mlir | dtensor-opt --convert-lmhlo-to-nccl \
// RUN:   | dtensor-opt --dtensor-to-llvm | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=LLVM

// LLVM-LABEL: define internal void @mlp(
// LLVM-COUNT-2: call void @dtensorSgemm
// LLVM: call void @dtensorReduceScatter
