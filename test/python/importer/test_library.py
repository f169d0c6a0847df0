"""Fourier transforms, factorisations and the other ops that the importer decomposes."""

import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from .against_jax import assert_close, assert_matches_jax, imported, sample, table


def normal(*shape, dtype="float32"):
    real, imaginary = np.random.default_rng(shape).standard_normal((2, *shape))
    return (real + 1j * imaginary if dtype.startswith("complex") else real).astype(dtype)


def positive_definite(size, dtype="float32"):
    root = normal(2, size, size, dtype=dtype)
    return root @ root.mT.conj() + size * np.eye(size, dtype=dtype)


@pytest.mark.parametrize("length", [1, 7, 32, 96, 37 * 37, 257])
def test_transforms_of_any_length(length):
    def fn(z):
        return jnp.fft.fft(z, norm="ortho"), jnp.fft.ifft(z, norm="ortho")

    assert_matches_jax(fn, normal(2, length, dtype="complex64"))


@table(
    {
        "real": (lambda a: (jnp.fft.rfft(a), jnp.fft.rfft(a, 5, 0)), normal(4, 6)),
        "to_real": (
            lambda z: [jnp.fft.irfft(z, n) for n in (6, 7)],
            normal(2, 4, dtype="complex64"),
        ),
        "three_dims": (lambda a: jnp.fft.irfftn(jnp.fft.rfftn(a) * 1j), normal(2, 3, 4)),
        "double": (jnp.fft.fft2, normal(4, 40, dtype="complex128")),
        "gradient": (jax.grad(lambda a: abs(jnp.fft.rfft(a)).sum()), normal(2, 6)),
        "empty": (lambda a: jnp.fft.fft(a[:0]), normal(2, 6)),
    }
)
def test_other_transforms(case):
    assert_matches_jax(*case)


def factorize(a, b):
    solved = jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(a), True), b)
    return solved, lax.linalg.lu(b), lax.linalg.lu(b.mT), jnp.linalg.qr(b), jnp.linalg.inv(a)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_factorisations(dtype):
    assert_matches_jax(factorize, positive_definite(5, dtype), normal(2, 5, 3, dtype=dtype))


def test_factorisations_that_were_lowered_for_the_cpu():
    args = positive_definite(5), normal(2, 5, 3)
    text = jax.jit(factorize).lower(*args).as_text()
    assert "lapack_strsm_ffi" in text
    got = dtensor.from_stablehlo(text, mesh={"x": 2}, in_shardings=P("x"))(*args)
    for actual, expected in zip(got, jax.tree.leaves(factorize(*args)), strict=True):
        assert_close(np.asarray(actual), np.asarray(expected), "a factor")


@pytest.mark.parametrize("left_side", [False, True])
@pytest.mark.parametrize("lower", [False, True])
def test_triangular_solves_read_one_triangle(left_side, lower):
    def fn(a, b):
        options = [{"unit_diagonal": True}, {"transpose_a": True}]
        options.append({"transpose_a": True, "conjugate_a": True})
        solve = lax.linalg.triangular_solve
        return [solve(a, b, left_side=left_side, lower=lower, **each) for each in options]

    a = positive_definite(3, "complex64")
    a = np.where(np.tri(3, dtype=bool) if lower else np.tri(3, dtype=bool).T, a, np.nan)
    assert_matches_jax(fn, a, normal(2, 3, 3, dtype="complex64"))


@table(
    {
        "not_positive": (jnp.linalg.cholesky, positive_definite(3) * np.float32([[[1]], [[-1]]])),
        "singular": (lax.linalg.lu, np.float32([[0, 1, 2], [0, 2, 4], [0, 4, 1]])),
        "already_triangular": (jnp.linalg.qr, np.triu(sample(4, 4))),
        "tiny_columns": (lambda a: jnp.linalg.qr(a)[0], normal(4, 3) * np.float32(1e-25)),
        "approximate_top_k": (
            lambda a: (lax.approx_max_k(a, 2), lax.approx_min_k(a, 2, 0)),
            normal(4, 6),
        ),
    }
)
def test_edge_cases(case):
    assert_matches_jax(*case)


def test_batch_dims_stay_split():
    def fn(a, b):
        return factorize(a, b), jnp.fft.rfft2(a)

    step = dtensor.jit(fn, mesh={"x": 2}, in_shardings=P("x"), out_shardings=P("x"))
    assert step.plan(positive_definite(40), normal(2, 40, 3)).bytes_sent == 0


def test_a_decomposition_has_the_users_line_and_ignores_the_users_settings():
    def fn(z):
        return jnp.fft.fft(z)

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        text = imported(fn, normal(2, 64, dtype="complex64"))
    assert f'"{__file__}":{inspect.getsourcelines(fn)[1] + 1}:' in text
    assert not re.search(r"fourier\.py", text)
