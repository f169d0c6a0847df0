"""Factorisations and triangular solves, as loops over the columns of a batch of matrices.

A step masks the part of the matrix that it leaves alone, so every shape is static.
"""

import jax.numpy as jnp
from jax import Array, lax


def cholesky(a: Array, *, lower: bool) -> Array:
    """`stablehlo.cholesky`. A matrix that is not positive definite gives NaNs."""
    factor, info = potrf(a, lower=lower)
    return jnp.where(info[..., None, None] == 0, factor, jnp.nan)


def potrf(a: Array, *, lower: bool) -> tuple[Array, Array]:
    """Returns the Cholesky factor, and a number that is not zero if there is none."""
    if not lower:
        factor, info = potrf(a.mT, lower=True)
        return factor.mT, info
    positions = jnp.arange(a.shape[-1])

    def step(j: Array, factor: Array) -> Array:
        column = _column(a, j) - jnp.einsum("...ik,...k->...i", factor, _row(factor, j).conj())
        pivot = jnp.sqrt(_column(column, j).real)[..., None]
        below = jnp.where(positions > j, column / pivot, 0)
        return _with_column(factor, j, jnp.where(positions == j, pivot, below))

    factor = lax.fori_loop(0, a.shape[-1], step, jnp.zeros_like(a))
    return factor, _first_failure(_diagonal(factor).real > 0)


def triangular_solve(
    a: Array, b: Array, *, left: bool, lower: bool, unit_diagonal: bool, transpose: str
) -> Array:
    """`stablehlo.triangular_solve`, by substitution. Reads one triangle of `a`."""
    if transpose != "NO_TRANSPOSE":
        a, lower = (a.mT.conj() if transpose == "ADJOINT" else a.mT), not lower
    if not left:
        a, b, lower = a.mT, b.mT, not lower
    size = a.shape[-1]
    positions = jnp.arange(size)

    def step(trip: Array, x: Array) -> Array:
        i = trip if lower else size - 1 - trip
        coefficients = _row(a, i)
        solved = jnp.where(positions < i if lower else positions > i, coefficients, 0)
        row = _row(b, i) - jnp.einsum("...k,...kj->...j", solved, x)
        if not unit_diagonal:
            row /= _column(coefficients, i)[..., None]
        return _with_row(x, i, row)

    x: Array = lax.fori_loop(0, size, step, jnp.zeros_like(b))
    return x if left else x.mT


