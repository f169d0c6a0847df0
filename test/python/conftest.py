import os

import jax
import pytest

# dtensor needs no JAX devices. These are for the tests that hand it a concrete Mesh.
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)


def pytest_runtest_setup(item):
    if item.get_closest_marker("uninstrumented") and "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("does not work under the address sanitizer")
