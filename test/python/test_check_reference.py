"""`step.check` against plain JAX: the faults that it must find, and the noise that it must not."""

import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.copying import _emits_copies
from dtensor.native.checking.devices import find_drift

from .launch import needs_mpi, python

# A step that JAX did not run would warn.
pytestmark = [
    pytest.mark.filterwarnings("error:JAX cannot run"),
    pytest.mark.filterwarnings("ignore::dtensor.GatherWarning"),
]

BF16, F32 = jnp.bfloat16, jnp.float32


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


X, W = normal(64, 256), normal(256, 16)


def split(fn):
    """Splits the first dim of every argument, so that sums over it change their order."""
    return dtensor.jit(fn, mesh={"x": 4}, in_shardings=P("x"))


def miscompiled(right, wrong):
    """Returns a function that is `wrong` for dtensor's importer, and `right` for JAX."""

    def lower(context, *operands, **_):
        chosen = wrong if _emits_copies.value else right
        rule = jax.interpreters.mlir.lower_fun(lambda *args: jax.tree.leaves(chosen(*args)))
        return rule(context, *operands)

    def types(*args):
        results = jax.tree.leaves(jax.eval_shape(right, *args))
        return [jax.core.ShapedArray(each.shape, each.dtype) for each in results]

    primitive = jax.extend.core.Primitive("miscompiled")
    primitive.multiple_results = True
    primitive.def_abstract_eval(types)
    jax.interpreters.mlir.register_lowering(primitive, lower)
    return lambda *args: jax.tree.structure(jax.eval_shape(right, *args)).unflatten(
        primitive.bind(*args)
    )


def faults_of(step, *args, **settings):
    with pytest.raises(dtensor.Error) as raised:
        step.check(*args, **settings)
    return [line for line in str(raised.value).splitlines() if line.startswith("error: ")]


def in_bf16(x, w):
    return (x.astype(BF16) @ w.astype(BF16)).astype(F32)


