// RUN: dtensor-opt %s --dtensor-allreduce-combine-optimization=combine-bytes=64 | %check-collectives %s --check-prefix=FOUR
// RUN: dtensor-opt %s --dtensor-allreduce-combine-optimization=combine-bytes=32 | %check-collectives %s --check-prefix=TWO
// RUN: dtensor-opt %s --dtensor-allreduce-combine-optimization=combine-bytes=31 | %check-collectives %s --check-prefix=ONE
// RUN: dtensor-opt %s --dtensor-allreduce-combine-optimization=combine-bytes=0 | %check-collectives %s --check-prefix=ONE
// RUN: dtensor-opt %s --dtensor-partition=combine-bytes=32 | %check-collectives %s --check-prefix=TWO
// RUN: dtensor-run %s --check --all --partition-options=combine-bytes=32

// A batch holds at most `combine-bytes`. Each operand here has 16.

#mesh = #dtensor.mesh<x = 2>
!i = tensor<4xi32>

// FOUR: :4 = dtensor.all_reduce
// TWO-COUNT-2: :2 = dtensor.all_reduce
// ONE-COUNT-4: dtensor.all_reduce sum %{{[^,]*}} on
func.func @four(%a: !i, %b: !i, %c: !i, %d: !i) -> (!i, !i, !i, !i) {
  %r = dtensor.all_reduce sum %a on #mesh [x] : !i
  %s = dtensor.all_reduce sum %b on #mesh [x] : !i
  %t = dtensor.all_reduce sum %c on #mesh [x] : !i
  %u = dtensor.all_reduce sum %d on #mesh [x] : !i
  return %r, %s, %t, %u : !i, !i, !i, !i
}
