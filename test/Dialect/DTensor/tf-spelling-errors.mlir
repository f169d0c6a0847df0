// RUN: dtensor-opt %s -split-input-file -verify-diagnostics

// The strings are unquoted here. Quoted, they get the same errors.
// RUN: sed -E 's/^(#.*(mesh|layout))<(.*)>$/\1<"\3">/' %s \
// RUN:   | dtensor-opt -split-input-file -verify-diagnostics

// expected-error @below {{a mesh has 3, 5, 6 or 7 fields between bars, but this has 2}}
#two_fields = #dtensor.mesh<m|p=2>

// -----

// expected-error @below {{but this has 4}}
#four_fields = #dtensor.mesh<|p=2|*CPU|use_xla_spmd>

// -----

// expected-error @below {{expected a mesh dim, like 'x=2', but found 'p'}}
#no_size = #dtensor.mesh<|p|*CPU>

// -----

// expected-error @below {{but found 'p=3q'}}
#text_after_size = #dtensor.mesh<|p=3q|*CPU>

// -----

// expected-error @below {{expected a mesh dim}}
#size_overflows = #dtensor.mesh<|p=99999999999999999999|*CPU>

// -----

// expected-error @below {{mesh axis "p" must have a positive size}}
#negative_size = #dtensor.mesh<|p=-4|*CPU>

// -----

// expected-error @below {{mesh has more than 16777216 devices}}
#too_large = #dtensor.mesh<|p=65536,q=65536|*CPU>

// -----

// expected-error @below {{mesh axis "p" is repeated}}
#repeated_dim = #dtensor.mesh<|p=2,p=3|*CPU>

// -----

// expected-error @below {{a mesh dim cannot be named 'any'}}
#reserved_dim = #dtensor.mesh<|any=3|*CPU>

// -----

// expected-error @below {{mesh has no dims; an empty mesh is 'empty_mesh'}}
#no_dims = #dtensor.mesh<m||*GPU>

// -----

// expected-error @below {{expected a device type, like '*CPU', but found 'GPU'}}
#no_star = #dtensor.mesh<|p=2|GPU>

// -----

// expected-error @below {{mesh has no devices}}
#no_ids = #dtensor.mesh<|p=3|||>

// -----

// expected-error @below {{'five' is not a device id}}
#bad_id = #dtensor.mesh<|p=2|4,five||>

// -----

// expected-error @below {{mesh has 3 devices, but lists 2}}
#too_few_ids = #dtensor.mesh<|p=3|4,5||>

// -----

// expected-error @below {{device 4 is repeated}}
#repeated_id = #dtensor.mesh<|p=2|4,4||>

// -----

// expected-error @below {{mesh has 2 local ids, but 1 local devices}}
#local_lists_differ = #dtensor.mesh<|p=2|4,5|4,5|/job:w/task:0/device:CPU:0>

// -----

// expected-error @below {{the 2 local devices do not divide the 3 of the mesh}}
#local_count = #dtensor.mesh<|p=3|4,5,6|4,5|/job:w/task:0/device:CPU:0,/job:w/task:0/device:CPU:1>

// -----

// expected-error @below {{local device 6 is not in the mesh}}
#local_outside = #dtensor.mesh<|p=2|4,5|6|/job:w/task:0/device:CPU:0>

// -----

// expected-error @below {{mesh has both CPU and GPU devices}}
#two_kinds = #dtensor.mesh<|p=2|4,5|4,5|/job:w/task:0/device:CPU:0,/job:w/task:0/device:GPU:0>

// -----

// expected-error @below {{the seventh field of a mesh must be 'use_xla_spmd'}}
#seventh_field = #dtensor.mesh<|p=2|4,5||||fast>

// -----

// expected-error @below {{'/job:w/device:GPU:1' is not a device name}}
#no_task = #dtensor.mesh</job:w/device:GPU:1>

// -----

// expected-error @below {{'parted' layouts are not supported}}
#parted = #dtensor.layout<parted:p, mesh:|p=2|*CPU>

// -----

// expected-error @below {{a layout must start with 'sharding_specs:' or 'maximal:'}}
#unknown_form = #dtensor.layout<specs:p, mesh:|p=2|*CPU>

// -----

// expected-error @below {{expected ' mesh:' and a mesh after the specs}}
#no_mesh = #dtensor.layout<sharding_specs:p,>

// -----

// expected-error @below {{axis "q" is not in}}
#unknown_axis = #dtensor.layout<sharding_specs:q, mesh:|p=2|*CPU>

// -----

// expected-error @below {{axis "p" is used more than once}}
#axis_twice = #dtensor.layout<sharding_specs:p,p, mesh:|p=2|*CPU>

// -----

// expected-error @below {{a sharding spec is empty}}
#empty_spec = #dtensor.layout<sharding_specs:p,,unsharded, mesh:|p=2|*CPU>

// -----

// expected-error @below {{the only layout on an empty mesh is 'empty_layout'}}
#empty_mesh = #dtensor.layout<sharding_specs: mesh:empty_mesh>

// -----

// expected-error @below {{a 'maximal' layout needs a mesh of a single device}}
#maximal_on_grid = #dtensor.layout<maximal:true, mesh:|p=2|*CPU>

// -----

// expected-error @below {{expected 'maximal:true,'}}
#maximal_false = #dtensor.layout<maximal:no, mesh:/job:w/task:0/device:GPU:1>
