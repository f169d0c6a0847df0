// RUN: dtensor-opt %s --dtensor-partition="remarks=true combine-bytes=64 mixed-precision-reduce=true" --verify-diagnostics
// RUN: grep -v expected- %s | dtensor-opt --dtensor-partition=mixed-precision-reduce=true -o /dev/null 2>&1 | count 0
// RUN: dtensor-run %s --check --all --partition-options=remarks=true 2>&1 | FileCheck %s

// The pipeline explains each rewrite and each near miss.

#mesh = #dtensor.mesh<x = 2, y = 5>
!whole = tensor<8xi32>
!half = tensor<4xi32>

// CHECK: remark: all_reduce fused
func.func @fused(%a: !whole) -> !half {
  // expected-remark @+1 {{all_reduce fused with the slice of its result: 16 bytes in place of 32}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0 : !half
}

func.func @whole_value_is_read(%a: !whole) -> (!half, !whole) {
  // expected-remark @+1 {{all_reduce not fused with a slice: its users do not all read the same block}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !whole
  %0 = dtensor.all_scatter %r on #mesh [x] : !whole -> !half
  return %0, %r : !half, !whole
}

func.func @padding(%a: tensor<1xi32>) -> tensor<1xi32> {
  // expected-remark @+1 {{all_reduce not fused with a slice: the padded blocks would take no fewer bytes}}
  %r = dtensor.all_reduce sum %a on #mesh [y] : tensor<1xi32>
  %0 = dtensor.all_scatter %r on #mesh [y] : tensor<1xi32> -> tensor<1xi32>
  return %0 : tensor<1xi32>
}

func.func @combined(%a: !half, %b: !half) -> (!half, !half) {
  // expected-remark @+1 {{all_reduce combined with 1 more}}
  %r = dtensor.all_reduce sum %a on #mesh [x] : !half
  // expected-remark @+1 {{all_reduce combined with 1 more}}
  %s = dtensor.all_reduce sum %b on #mesh [x] : !half
  return %r, %s : !half, !half
}

func.func @too_large(%a: !half, %b: tensor<16xi32>) -> (!half, tensor<16xi32>) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !half
  // expected-remark @+1 {{all_reduce not combined with the previous one: together they exceed combine-bytes}}
  %s = dtensor.all_reduce sum %b on #mesh [x] : tensor<16xi32>
  return %r, %s : !half, tensor<16xi32>
}

func.func @dependent(%a: !half) -> !half {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !half
  %0 = arith.xori %r, %a : !half
  // expected-remark @+1 {{all_reduce not combined with the previous one: it has to wait}}
  %s = dtensor.all_reduce sum %0 on #mesh [x] : !half
  return %s : !half
}

func.func @chain(%a: !half) -> !half {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !half
  // expected-remark @+1 {{all_reduce joined with the one before it}}
  %s = dtensor.all_reduce sum %r on #mesh [y] : !half
  return %s : !half
}

func.func @narrower(%a: tensor<4xi8>) -> !whole {
  %0 = arith.extsi %a : tensor<4xi8> to !half
  // expected-remark @+1 {{then widened}}
  %1 = dtensor.all_gather %0 on #mesh [x] : !half -> !whole
  return %1 : !whole
}

func.func @not_an_inverse(%a: !whole) -> !whole {
  %0 = dtensor.all_scatter %a on #mesh [x] : !whole -> !half
  // expected-remark @+1 {{all_gather does not undo the slice before it: the value may differ within the group}}
  %1 = dtensor.all_gather %0 on #mesh [x] : !half -> !whole
  return %1 : !whole
}

func.func @mixed_precision(%a: tensor<4xbf16>) -> tensor<4xbf16> {
  // expected-remark @+1 {{all_reduce sums in f32}}
  %r = dtensor.all_reduce sum %a on #mesh [x, y] : tensor<4xbf16>
  return %r : tensor<4xbf16>
}
