// RUN: dtensor-opt %s --dtensor-map-to-threads --dtensor-outline-gpu-kernels --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=scf.parallel

// CHECK-LABEL: func.func @equal_ops_share_a_kernel
// CHECK: call @[[EXP:.*]](%c300{{.*}}, %arg0, %arg1)
// CHECK: call @[[EXP]](%c300{{.*}}, %arg1, %arg0)
func.func @equal_ops_share_a_kernel(%a: memref<300xf32>, %b: memref<300xf32>) {
  linalg.exp ins(%a : memref<300xf32>) outs(%b : memref<300xf32>)
  linalg.exp ins(%b : memref<300xf32>) outs(%a : memref<300xf32>)
  return
}

// The spare threads of the last block do nothing.
// CHECK: func.func private @[[EXP]](%arg0: index,
// CHECK: %[[EXISTS:.*]] = arith.cmpi ult, %arg0, %c300
// CHECK-NEXT: scf.if %[[EXISTS]]
// CHECK-NEXT: memref.load %arg1[%arg0]

// -----

// CHECK-LABEL: func.func @the_host_touches_no_buffer
// CHECK: %[[SLOT:.*]] = memref.alloca() : memref<f32>
// CHECK: call @dtensorDownload
// CHECK-NEXT: %[[X:.*]] = memref.load %[[SLOT]][]
// CHECK-NOT: memref.store
// CHECK: call @{{.*}}(%c1{{.*}}, %[[X]], %arg0, %arg2)
// CHECK-NEXT: return
func.func @the_host_touches_no_buffer(%a: memref<4xf32>, %from: index, %to: index) {
  %x = memref.load %a[%from] : memref<4xf32>
  memref.store %x, %a[%to] : memref<4xf32>
  return
}

// -----

memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>

// CHECK-LABEL: func.func @a_kernel_reads_a_copy_of_a_constant
// CHECK: %[[TABLE:.*]] = memref.get_global @table
// CHECK: %[[BYTES:.*]] = call @dtensorUpload
// CHECK: %[[COPY:.*]] = memref.view %[[BYTES]]
// CHECK: call @{{.*}}(%c2{{.*}}, %[[COPY]], %arg0)
// CHECK-NEXT: memref.load %[[TABLE]]
func.func @a_kernel_reads_a_copy_of_a_constant(%a: memref<2xf32>, %i: index) -> f32 {
  %table = memref.get_global @table : memref<2xf32>
  linalg.exp ins(%table : memref<2xf32>) outs(%a : memref<2xf32>)
  %x = memref.load %table[%i] : memref<2xf32>
  return %x : f32
}

// -----

func.func @dynamic(%n: index) {
  // expected-error @+1 {{cannot run on a GPU: sizes must be static}}
  %a = memref.alloc(%n) : memref<?xf32>
  return
}
