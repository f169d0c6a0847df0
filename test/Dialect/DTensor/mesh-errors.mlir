// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

// expected-error @below {{mesh axis "x" must have a positive size, but has 0}}
#zero = #dtensor.mesh<x = 0>

// -----

// expected-error @below {{mesh axis "y" must have a positive size, but has -2}}
#negative = #dtensor.mesh<x = 2, y = -2>

// -----

// expected-error @below {{mesh has more than 16777216 devices}}
#too_large = #dtensor.mesh<x = 4096, y = 4097>

// -----

// expected-error @below {{mesh has more than 16777216 devices}}
#product_overflows = #dtensor.mesh<x = 4, y = 4611686018427387904>

// -----

// expected-error @below {{integer value too large}}
#size_overflows = #dtensor.mesh<x = 18446744073709551618>

// -----

// expected-error @below {{mesh axis "x" is repeated}}
#repeated_axis = #dtensor.mesh<x = 2, x = 2>

// -----

// expected-error @below {{mesh axis has an empty name}}
#empty_name = #dtensor.mesh<"" = 2>

// -----

// expected-error @below {{expected the size of axis 'x'}}
#no_size = #dtensor.mesh<x = y>

// -----

// expected-error @below {{expected a mesh axis, like 'x = 2'}}
#no_name = #dtensor.mesh<2, 4>

// -----

// expected-error @below {{device 3 is repeated}}
#repeated_device = #dtensor.mesh<x = 2, devices = [3, 3]>

// -----

// expected-error @below {{device id -1 is negative}}
#negative_device = #dtensor.mesh<x = 2, devices = [0, -1]>

// -----

// expected-error @below {{mesh has 4 devices, but lists 2}}
#too_few_devices = #dtensor.mesh<x = 4, devices = [0, 1]>

// -----

// expected-error @below {{'devices' is given twice}}
#devices_twice = #dtensor.mesh<x = 2, devices = [0, 1], devices = [1, 0]>

// -----

// expected-error @below {{'kind' is given twice}}
#kind_twice = #dtensor.mesh<x = 2, kind = cpu, kind = gpu>
