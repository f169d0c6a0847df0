// RUN: dtensor-opt %s --dtensor-allreduce-sum-optimization -o %t
// RUN: %check-collectives %s < %t
// RUN: %print-values %s | FileCheck %s --check-prefix=VALUE
// RUN: %print-values %t | FileCheck %s --check-prefix=VALUE
// RUN: dtensor-run %s --check --all --print | FileCheck %s --check-prefix=VALUE

// The values that careless hoisting gets wrong, before and after the pass. The
// devices hold g = 1 and g = 2, and a loop makes two trips unless it says not.
// A result lists the value of each device.

#mesh = #dtensor.mesh<x = 2>
!t = tensor<i32>

// VALUE-LABEL: from_zero:
// VALUE-NEXT: = [6, 6]
// CHECK-LABEL: func @from_zero(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @from_zero() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2 : index
  %zero = arith.constant dense<0> : !t
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !t {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %acc, %r : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// VALUE-LABEL: from_five:
// VALUE-NEXT: = [11, 11]
// CHECK-LABEL: func @from_five(
// CHECK: scf.yield
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @from_five() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2 : index
  %five = arith.constant dense<5> : !t
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %five) -> !t {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %acc, %r : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// VALUE-LABEL: no_trip:
// VALUE-NEXT: = [5, 5]
// CHECK-LABEL: func @no_trip(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @no_trip() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.divui %x, %c2 : index
  %five = arith.constant dense<5> : !t
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %five) -> !t {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %acc, %r : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// VALUE-LABEL: accumulator_is_read:
// VALUE-NEXT: = [6, 6]
// VALUE-NEXT: = [3, 3]
// CHECK-LABEL: func @accumulator_is_read(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @accumulator_is_read() -> (!t, !t) {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2 : index
  %zero = arith.constant dense<0> : !t
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %y = %zero) -> (!t, !t) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %y, %acc : !t
    %2 = arith.addi %acc, %r : !t
    scf.yield %2, %1 : !t, !t
  }
  return %0#0, %0#1 : !t, !t
}

// VALUE-LABEL: accumulator_is_squared:
// VALUE-NEXT: = [6, 6]
// VALUE-NEXT: = [45, 45]
// CHECK-LABEL: func @accumulator_is_squared(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
// CHECK: scf.yield
func.func @accumulator_is_squared() -> (!t, !t) {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2 : index
  %zero = arith.constant dense<0> : !t
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %y = %zero) -> (!t, !t) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %acc, %r : !t
    %2 = arith.muli %1, %1 : !t
    %3 = arith.addi %y, %2 : !t
    scf.yield %1, %3 : !t, !t
  }
  return %0#0, %0#1 : !t, !t
}

// VALUE-LABEL: yielded_twice:
// VALUE-NEXT: = [6, 6]
// VALUE-NEXT: = [6, 6]
// CHECK-LABEL: func @yielded_twice(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @yielded_twice() -> (!t, !t) {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2 : index
  %zero = arith.constant dense<0> : !t
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %zero, %q = %zero) -> (!t, !t) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %p, %r : !t
    scf.yield %1, %1 : !t, !t
  }
  return %0#0, %0#1 : !t, !t
}

// VALUE-LABEL: slots_differ:
// VALUE-NEXT: = [13, 13]
// VALUE-NEXT: = [10, 10]
// CHECK-LABEL: func @slots_differ(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @slots_differ() -> (!t, !t) {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2 : index
  %zero = arith.constant dense<0> : !t
  %five = arith.constant dense<5> : !t
  %ten = arith.constant dense<10> : !t
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %five, %q = %zero) -> (!t, !t) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %q, %r : !t
    scf.yield %1, %ten : !t, !t
  }
  return %0#0, %0#1 : !t, !t
}

// VALUE-LABEL: slots_differ_and_no_trip:
// VALUE-NEXT: = [5, 5]
// VALUE-NEXT: = [0, 0]
// CHECK-LABEL: func @slots_differ_and_no_trip(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @slots_differ_and_no_trip() -> (!t, !t) {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.divui %x, %c2 : index
  %zero = arith.constant dense<0> : !t
  %five = arith.constant dense<5> : !t
  %ten = arith.constant dense<10> : !t
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %five, %q = %zero) -> (!t, !t) {
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %q, %r : !t
    scf.yield %1, %ten : !t, !t
  }
  return %0#0, %0#1 : !t, !t
}

// VALUE-LABEL: addend_belongs_to_an_outer_loop:
// VALUE-NEXT: = [13, 13]
// CHECK-LABEL: func @addend_belongs_to_an_outer_loop(
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
func.func @addend_belongs_to_an_outer_loop() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant dense<0> : !t
  %ten = arith.constant dense<10> : !t
  %0 = scf.for %i = %c0 to %c1 step %c1 iter_args(%c = %ten) -> !t {
    %1 = scf.for %j = %c0 to %c2 step %c1 iter_args(%p = %zero) -> !t {
      %r = dtensor.all_reduce sum %g on #mesh [x] : !t
      %2 = arith.addi %c, %r : !t
      scf.yield %2 : !t
    }
    scf.yield %1 : !t
  }
  return %0 : !t
}

// VALUE-LABEL: condition_reads_the_accumulator:
// VALUE-NEXT: = [6, 6]
// CHECK-LABEL: func @condition_reads_the_accumulator(
// CHECK: scf.condition
// CHECK: dtensor.all_reduce sum %{{[^,]*}} on
// CHECK: scf.yield
func.func @condition_reads_the_accumulator() -> !t {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %zero = arith.constant dense<0> : !t
  %limit = arith.constant 5 : i32
  %0 = scf.while (%acc = %zero) : (!t) -> !t {
    %value = tensor.extract %acc[] : !t
    %more = arith.cmpi slt, %value, %limit : i32
    scf.condition(%more) %acc : !t
  } do {
  ^bb0(%acc: !t):
    %r = dtensor.all_reduce sum %g on #mesh [x] : !t
    %1 = arith.addi %acc, %r : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// In the second loop device 1 makes one trip less, so the devices must not add
// up their own terms in place of the sums.
// VALUE-LABEL: trips_vary_in_a_second_loop:
// VALUE-NEXT: = [19, 16]
// VALUE-NEXT: = [36, 33]
// CHECK-LABEL: func @trips_vary_in_a_second_loop(
// CHECK-COUNT-3: dtensor.all_reduce sum
func.func @trips_vary_in_a_second_loop() -> (!t, !t) {
  %x = dtensor.coordinate on #mesh [x]
  %gs = arith.constant dense<[1, 2]> : tensor<2xi32>
  %g = tensor.extract_slice %gs[%x] [1] [1] : tensor<2xi32> to !t
  %hs = arith.constant dense<[10, 20]> : tensor<2xi32>
  %h = tensor.extract_slice %hs[%x] [1] [1] : tensor<2xi32> to !t
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %0 = scf.for %i = %c0 to %c2 step %c1 iter_args(%acc = %g) -> !t {
    %1 = arith.muli %acc, %g : !t
    %r = dtensor.all_reduce sum %1 on #mesh [x] : !t
    %2 = arith.xori %r, %g : !t
    scf.yield %2 : !t
  }
  %s = dtensor.all_reduce sum %g on #mesh [x] : !t
  %t = dtensor.all_reduce sum %h on #mesh [x] : !t
  %3:2 = scf.for %i = %x to %c2 step %c1 iter_args(%p = %s, %q = %t) -> (!t, !t) {
    %4 = arith.addi %p, %q : !t
    scf.yield %4, %p : !t, !t
  }
  return %0, %3#0 : !t, !t
}