class TestFaults:
    def test_one_that_is_there_on_one_device_too(self):
        step = split(miscompiled(lambda v: v.at[2].set(6), lambda v: v.at[1].set(6)))
        message = r"result 0 at \[1\] is 6.0, expected 0.0 .*on device 0\nnote: no op can be named"
        with pytest.raises(dtensor.Error, match=message):
            step.check(np.zeros(8, np.float32))

    def test_a_small_one_in_f32_beside_a_result_in_bf16(self):
        def scaled(factor):
            return lambda x, w: {"coarse": in_bf16(x, w), "fine": x @ w * factor}

        (fault,) = faults_of(split(miscompiled(scaled(1), scaled(1.0001))), X, W)
        assert re.fullmatch(r"error: result 1 at .* \(result\['fine'\]\)", fault)

    def test_one_in_bf16(self):
        assert faults_of(split(miscompiled(in_bf16, lambda x, w: in_bf16(x, w) * 1.04)), X, W)

    def test_one_in_a_small_result_beside_a_large_one(self):
        def scaled(factor):
            return lambda x: (x * 1e6, x.sum(0) * 1e-6 * factor)

        (fault,) = faults_of(split(miscompiled(scaled(1), scaled(1.01))), X)
        assert fault.startswith("error: result 1 ")

    def test_a_small_one_beside_a_long_sum(self):
        def scaled(factor):
            return lambda x: (jnp.tile(x, 64).sum(), x * factor)

        (fault,) = faults_of(split(miscompiled(scaled(1), scaled(1.00002))), X)
        assert fault.startswith("error: result 1 ")

    def test_one_in_f64(self):
        with jax.enable_x64(True):
            step = split(miscompiled(jnp.tanh, lambda x: jnp.tanh(x) + 1e-10))
            assert faults_of(step, X.astype(np.float64))

    def test_one_in_dropout(self):
        def dropout(rate):
            return lambda x: x * jax.random.bernoulli(jax.random.key(0), rate, x.shape)

        assert faults_of(split(miscompiled(dropout(0.9), dropout(0.899))), X)

    @pytest.mark.parametrize("value", [np.nan, np.inf, 1e-3j])
    def test_one_element_and_its_device(self, value):
        mesh = dtensor.Mesh({"x": 4}, devices=[7, 5, 3, 1])
        fn = miscompiled(lambda z: z, lambda z: z.at[6, 1].add(value))
        step = dtensor.jit(fn, mesh=mesh, in_shardings=P("x"), out_shardings=P("x"))
        (fault,) = faults_of(step, normal(10, 2, dtype=np.complex64))
        assert re.fullmatch(r"error: result 0 at \[6, 1\] is .*, on device 3", fault)

    def test_a_number_in_place_of_nan(self):
        assert faults_of(split(miscompiled(jnp.log, lambda x: jnp.log(abs(x)))), X)

    def test_an_index_that_is_no_near_tie(self):
        def best(x, w):
            return in_bf16(x, w).argmax(1)

        (fault,) = faults_of(split(miscompiled(best, lambda *a: best(*a).at[0].add(1))), X, W)
        assert fault.startswith("error: result 0 at [0] ")

    def test_the_last_bit_of_a_64_bit_integer(self):
        with jax.enable_x64(True):
            assert faults_of(split(miscompiled(abs, lambda n: n + 1)), np.full(4, 2**62))

    def test_a_given_tolerance_is_relative_to_the_largest_magnitude(self):
        step = split(miscompiled(lambda x: x, lambda x: x + 0.5))
        x = np.array([0, 1, 2, 100], np.float32)
        step.check(x, tolerance=0.006)
        assert faults_of(step, x, tolerance=0.004)

    def test_copies_that_differ(self, monkeypatch):
        step = dtensor.jit(lambda x: x + 1, mesh={"x": 2, "y": 2}, out_shardings=P("x"))
        x, shard = normal(3), dtensor.Array.shard

        def spoil(element):
            def spoiled(array, position):
                block = shard(array, position)
                block[element] += position == 3
                return block

            monkeypatch.setattr(dtensor.Array, "shard", spoiled)

        spoil(1)  # This is padding.
        assert find_drift(step(x)) is None
        spoil(0)
        message = "error: result 0 differs between devices 2 and 3, which should hold copies"
        assert faults_of(step, x) == [message]


def scanned_layers(x, w):
    def loss(layers):
        def layer(h, weights):
            return jnp.tanh(h @ weights.astype(BF16) / 4), None

        return jnp.square(lax.scan(layer, x[:, :16].astype(BF16), layers)[0].astype(F32)).mean()

    return jax.value_and_grad(loss)(w.reshape(16, 16, 16)[:4])


def with_dropout(x, w):
    mask, noise = jax.random.split(jax.random.key(1))
    h = x * jax.random.bernoulli(mask, 0.9, x.shape) + jax.random.normal(noise, x.shape, BF16)
    return h.T @ x, jax.random.categorical(mask, h @ w), jax.random.bits(noise, (8,)), noise


def on_bits(x, w):
    y = x.T @ x
    return y.view(jnp.int32), y.view(jnp.uint8), jnp.frexp(y), jnp.nextafter(y, 0), y.astype(int)


def cancelling(x, w):
    centred = x - x.mean(0)
    return centred.sum(), centred.sum(0), in_bf16(centred.T, jnp.ones((64, 1))).sum()


def many_scalars(x, w):
    """One sample of the noise of some of these is next to zero."""
    return list(in_bf16(x[:, :8].T, x[:, 8:16]).reshape(-1))


def not_finite(x, w):
    return jnp.log(x).sum(1), (1 / (x > 0)).sum(0), jnp.exp(x * 40), (x * 3e4).astype(jnp.float16)


def deciding(x, w):
    scores = in_bf16(x.T, x)[:, :64] - 1e3 * jnp.eye(256, 64)
    best = scores.argmax(1)
    return best, lax.top_k(scores, 4), jnp.argsort(scores), scores > 0, (scores > 0).sum(), x[best]


