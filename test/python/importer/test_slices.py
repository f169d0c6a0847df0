"""Indexing with constant indices becomes static slices, and keeps its values."""

import functools
import operator
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from .against_jax import ALL_TYPES, assert_matches_jax, imported, sample, table

X = sample(8, 6)
CUBE = sample(4, 5, 6)
START = np.int32(3)


def offsets(text):
    """Returns the offsets of each slice in a program, with `?` for those that are dynamic."""
    found = re.findall(r"tensor\.(?:extract|insert)_slice [^\[]*\[([^\]]*)\]", text)
    return [re.sub(r"%\w+", "?", each) for each in found]


def window_at(table, start, mode="clip"):
    return lax.gather(
        table, start, lax.GatherDimensionNumbers((0, 1), (), (1, 0)), (2, 3), mode=mode
    )


def add_window(table, start):
    numbers = lax.ScatterDimensionNumbers((0, 1), (), (0, 1))
    return lax.scatter_add(table, jnp.array(start), jnp.ones((2, 3)), numbers, mode="drop")


@table(
    {
        "interior": (lambda a: a.at[1:-1, 1:-1].set(a[2:, 2:]), X),
        "combiners": (lambda a: a.at[1:].add(2.0).at[:, 2].mul(a[:, 0]).at[3, 4].max(0.0), X),
        "function": (lambda a: a.at[2:5].apply(jnp.square), X),
        "whole": (lambda a: a.at[0:8].add(a), X),
        "strided": (lambda a: a.at[::2].set(a[1::2]), X),
        "grid": (lambda a: a.at[1::3, ::2].add(a[:3, :3]), X),
        "backwards": (lambda a: a.at[::-2, 4:0:-1].set(a[:4, :4]), X),
        "listed": (lambda a: (a[np.array([6, 4, 2])], a.at[:, np.array([5, 3])].add(a[:, :2])), X),
        "computed": (lambda a: a[(jnp.arange(3) * 5 - 14) // 5 % 8], X),
        "transposed": (lambda a: a[np.arange(2)[None], :, np.array([[5], [3], [1]])], CUBE),
        "transposed_update": (
            lambda a: a.at[np.arange(2)[None], :, np.array([[5], [3], [1]])].set(sample(3, 2, 5)),
            CUBE,
        ),
        "mapped": (jax.vmap(lambda row: row.at[1:3].set(row[4:])), X),
        "clamped_window": (lambda a: window_at(a, jnp.array([5, -1])), X),
        "window": (lambda a: add_window(a, [6, 3]), X),
        "dropped_window": (lambda a: (add_window(a, [7, 0]), add_window(a, [0, -1])), X),
        "constant_starts": (lambda a: lax.dynamic_slice(a, jnp.array([-3, 9]), (2, 3)), X),
        "constant_update": (lambda a: lax.dynamic_update_slice(a, -a[:2], jnp.array([7, 1])), X),
        "in_a_loop": (lambda a: lax.fori_loop(0, 2, lambda _, b: b.at[1:].add(b[:-1]), a), X),
    }
)
def test_constant_indices_give_static_slices(case):
    text = imported(*case)
    assert not re.search("dtensor.(gather|scatter)", text)
    assert "?" not in "".join(offsets(text))
    assert_matches_jax(*case)


@table(
    {
        "uneven_steps": (lambda a: a[np.array([0, 1, 3])], X),
        "repeats": (lambda a: a.at[np.array([2, 2])].add(a[:2]), X),
        "diagonal": (lambda a: a.at[np.arange(6), np.arange(6)].set(9.0), X),
        "partly_out_of_bounds": (lambda a: a.at[np.array([4, 7, 10])].add(1.0, mode="drop"), X),
        "partly_clamped": (lambda a: jnp.take(a, np.array([3, 6, 9]), 0, mode="clip"), X),
        "batched": (lambda a: jnp.take_along_axis(a, np.arange(8)[:, None] % 6, 1), X),
        "zero_divisor": (lambda a: a[lax.div(jnp.arange(2), jnp.arange(2))], X),
    }
)
def test_other_constant_indices_are_not_slices(case):
    assert re.search("dtensor.(gather|scatter)", imported(*case))
    assert_matches_jax(*case)


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_every_type(dtype):
    def fn(a, i):
        updated = lax.dynamic_update_slice(a, lax.dynamic_slice(a, (i, i), (2, 6)), (i + 2, i))
        return updated, a.at[1::2, 2:].set(a[:4, :4]), a.at[:, 1].max(a[:, 0])

    assert_matches_jax(fn, sample(8, 6, dtype=dtype), START)


def test_a_dim_that_is_taken_whole_has_a_static_offset():
    def fn(a, i):
        return lax.dynamic_update_slice(a, lax.dynamic_slice(a, (i, i, 1), (2, 5, 3)), (1, i, i))

    assert offsets(imported(fn, CUBE, START)) == ["?, 0, 1", "1, 0, ?"]


@pytest.mark.parametrize("start", [[1, 2], [-4, 100]])
def test_a_gather_of_one_window_is_a_dynamic_slice(start):
    start = np.array(start, np.int32)
    assert offsets(imported(window_at, X, start))[-1] == "?, ?"
    assert_matches_jax(window_at, X, start)


def test_a_grid_of_indices_is_never_built():
    huge = jax.ShapeDtypeStruct((1 << 16, 1 << 16), np.float32)
    text = imported(lambda a: a.at[::2, 1::2].set(0.0), huge)
    assert offsets(text) == ["0, 1"]
    assert "xi32>" not in text


def gradient_through(*indices):
    return jax.grad(lambda a: jnp.square(functools.reduce(operator.getitem, indices, a)).sum())


def spread(a, low=0, high=0, interior=0, fill=0.0):
    return lax.pad(a, fill, [(low, high, interior), (0, 0, 0)])


@table(
    {
        "gradients": (
            lambda a: [
                gradient_through(*indices)(a)
                for indices in [
                    np.s_[::2, 1:],
                    np.s_[1::3, :-1],
                    np.s_[1:, ::2, 1:-1],
                    np.s_[::-2, 2:],
                    (np.s_[::2, 1::2], np.s_[1:, :2]),
                ]
            ],
        ),
        "pads": (
            lambda a: [
                spread(spread(a, 1, 2), interior=1),
                spread(spread(a, 2, 0, fill=7.0), 1, 1, 2),
                spread(spread(a, interior=1), 1, -1, 2),
            ],
        ),
        "updates": (
            lambda a: [
                base.at[1::2].set(spread(a[:2], 1, 1)) for base in (a, jnp.zeros_like(a), a * 0 + 7)
            ],
        ),
    }
)
def test_a_padded_value_keeps_the_stride_of_the_slice_that_it_goes_into(case):
    assert_matches_jax(*case, np.arange(1, 49, dtype=np.float32).reshape(8, 6))
