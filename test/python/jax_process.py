"""One process of test_jax_elsewhere.py: `cache FOLDER`, or `host PORT INDEX` for one of two."""

import functools
import sys
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib import _jax

from dtensor import Machine
from dtensor.jax import jit, planning

X = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)


def descend(w, x):
    return w - 0.1 * jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(w)


def placed_arguments():
    """Returns `X` twice, on a mesh on which each axis crosses both halves of the devices."""
    devices = np.array(jax.devices())[[0, 3, 2, 1]].reshape(2, 2)
    mesh = Mesh(devices, ("x", "y"), axis_types=(AxisType.Auto,) * 2)
    shardings = NamedSharding(mesh, P("y")), NamedSharding(mesh, P("x", "y"))
    return [jax.make_array_from_callback(X.shape, each, X.__getitem__) for each in shardings]


def cache(folder):
    jax.config.update("jax_num_cpu_devices", 4)
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    events = []
    with mock.patch.object(planning, "import_stablehlo", wraps=planning.import_stablehlo) as spy:
        lowered = jit(descend, machine=Machine.preset("h100")).lower(*placed_arguments())
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    lowered.compile()
    outcome = "hit" if "/jax/compilation_cache/cache_hits" in events else "missed"
    print(f"{outcome} after {spy.call_count} imports")


def host(port, index):
    jax.config.update("jax_num_cpu_devices", 2)
    # Gloo would listen on the address of the host's name, and JAX has no setting for that.
    gloo = _jax.make_gloo_tcp_collectives
    _jax.make_gloo_tcp_collectives = functools.partial(gloo, hostname="127.0.0.1")
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=int(index),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    step, (w, x), want = jit(descend, donate_argnums=0), placed_arguments(), X
    assert step.plan(w, x).bytes_sent > 0
    for _ in range(3):
        w, want = step(w, x), jax.jit(descend)(want, X)
    assert not w.is_fully_addressable
    for shard in w.addressable_shards:
        np.testing.assert_allclose(shard.data, np.asarray(want)[shard.index], atol=1e-6)
    jax.distributed.shutdown()
    print("right")


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    {"cache": cache, "host": host}[sys.argv[1]](*sys.argv[2:])