def factorizing(x, w):
    square = x[:, :16].T @ x[:, 16:32]
    gram = x[:, :60].T @ x[:, :60]
    return jnp.linalg.inv(square), jnp.linalg.cholesky(gram), jnp.linalg.qr(w), jnp.fft.fft(x.T)


def converging(x, w):
    gram = x.T @ x

    def improve(state):
        v, _, count = state
        new = gram @ v / jnp.linalg.norm(gram @ v)
        return new, abs(new - v).max(), count + 1

    return lax.while_loop(lambda state: state[1] > 1e-5, improve, (w[:, 0], 1.0, 0))


def long_sums(x, w):
    many = (x[:, :, None] * w[:128, 0]).reshape(-1)
    return many.sum(), jnp.square(many).mean(), many @ many, abs(many).cumsum()[-1]


def equal_terms(x, w):
    tenths = jnp.round(abs(x)).reshape(-1) * 0 + 0.1
    return tenths.sum(), jnp.tile(tenths, 64).mean(), tenths @ tenths, tenths.cumsum()


def in_16_bits(x, w):
    def results(h):
        return (
            h.T @ h,
            jax.nn.softmax(h, 0),
            h.cumsum(0),
            jnp.zeros(4, h.dtype).at[ids].add(h[:, 0]),
        )

    ids = jnp.arange(64) % 4
    return results(x.astype(BF16)), results(x.astype(jnp.float16))


def special_functions(x, w):
    return lax.erf_inv(jnp.tanh(x)), lax.lgamma(x), jnp.tan(x * 100), abs(x) ** 30.5, x * 1e-39


def with_nothing(x, w):
    return x[:0], x[:, :0].sum(1), jax.grad(lambda n: 1.0, allow_int=True)(3), ()


ORDINARY = [
    scanned_layers,
    with_dropout,
    on_bits,
    cancelling,
    many_scalars,
    not_finite,
    deciding,
    factorizing,
    converging,
    long_sums,
    equal_terms,
    in_16_bits,
    special_functions,
    with_nothing,
]


class TestNoFalseAlarm:
    @pytest.mark.parametrize("fn", ORDINARY)
    def test_ordinary_programs(self, fn):
        step = split(fn)
        for seed in range(2):
            assert step.check(normal(64, 256, seed=seed), normal(256, 16, seed=seed)) is None

    @pytest.mark.parametrize("fn", [cancelling, factorizing, long_sums])
    def test_in_f64(self, fn):
        with jax.enable_x64(True):
            assert (
                split(fn).check(normal(64, 256, dtype=float), normal(256, 16, dtype=float)) is None
            )

    def test_uneven_layouts_constraints_keys_and_unused_arguments(self):
        def fn(x, key, unused):
            y = lax.with_sharding_constraint(x.T @ x, P("x", "y"))
            return y + jax.random.normal(key, y.shape)

        step = dtensor.jit(fn, mesh={"x": 3, "y": 2}, in_shardings=(P("x"), None, None))
        assert step.check(normal(10, 7), jax.random.key(0), 1.5) is None

    def test_explicit_axes(self):
        mesh = jax.make_mesh((4,), ("x",), axis_types=(AxisType.Explicit,))
        with jax.set_mesh(mesh):
            step = dtensor.jit(lambda x: jax.sharding.reshard(jnp.sin(x), P(None, "x")).sum(1))
            assert step.check(jax.device_put(X, NamedSharding(mesh, P("x")))) is None

    def test_a_step_with_no_mesh(self):
        assert dtensor.jit(cancelling).check(X, W) is None

    def test_the_users_settings(self):
        step = split(not_finite)
        with jax.debug_nans(True), jax.transfer_guard("disallow"):
            assert step.check(X, W) is None


def module(body, signature="(%x: !T) -> !T"):
    return f"!T = tensor<64x256xf32>\nfunc.func @main{signature} {{\n{body}\n}}"


