
module @short attributes {t.a = #dtensor.mesh<pod|p=1,q=2|*GPU>} {}

module @long attributes {t.a = #dtensor.mesh<|p=2|7,5|5|/job:w/replica:0/task:1/device:TPU:0>} {}

module @no_local_devices attributes {t.a = #dtensor.mesh<|p=3|0,1,2||>} {}

module @six_fields attributes {t.a = #dtensor.mesh<|p=3|0,1,2|||use_xla_spmd>} {}

module @seven_fields attributes {t.a = #dtensor.mesh<|p=1|4|||/job:w/task:0/device:GPU:0|use_xla_spmd>} {}

module @local_device attributes {t.a = #dtensor.mesh</job:localhost/replica:0/task:0/device:GPU:3>} {}

module @remote_device attributes {t.a = #dtensor.mesh</job:w/task:2/device:CPU:3>} {}

module @empty_mesh attributes {t.a = #dtensor.mesh<empty_mesh>} {}

module @specs attributes {t.a = #dtensor.layout<sharding_specs:unsharded,p,any,match,match, mesh:|p=3|0,1,2||>} {}

module @no_last_comma attributes {t.a = #dtensor.layout<sharding_specs:q,p mesh:|p=3,q=5|*GPU>} {}

module @no_word_mesh attributes {t.a = #dtensor.layout<sharding_specs:p, |p=3|*GPU>} {}

module @spaces attributes {t.a = #dtensor.layout<sharding_specs:p, unsharded,  mesh:|p = 3|*GPU>} {}

module @scalar attributes {t.a = #dtensor.layout<sharding_specs:scalar, mesh:|p=3|0,1,2||>} {}

module @maximal attributes {t.a = #dtensor.layout<maximal:true, mesh:/job:localhost/task:0/device:GPU:3>} {}

module @empty_layout attributes {t.a = #dtensor.layout<empty_layout>} {}

module @native_two_axes attributes {t.a = #dtensor.layout<#dtensor.mesh<p = 1, q = 2>, [(p, q)]>} {}

module @native_partial attributes {t.a = #dtensor.layout<#dtensor.mesh<p = 2>, [_], partial = sum[p]>} {}

module @native_reserved_axis attributes {t.a = #dtensor.mesh<unsharded = 2>} {}

module @native_name_with_bar attributes {t.a = #dtensor.mesh<"a|b", devices = [0]>} {}

func.func @in_op(%t: tensor<6xf32>) {
  %0 = dtensor.copy_to_mesh %t to <"sharding_specs:p, mesh:|p=3|0,1,2||"> : tensor<6xf32>
  return
}
