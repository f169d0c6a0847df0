"""A donated argument and the result that replaces it have one layout, under either `jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose

import dtensor

pytestmark = pytest.mark.filterwarnings("error::dtensor.PlacementWarning")

AXES = {"x": 2, "y": 4}
X = np.random.default_rng(0).standard_normal((16, 32), np.float32)
W = np.random.default_rng(1).standard_normal((32, 32), np.float32) / 8
STATE = {"params": {"v": W, "w": W.T}, "momenta": {"v": 0 * W, "w": 0 * W}}


def train(state, x):
    def loss(params):
        return jnp.mean((jnp.tanh(x @ params["v"]) @ params["w"]) ** 2)

    value, grads = jax.value_and_grad(loss)(state["params"])
    momenta = jax.tree.map(lambda m, g: 0.9 * m + g, state["momenta"], grads)
    params = jax.tree.map(lambda p, m: p - 0.1 * m, state["params"], momenta)
    return value, {"params": params, "momenta": momenta}


def swap(state):
    """Returns its state in another order, and in layouts that only a tie restores."""
    return [{"b": state["b"].T}, {"a": state["a"].T}]


def on(*spec, types=(AxisType.Auto,) * 2):
    return NamedSharding(jax.make_mesh((2, 4), tuple(AXES), axis_types=types), P(*spec))


def exported(fn, *args, **settings):
    return dtensor.from_stablehlo(jax.export.export(jax.jit(fn))(*args), mesh=AXES, **settings)


@pytest.mark.parametrize("front", ["jit", "jax.jit", "from_stablehlo"])
def test_state_with_no_annotation_is_fed_back_as_it_lies(front):
    settings = {"in_shardings": (None, on("x", "y")), "donate_argnums": 0}
    if front == "from_stablehlo":
        step = exported(train, STATE, X, **settings)
    else:
        step = (dtensor.jit if front == "jit" else dtensor.jax.jit)(train, **settings)
    plan = step.plan(STATE, X)
    assert plan.in_shardings[0] == plan.out_shardings[1]

    _, state = step(STATE, X)
    old = jax.tree.leaves(state)
    _, state = step(state, X)
    # A call consumes only the arrays that it did not have to place.
    assert all(leaf.is_deleted() for leaf in old)
    assert step.plan(state, X).bytes_sent <= plan.bytes_sent
    assert front == "jax.jit" or step.plan(state, X) is plan
    want = train(train(STATE, X)[1], X)[1]
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), state, want)


@pytest.mark.parametrize("front", ["jit", "jax.jit", "from_stablehlo"])
def test_pairs_follow_pytree_paths(front):
    state = {"a": W, "b": W}
    settings = {"in_shardings": ({"a": on("y"), "b": on("x")},), "donate_argnums": 0}
    if front == "from_stablehlo":
        step = exported(swap, state, **settings)
    else:
        step = (dtensor.jit if front == "jit" else dtensor.jax.jit)(swap, **settings)
    assert step.plan(state).out_shardings == [{"b": P("x", None)}, {"a": P("y", None)}]


def test_a_module_names_its_own_pairs():
    text = """!T = tensor<8x8xf32>
      func.func @main(%a: !T {tf.aliasing_output = 1 : i32}) -> (!T, !T) {
        %0 = stablehlo.transpose %a, dims = [1, 0] : (!T) -> !T
        return %0, %0 : !T, !T
      }"""
    step = dtensor.from_stablehlo(text, mesh=AXES, in_shardings=P("x"), out_shardings=[P(), None])
    assert step.plan().out_shardings == (P(None, None), P("x", None))


@pytest.mark.parametrize("other", [AxisType.Auto, AxisType.Explicit])
def test_explicit_axes_and_keys(other):
    def fn(w, keys):
        return w + 1, jax.vmap(lambda key: jax.random.split(key)[0])(keys)

    types = AxisType.Explicit, other
    w = jax.device_put(W, on("x", "y", types=types))
    keys = jax.device_put(jax.random.split(jax.random.key(0), 8), on("y", types=types))
    plan = dtensor.jax.jit(fn, donate_argnums=(0, 1)).plan(w, keys)
    assert plan.in_shardings == plan.out_shardings == (P("x", "y"), P("y"))


def test_a_key_with_no_annotation():
    def fn(keys, x):
        draws = jax.vmap(jax.random.uniform)(keys)
        return jax.vmap(lambda key: jax.random.split(key)[0])(keys[::-1]), x * draws[:, None]

    keys = jax.random.split(jax.random.key(0), 16)
    plan = dtensor.jax.jit(fn, donate_argnums=0).plan(keys, jax.device_put(X, on("y")))
    assert plan.in_shardings[0] == plan.out_shardings[0]


def test_an_array_of_ours_in_a_closure_warns():
    x, mesh = np.ones((8, 8), np.float32), {"x": 2}
    held = dtensor.jit(lambda u: u + 1, mesh=mesh, out_shardings=P("x"))(x)
    with pytest.warns(dtensor.PlacementWarning, match="pass it as an argument"):
        np.testing.assert_array_equal(dtensor.jit(lambda u: u + held, mesh=mesh)(x), 3 * x)
