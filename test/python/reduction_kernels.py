"""Programs of many small reductions on one device, with their results in NumPy.

Each reduction has a row for each place that the deciding element can take, so a kernel that skips
any place, or reads one twice, gets some row wrong.
"""

import functools
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .conformance import reducers
from .conformance.case import Case, Expected
from .conformance.elements import COMPLEX, DTYPES, FLOATS, INTEGERS, spell, store

ELEMENTS = "i1", *INTEGERS, *FLOATS, *COMPLEX
ARGMAX = "argmax"


class Rule(NamedTuple):
    """How to test one reducer on one element type."""

    reducer: reducers.Reducer
    start: complex
    scenes: Sequence[tuple[Sequence[complex], complex]]
    """Each is the values that a row is drawn from, and the one that is put in each place."""


class Reduction(NamedTuple):
    """One kernel. It reduces `width` elements along `dim` of a matrix."""

    element: str
    reducer: str
    width: int
    dim: int


def _integer_rules(element):
    bits = int(element[1:])
    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    # The signed and the unsigned order differ on these.
    mixed = [low + 1, -7, -2, 1, 5, high - 1]
    rules = [
        Rule(reducers.ADDI, 0, [(mixed, high)]),
        Rule(reducers.MULI, 1, [([-7, -1, 3, 5], 6)]),
        Rule(reducers.MAXSI, low, [(mixed, high)]),
        Rule(reducers.MINSI, high, [(mixed, low)]),
        Rule(reducers.MAXUI, 0, [(mixed, -1)]),
        Rule(reducers.MINUI, -1, [(mixed, 0)]),
        Rule(reducers.ANDI, -1, [([-1, -2, -3], high - 4)]),
        Rule(reducers.ORI, 0, [([0, 1, 2], low + 4)]),
        Rule(reducers.XORI, 0, [(mixed, low)]),
    ]
    if element == "i1":
        # As a signed number, true is -1.
        scenes = [([0], -1), ([-1], 0)]
        return [Rule(rule.reducer, -(rule.start & 1), scenes) for rule in rules]
    return rules


def _float_rules():
    """Every type holds these sums and products exactly, in any order of the terms."""
    mixed = [*range(-20, 0), *range(1, 21)]
    nan, inf = np.nan, np.inf

    def with_nan(values, extreme):
        return [(values, extreme), (values, nan)]

    return [
        Rule(reducers.ADDF, 0, with_nan([-1, 1, 2], 64)),
        Rule(reducers.MULF, 1, with_nan([-1, 1], 3)),
        Rule(reducers.MAXIMUMF, -inf, [*with_nan(mixed, 100), ([-0.0], 0.0)]),
        Rule(reducers.MINIMUMF, inf, [*with_nan(mixed, -100), ([0.0], -0.0)]),
        Rule(reducers.MAXNUMF, -inf, [*with_nan(mixed, 100), ([nan], -100)]),
        Rule(reducers.MINNUMF, inf, [*with_nan(mixed, -100), ([nan], 100)]),
    ]


def _complex_rules():
    return [
        Rule(reducers.COMPLEX_ADD, 0, [([-1, 2j, 1 - 1j], 64 + 32j)]),
        Rule(reducers.COMPLEX_MUL, 1, [([-1, 1j, -1j], 3 + 2j)]),
    ]


@functools.cache
def rules(element) -> dict[str, Rule]:
    """The rule of each reducer that `element` has, by its name."""
    if element in COMPLEX:
        return {rule.reducer.name: rule for rule in _complex_rules()}
    is_float = element in FLOATS
    plain = _float_rules() if is_float else _integer_rules(element)
    named = {rule.reducer.name: rule for rule in plain}
    largest = named[(reducers.MAXIMUMF if is_float else reducers.MAXSI).name]
    # The rows in which the extreme is one of the usual values have ties, and the first must win.
    (values, extreme), *_ = largest.scenes
    scenes = [*largest.scenes[:2], ([*values, extreme], extreme)]
    return named | {ARGMAX: largest._replace(scenes=scenes)}


def _to_compute_in(element) -> np.dtype:
    if element in FLOATS:
        return np.dtype(np.float64)
    return DTYPES["i8" if element == "i1" else element]


def _stored(numbers, element) -> np.ndarray:
    return store(numbers & 1 if element == "i1" else numbers, DTYPES[element])


