import jax

# dtensor needs no JAX devices. These are for the tests that hand it a concrete Mesh.
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)
