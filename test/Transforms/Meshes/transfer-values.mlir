// RUN: dtensor-run --check --print %s | FileCheck %s

// A value from two hosts reaches every device once, with its bits. A sum with zeros in place of the
// broadcast would turn -0.0 into 0.0, or 7 into 14.
#hosts = #dtensor.mesh<x = 2, kind = cpu>
#gpus = #dtensor.mesh<x = 2, y = 2, kind = gpu>
#from = #dtensor.layout<#hosts, [_]>
#to = #dtensor.layout<#gpus, [_]>

// CHECK: 6 devices
// CHECK: [-0, 7]
// CHECK: [-0, 7]
// CHECK: [4294967297, 7]
// CHECK: [(-0,7)]
// CHECK: check passed
func.func @main() -> (tensor<2xf64> {dtensor.layout = #to}, tensor<2xbf16> {dtensor.layout = #to},
                      tensor<2xi64> {dtensor.layout = #to}, tensor<1xcomplex<f32>> {dtensor.layout = #to}) {
  %f64 = arith.constant dense<[-0.0, 7.0]> : tensor<2xf64>
  %bf16 = arith.constant dense<[-0.0, 7.0]> : tensor<2xbf16>
  %i64 = arith.constant dense<[4294967297, 7]> : tensor<2xi64>
  %complex = arith.constant dense<(-0.0, 7.0)> : tensor<1xcomplex<f32>>
  %0 = dtensor.layout %f64 as #from : tensor<2xf64>
  %1 = dtensor.layout %bf16 as #from : tensor<2xbf16>
  %2 = dtensor.layout %i64 as #from : tensor<2xi64>
  %3 = dtensor.layout %complex as #from : tensor<1xcomplex<f32>>
  return %0, %1, %2, %3 : tensor<2xf64>, tensor<2xbf16>, tensor<2xi64>, tensor<1xcomplex<f32>>
}