def _rows(reduction) -> np.ndarray:
    """The same reduction gets the same rows in any program."""
    random = np.random.default_rng(zlib.crc32(repr(reduction).encode()))
    dtype, blocks = _to_compute_in(reduction.element), []
    for values, extreme in rules(reduction.element)[reduction.reducer].scenes:
        blocks.append(random.choice(np.array(values, dtype), (reduction.width, reduction.width)))
        np.fill_diagonal(blocks[-1], extreme)
    return np.concatenate(blocks)


def _results(reduction, rows, starts) -> list[np.ndarray]:
    if reduction.reducer == ARGMAX:
        places = rows.argmax(1)
        largest = rows[np.arange(len(rows)), places]
        return [_stored(largest, reduction.element), places.astype(np.int32)]
    combine = rules(reduction.element)[reduction.reducer].reducer.combine
    return [_stored(functools.reduce(combine, rows.T, starts), reduction.element)]


def _body(reduction) -> str:
    element = reduction.element
    if reduction.reducer != ARGMAX:
        return f"""^bb0(%x: {element}, %total: {element}):
          %next = {reduction.reducer} %total, %x : {element}
          linalg.yield %next : {element}"""
    if element in FLOATS:
        # As in NumPy, the first NaN wins.
        wins = f"""%exceeds = arith.cmpf ugt, %x, %best : {element}
          %is_number = arith.cmpf ord, %best, %best : {element}
          %wins = arith.andi %exceeds, %is_number : i1"""
    else:
        wins = f"%wins = arith.cmpi sgt, %x, %best : {element}"
    return f"""^bb0(%x: {element}, %best: {element}, %best_place: i32):
          %index = linalg.index {reduction.dim} : index
          %place = arith.index_cast %index : index to i32
          {wins}
          %next = arith.select %wins, %x, %best : {element}
          %next_place = arith.select %wins, %place, %best_place : i32
          linalg.yield %next, %next_place : {element}, i32"""


def _tensor(array) -> str:
    return f"tensor<{spell(array.shape, array.dtype)}>"


def _splat(array) -> str:
    """A constant that is filled with the first element of `array`."""
    if array.dtype == bool:
        return f"dense<{str(array[0]).lower()}> : {_tensor(array)}"
    return f'dense<"0x{array[:1].tobytes().hex()}"> : {_tensor(array)}'


def _ops(number, reduction, matrix, starts) -> str:
    """Reduces `%arg{number}` into `%r{number}`."""
    names = [f"%start{number}_{index}" for index in range(len(starts))]
    constants = "\n".join(
        f"{name} = arith.constant {_splat(start)}"
        for name, start in zip(names, starts, strict=True)
    )
    kept = f"affine_map<(d0, d1) -> (d{1 - reduction.dim})>"
    maps = ", ".join(["affine_map<(d0, d1) -> (d0, d1)>", *[kept] * len(starts)])
    loops = '"parallel", "reduction"' if reduction.dim else '"reduction", "parallel"'
    types = ", ".join(map(_tensor, starts))
    return f"""{constants}
        %r{number}:{len(starts)} = linalg.generic
            {{indexing_maps = [{maps}], iterator_types = [{loops}]}}
            ins(%arg{number} : {_tensor(matrix)}) outs({", ".join(names)} : {types}) {{
        {_body(reduction)}
        }} -> ({types})"""


def case(reductions: Sequence[Reduction]) -> Case:
    """One function, with an argument for each of `reductions`."""
    inputs, ops, names, expected = [], [], [], []
    for number, reduction in enumerate(reductions):
        element, rows = reduction.element, _rows(reduction)
        start = np.full(len(rows), rules(element)[reduction.reducer].start, rows.dtype)
        results = _results(reduction, rows, start)
        starts = [_stored(start, element), *map(np.zeros_like, results[1:])]
        inputs.append(_stored(np.ascontiguousarray(rows if reduction.dim else rows.T), element))
        ops.append(_ops(number, reduction, inputs[-1], starts))
        names += [f"%r{number}#{index}" for index in range(len(results))]
        expected += [Expected(repr(reduction), result, computed=True) for result in results]

    arguments = ", ".join(f"%arg{number}: {_tensor(x)}" for number, x in enumerate(inputs))
    types = ", ".join(_tensor(each.value) for each in expected)
    lines = [
        f"func.func @main({arguments}) -> ({types}) {{",
        *ops,
        f"return {', '.join(names)} : {types}",
    ]
    return Case("reductions", "\n".join(lines) + "\n}\n", inputs, expected, devices=1)
