// RUN: dtensor-opt %s --mlir-print-local-scope | FileCheck %s
// RUN: dtensor-opt %s --emit-bytecode | dtensor-opt --mlir-print-local-scope | FileCheck %s

// The same strings in quotes.
// RUN: sed -E '/^  %%|@native/!s/(dtensor.(mesh|layout))<([^"].*)>/\1<"\3">/' %s \
// RUN:   | dtensor-opt --mlir-print-local-scope | FileCheck %s

// What is printed in TensorFlow's spelling reads back as the same attributes.
// RUN: dtensor-opt %s --dtensor-print-tf-spelling --mlir-print-local-scope | FileCheck %s --check-prefix=TF
// RUN: dtensor-opt %s --dtensor-print-tf-spelling | dtensor-opt --mlir-print-local-scope | FileCheck %s

// RUN: mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin --mlir-print-local-scope \
// RUN:   --pass-pipeline='builtin.module(dtensor-print-tf-spelling)' %s | FileCheck %s --check-prefix=TF

// CHECK: @short {{.*}} #dtensor.mesh<"pod", p = 1, q = 2, kind = gpu>}
// TF: @short {{.*}} #dtensor.mesh<pod|p=1,q=2|0,1|0,1|/job:localhost/task:0/device:GPU:0,/job:localhost/task:0/device:GPU:1>}
module @short attributes {t.a = #dtensor.mesh<pod|p=1,q=2|*GPU>} {}

// The local devices give only the kind.
// CHECK: @long {{.*}} #dtensor.mesh<p = 2, devices = [7, 5], kind = tpu>}
// TF: @long {{.*}} #dtensor.mesh<|p=2|7,5|7,5|/job:localhost/task:0/device:TPU:7,/job:localhost/task:0/device:TPU:5>}
module @long attributes {t.a = #dtensor.mesh<|p=2|7,5|5|/job:w/replica:0/task:1/device:TPU:0>} {}

// CHECK: @no_local_devices {{.*}} #dtensor.mesh<p = 3>}
// TF: @no_local_devices {{.*}} #dtensor.mesh<|p=3|0,1,2||>}
module @no_local_devices attributes {t.a = #dtensor.mesh<|p=3|0,1,2||>} {}

// CHECK: @six_fields {{.*}} #dtensor.mesh<p = 3>}
module @six_fields attributes {t.a = #dtensor.mesh<|p=3|0,1,2|||use_xla_spmd>} {}

// CHECK: @seven_fields {{.*}} #dtensor.mesh<p = 1, devices = [4], kind = gpu>}
module @seven_fields attributes {t.a = #dtensor.mesh<|p=1|4|||/job:w/task:0/device:GPU:0|use_xla_spmd>} {}

// CHECK: @local_device {{.*}} #dtensor.mesh<devices = [3], kind = gpu>}
// TF: @local_device {{.*}} #dtensor.mesh</job:localhost/task:0/device:GPU:3>}
module @local_device attributes {t.a = #dtensor.mesh</job:localhost/replica:0/task:0/device:GPU:3>} {}

// CHECK: @remote_device {{.*}} #dtensor.mesh<"/job:w/task:2", devices = [3], kind = cpu>}
// TF: @remote_device {{.*}} #dtensor.mesh</job:w/task:2/device:CPU:3>}
module @remote_device attributes {t.a = #dtensor.mesh</job:w/task:2/device:CPU:3>} {}

// CHECK: @empty_mesh {{.*}} #dtensor.mesh<empty_mesh>}
// TF: @empty_mesh {{.*}} #dtensor.mesh<empty_mesh>}
module @empty_mesh attributes {t.a = #dtensor.mesh<empty_mesh>} {}

// CHECK: @specs {{.*}} #dtensor.layout<#dtensor.mesh<p = 3>, [_, p, ?, match, match]>}
// TF: @specs {{.*}} #dtensor.layout<sharding_specs:unsharded,p,any,match,match, mesh:|p=3|0,1,2||>}
module @specs attributes {t.a = #dtensor.layout<sharding_specs:unsharded,p,any,match,match, mesh:|p=3|0,1,2||>} {}

// TensorFlow drops a last spec that no comma follows.
// CHECK: @no_last_comma {{.*}} #dtensor.layout<#dtensor.mesh<p = 3, q = 5, kind = gpu>, [q, p]>}
module @no_last_comma attributes {t.a = #dtensor.layout<sharding_specs:q,p mesh:|p=3,q=5|*GPU>} {}

// CHECK: @no_word_mesh {{.*}} #dtensor.layout<#dtensor.mesh<p = 3, kind = gpu>, [p]>}
module @no_word_mesh attributes {t.a = #dtensor.layout<sharding_specs:p, |p=3|*GPU>} {}

// CHECK: @spaces {{.*}} #dtensor.layout<#dtensor.mesh<p = 3, kind = gpu>, [p, _]>}
module @spaces attributes {t.a = #dtensor.layout<sharding_specs:p, unsharded,  mesh:|p = 3|*GPU>} {}

// CHECK: @scalar {{.*}} #dtensor.layout<#dtensor.mesh<p = 3>, []>}
// TF: @scalar {{.*}} #dtensor.layout<sharding_specs: mesh:|p=3|0,1,2||>}
module @scalar attributes {t.a = #dtensor.layout<sharding_specs:scalar, mesh:|p=3|0,1,2||>} {}

// CHECK: @maximal {{.*}} #dtensor.layout<#dtensor.mesh<devices = [3], kind = gpu>, []>}
// TF: @maximal {{.*}} #dtensor.layout<maximal:true, mesh:/job:localhost/task:0/device:GPU:3>}
module @maximal attributes {t.a = #dtensor.layout<maximal:true, mesh:/job:localhost/task:0/device:GPU:3>} {}

// CHECK: @empty_layout {{.*}} #dtensor.layout<#dtensor.mesh<empty_mesh>, []>}
// TF: @empty_layout {{.*}} #dtensor.layout<empty_layout>}
module @empty_layout attributes {t.a = #dtensor.layout<empty_layout>} {}

// What TensorFlow cannot spell prints as before.
// CHECK: @native_two_axes {{.*}} #dtensor.layout<#dtensor.mesh<p = 1, q = 2>, [(p, q)]>}
// TF: @native_two_axes {{.*}} #dtensor.layout<#dtensor.mesh<|p=1,q=2|0,1||>, [(p, q)]>}
module @native_two_axes attributes {t.a = #dtensor.layout<#dtensor.mesh<p = 1, q = 2>, [(p, q)]>} {}

// CHECK: @native_partial {{.*}} #dtensor.layout<#dtensor.mesh<p = 2>, [_], partial = sum[p]>}
// TF: @native_partial {{.*}} #dtensor.layout<#dtensor.mesh<|p=2|0,1||>, [_], partial = sum[p]>}
module @native_partial attributes {t.a = #dtensor.layout<#dtensor.mesh<p = 2>, [_], partial = sum[p]>} {}

// CHECK: @native_reserved_axis {{.*}} #dtensor.mesh<unsharded = 2>}
// TF: @native_reserved_axis {{.*}} #dtensor.mesh<unsharded = 2>}
module @native_reserved_axis attributes {t.a = #dtensor.mesh<unsharded = 2>} {}

// CHECK: @native_name_with_bar {{.*}} #dtensor.mesh<"a|b", devices = [0]>}
// TF: @native_name_with_bar {{.*}} #dtensor.mesh<"a|b", devices = [0]>}
module @native_name_with_bar attributes {t.a = #dtensor.mesh<"a|b", devices = [0]>} {}

// CHECK: @native_too_many_to_list {{.*}} #dtensor.mesh<p = 65537>}
// TF: @native_too_many_to_list {{.*}} #dtensor.mesh<p = 65537>}
module @native_too_many_to_list attributes {t.a = #dtensor.mesh<p = 65537>} {}

// Inside an op, the string is quoted.
func.func @in_op(%t: tensor<6xf32>) {
  // CHECK: dtensor.copy_to_mesh %arg0 to <#dtensor.mesh<p = 3>, [p]> : tensor<6xf32>
  // TF: dtensor.copy_to_mesh %arg0 to <"sharding_specs:p, mesh:|p=3|0,1,2||"> : tensor<6xf32>
  %0 = dtensor.copy_to_mesh %t to <"sharding_specs:p, mesh:|p=3|0,1,2||"> : tensor<6xf32>
  return
}