def getrf(a: Array) -> tuple[Array, Array, Array]:
    """Returns the packed LU factors, the pivot rows from 1, and the first zero pivot from 1."""
    *batch, height, width = a.shape
    rows, columns = jnp.arange(height), jnp.arange(width)

    def step(j: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        lu, pivots = state
        sizes = abs(_column(lu, j).real) + abs(_column(lu, j).imag)
        best = jnp.argmax(jnp.where(rows >= j, sizes, -1), -1)
        is_best = (rows == best[..., None])[..., None]
        top = jnp.where(is_best, lu, 0).sum(-2, keepdims=True)
        lu = jnp.where(is_best, _row(lu, j)[..., None, :], lu)
        lu = _with_row(lu, j, top)
        pivot = _column(top, j)
        multipliers = (_column(lu, j) / jnp.where(pivot == 0, 1, pivot))[..., None]
        reduced = jnp.where(columns == j, multipliers, lu - multipliers * top)
        lu = jnp.where((rows[:, None] > j) & (columns >= j), reduced, lu)
        return lu, _with_column(pivots, j, best.astype(pivots.dtype) + 1)

    steps = min(height, width)
    lu, pivots = lax.fori_loop(0, steps, step, (a, jnp.zeros((*batch, steps), jnp.int32)))
    return lu, pivots, _first_failure(_diagonal(lu)[..., :steps] != 0)


def pivots_to_permutation(pivots: Array, *, size: int) -> Array:
    """Returns the order of the rows after row `j` is swapped with row `pivots[j]`, in turn."""
    rows = jnp.arange(size, dtype=pivots.dtype)

    def step(j: Array, order: Array) -> Array:
        is_other = rows == _column(pivots, j)[..., None]
        other = jnp.where(is_other, order, 0).sum(-1, dtype=order.dtype)
        return _with_column(jnp.where(is_other, _column(order, j)[..., None], order), j, other)

    start = jnp.broadcast_to(rows, (*pivots.shape[:-1], size))
    order: Array = lax.fori_loop(0, pivots.shape[-1], step, start)
    return order


def geqrf(a: Array) -> tuple[Array, Array]:
    """Returns R with Householder vectors below it, and their scales, as LAPACK does."""
    *batch, height, width = a.shape
    rows, columns = jnp.arange(height), jnp.arange(width)

    def step(j: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        packed, scales = state
        column = _column(packed, j)
        head, tail = _column(column, j)[..., None], jnp.where(rows > j, column, 0)
        norm = _norm(jnp.where(rows >= j, column, 0))
        is_done = (tail == 0).all(-1, keepdims=True) & (head.imag == 0)
        new_head = jnp.where(is_done, head, -jnp.copysign(norm, head.real))
        scale = jnp.where(is_done, 0, (new_head - head) / new_head)
        tail /= jnp.where(is_done, 1, head - new_head)
        reflected = _reflect(packed, jnp.where(rows == j, 1, tail), scale.conj())
        column = jnp.where(rows < j, column, jnp.where(rows == j, new_head, tail))
        packed = _with_column(jnp.where(columns > j, reflected, packed), j, column)
        return packed, _with_column(scales, j, scale)

    steps = min(height, width)
    packed, scales = lax.fori_loop(0, steps, step, (a, jnp.zeros((*batch, steps), a.dtype)))
    return packed, scales


def orgqr(packed: Array, scales: Array) -> Array:
    """Returns the product of the reflections that `geqrf` found."""
    rows, steps = jnp.arange(packed.shape[-2]), scales.shape[-1]

    def step(trip: Array, q: Array) -> Array:
        j = steps - 1 - trip
        vector = jnp.where(rows > j, _column(packed, j), rows == j)
        return _reflect(q, vector, _column(scales, j)[..., None])

    identity = jnp.broadcast_to(_on_diagonal(packed).astype(packed.dtype), packed.shape)
    q: Array = lax.fori_loop(0, steps, step, identity) if steps else identity
    return q


def _reflect(matrix: Array, vector: Array, scale: Array) -> Array:
    weights = scale * jnp.einsum("...i,...ij->...j", vector.conj(), matrix)
    return matrix - vector[..., None] * weights[..., None, :]


def _norm(vector: Array) -> Array:
    """Returns the length of a vector, even if its square is out of range."""
    sizes = abs(vector)
    largest = sizes.max(-1, keepdims=True)
    unit = jnp.where(largest == 0, 1, largest)
    return unit * jnp.sqrt(jnp.square(sizes / unit).sum(-1, keepdims=True))


def _first_failure(is_fine: Array) -> Array:
    return jnp.where(is_fine.all(-1), 0, jnp.argmin(is_fine, -1) + 1).astype(jnp.int32)


def _on_diagonal(matrix: Array) -> Array:
    return jnp.eye(matrix.shape[-2], matrix.shape[-1], dtype=bool)


def _diagonal(matrix: Array) -> Array:
    return jnp.where(_on_diagonal(matrix), matrix, 0).sum(-1)


def _row(matrix: Array, i: Array) -> Array:
    row: Array = lax.dynamic_index_in_dim(matrix, i, matrix.ndim - 2, keepdims=False)
    return row


def _column(matrix: Array, j: Array) -> Array:
    column: Array = lax.dynamic_index_in_dim(matrix, j, matrix.ndim - 1, keepdims=False)
    return column


def _with_row(matrix: Array, i: Array, row: Array) -> Array:
    updated: Array = lax.dynamic_update_index_in_dim(matrix, row, i, matrix.ndim - 2)
    return updated


def _with_column(matrix: Array, j: Array, column: Array) -> Array:
    updated: Array = lax.dynamic_update_index_in_dim(matrix, column, j, matrix.ndim - 1)
    return updated
