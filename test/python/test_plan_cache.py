"""Plans in JAX's persistent cache. `test_jax_elsewhere.py` reads one in another process."""

import gc
import weakref
from unittest import mock

import jax
import jax.numpy as jnp
import pytest
from jax.experimental.compilation_cache import compilation_cache
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import dtensor
from dtensor import _native
from dtensor.jax import caching, jit

from .both_jits import mesh_of, whole_numbers

MESH = mesh_of(x=2, y=4)
X = whole_numbers(8, 8)


@pytest.fixture(autouse=True)
def folder(tmp_path):
    def use(path):
        jax.config.update("jax_compilation_cache_dir", path)
        compilation_cache.reset_cache()

    use(str(tmp_path))
    yield tmp_path
    use(None)


def on(*spec):
    return NamedSharding(MESH, P(*spec))


def gram(x):
    return x.T @ x


def run_afresh(*cases):
    """Calls each `(function, settings)` from one line, with nothing cached in memory.

    A case may also be an action to take. Returns the results, and whether each call partitioned.
    """
    results, partitioned = [], []
    for case in cases:
        if callable(case):
            case()
            continue
        jax.clear_caches()
        with mock.patch.object(_native, "Program", wraps=_native.Program) as spy:
            results.append(jit(case[0], **{"in_shardings": on("x", "y")} | case[1])(X))
        partitioned.append(spy.called)
    return results, partitioned


def test_a_stored_plan_gives_the_same_result():
    (first, second), partitioned = run_afresh((gram, {}), (gram, {}))
    assert partitioned == [True, False]
    assert second.sharding == first.sharding
    assert_array_equal(second, X.T @ X)


@pytest.mark.parametrize(
    "settings",
    [
        {"in_shardings": on("y", "x")},
        {"out_shardings": on("y")},
        {"donate_argnums": 0},
        {"memory_limit": 1e6},
        {"options": {"solve": False}},
        {"machine": dtensor.Machine(1e12, 1e9)},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_another_setting_has_its_own_entry(settings):
    results, partitioned = run_afresh((gram, {}), (gram, settings), (gram, settings))
    assert partitioned == [True, True, False]
    assert_array_equal(results[-1], X.T @ X)


def test_another_build_has_its_own_entry(monkeypatch):
    def rebuild():
        monkeypatch.setattr(caching, "_build_digest", lambda: "another")

    assert run_afresh((gram, {}), rebuild, (gram, {}))[1] == [True, True]


@pytest.mark.parametrize(("size", "is_in_key"), [(8, True), (1 << 15, False)])
def test_another_closed_over_array_gives_its_own_result(size, is_in_key):
    weights = [whole_numbers(8, size, seed=seed) for seed in range(2)]
    results, partitioned = run_afresh(*((lambda x, w=w: x @ w, {}) for w in weights))
    assert partitioned == [True, is_in_key]
    assert_array_equal(results[1], X @ weights[1])


def test_a_stored_plan_calls_this_lowerings_callback():
    def recording(seen):
        return lambda x: (jax.debug.callback(seen.append, x.sum()), x + x)[1]

    first, second = [], []
    assert run_afresh((recording(first), {}), (recording(second), {}))[1] == [True, False]
    jax.effects_barrier()
    assert first == second == [X.sum()]


def test_the_code_of_a_partition_function_is_in_the_key():
    def scaling(factor):
        def partition(mesh, arguments, result):
            return mesh, lambda x: x * factor, result.sharding, (result.sharding,)

        fn = custom_partitioning(lambda x: x)
        fn.def_partition(partition, sharding_rule="i j -> i j")
        return lambda x: fn(x), {}

    results, partitioned = run_afresh(*map(scaling, (2, 2, 3, 3, 2)))
    assert partitioned == [True, False, True, False, False]
    assert_array_equal(results, [X * factor for factor in (2, 2, 3, 3, 2)])


def test_a_stored_plan_warns_again():
    def kernel(x):
        return jax.ffi.ffi_call("absent", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    messages = []
    for is_stored in (False, True):
        jax.clear_caches()
        with (
            mock.patch.object(_native, "Program", wraps=_native.Program) as spy,
            pytest.warns(dtensor.CompileWarning) as caught,
        ):
            jit(kernel, in_shardings=on("x")).lower(X)
        assert spy.called != is_stored
        messages.append([(str(each.message), each.filename, each.lineno) for each in caught])
    assert messages[0] == messages[1]


def test_the_plan_of_a_stored_step_is_whole():
    plans = []
    for _ in range(2):
        jax.clear_caches()
        step = jit(gram, in_shardings=on("x", "y"))
        with mock.patch.object(caching, "make_plan", wraps=caching.make_plan) as spy:
            plans.append(step.plan(X))
    assert not spy.called
    assert step.plan(X) is plans[1]
    assert (plans[0].json(), plans[0].local_mlir) == (plans[1].json(), plans[1].local_mlir)


def test_a_stored_step_frees_its_module():
    for _ in range(2):
        jax.clear_caches()
        module = weakref.ref(jit(gram, in_shardings=on("x")).lower(X).compiler_ir())
    jax.clear_caches()
    gc.collect()
    assert module() is None


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda _: b""], ids=["cut", "empty"])
def test_a_damaged_entry_is_planned_again(folder, damage):
    def spoil():
        (entry,) = folder.glob("dtensor-*")
        entry.write_bytes(damage(entry.read_bytes()))

    with pytest.warns(UserWarning, match="Error reading a plan"):
        results, partitioned = run_afresh((gram, {}), spoil, (gram, {}))
    assert partitioned == [True, True]
    assert_array_equal(results[1], X.T @ X)


def test_an_entry_under_another_key_is_not_used(folder):
    def swap():
        one, other = folder.glob("dtensor-*")
        one.rename(folder / "spare"), other.rename(one), (folder / "spare").rename(other)

    cases = (gram, {}), (lambda x: jnp.negative(x), {})
    results, partitioned = run_afresh(*cases, swap, *cases)
    assert partitioned == [True] * 4
    assert_array_equal(results[2:], [X.T @ X, -X])


def test_nothing_is_stored_if_the_cache_is_disabled(folder):
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        assert run_afresh((gram, {}), (gram, {}))[1] == [True, True]
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
    assert not list(folder.iterdir())