class TestFromStableHLO:
    @pytest.mark.parametrize("platforms", [["cpu"], ["cpu", "cuda"]])
    def test_an_export_with_shardings_and_an_unused_argument(self, platforms):
        rows = NamedSharding(jax.make_mesh((4,), ("x",), (AxisType.Auto,)), P("x"))

        def fn(unused, x):
            h = lax.with_sharding_constraint(lax.erf(x), rows)
            return cancelling(h, None), lax.top_k(h, 2), lax.approx_max_k(h, 2)

        jitted = jax.jit(fn, in_shardings=rows, donate_argnums=1)
        step = dtensor.from_stablehlo(jax.export.export(jitted, platforms=platforms)(W, X))
        assert step.check(W, X) is None

    def test_tuples_and_an_argument_that_is_its_own_result(self):
        body = "%y = stablehlo.get_tuple_element %x[0] : (tuple<!T>) -> !T\n"
        text = module(body + "return %x, %y : tuple<!T>, !T", "(%x: tuple<!T>) -> (tuple<!T>, !T)")
        assert dtensor.from_stablehlo(text, mesh={"x": 4}).check(X) is None

    def test_the_terms_of_a_partial_sum_are_not_copies(self):
        def sharding(dims):
            return f"{{sdy.sharding = #sdy.sharding<@mesh, {dims}>}}"

        text = f"""sdy.mesh @mesh = <["x"=4]>
          func.func @main(%x: tensor<64x256xf32> {sharding('[{"x"}, {}]')})
              -> (tensor<256x256xf32> {sharding('[{}, {}], unreduced={"x"}')}) {{
            %y = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0]
              : (tensor<64x256xf32>, tensor<64x256xf32>) -> tensor<256x256xf32>
            return %y : tensor<256x256xf32>
          }}"""
        step = dtensor.from_stablehlo(text)
        assert "partial" in step(X)[0].layout
        assert step.check(X) is None

    def test_a_fault_of_the_importer_is_found(self, monkeypatch):
        monkeypatch.setitem(
            dtensor.importer.arithmetic.REWRITES, "stablehlo.abs", lambda op: list(op.operands)
        )
        text = module("%y = stablehlo.abs %x : !T\nreturn %y : !T")
        assert faults_of(dtensor.from_stablehlo(text, mesh={"x": 4}), X)

    def test_what_xla_cannot_run_is_checked_natively(self):
        def fn(x):
            return jnp.linalg.inv(x[:, :4].T @ x[:, :4])

        exported = jax.export.export(jax.jit(fn), platforms=["cuda"])(X)
        step = dtensor.from_stablehlo(exported, mesh={"x": 4}, in_shardings=P("x"))
        with pytest.warns(UserWarning, match="JAX cannot run this step") as caught:
            assert faults_of(step, X, tolerance=0)
        assert caught[-1].filename == __file__

    def test_lapack_in_a_process_that_has_not_used_it(self, tmp_path):
        square = normal(4, 4)
        (tmp_path / "inverse.mlir").write_text(jax.jit(jnp.linalg.inv).lower(square).as_text())
        script = f"""
import pathlib, numpy, dtensor
text = pathlib.Path({str(tmp_path / "inverse.mlir")!r}).read_text()
dtensor.from_stablehlo(text, mesh={{"x": 2}}).check(numpy.float32({square.tolist()}))
"""
        command = [sys.executable, "-W", "error:JAX cannot run", "-c", script]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@needs_mpi
def test_every_process_of_a_run_gives_the_verdict():
    script = """
import numpy, pytest, dtensor
from jax.sharding import PartitionSpec as P

x = numpy.random.default_rng(0).standard_normal((64, 64), numpy.float32)
step = dtensor.jit(lambda x: (x + 1, x.T @ x), mesh={"x": 2}, in_shardings=P("x"), transport="mpi")
step.check(x)
with pytest.raises(dtensor.Error, match=r"result 1 at .*\\(result\\[1\\]\\)"):
    step.check(x, tolerance=0)
"""
    done = python(2, "-W", "error:JAX cannot run", "-c", script)
    assert done.returncode == 0, done.stderr
