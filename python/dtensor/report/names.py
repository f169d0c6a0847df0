"""What to call a tensor: by its path among the arguments, or by the scopes round its op."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, takewhile
from typing import NamedTuple

# A function's name is in `jit(...)`, while the other transformations wrap a scope.
_JIT = re.compile(r"\bp?jit\([^()]*\)")
_TRANSFORMATION = re.compile(r"\b(?:jvp|transpose|vmap)\(([^()]*)\)")
_RECOMPUTED = "rematted_computation"
_CONTROL_FLOW = re.compile(
    r"(?<![^/])(?:while/(?:body_pred|body|cond)|cond/branch_\d+_fun|closed_call|checkpoint|remat2?"
    rf"|{_RECOMPUTED}|shard_map|custom_jvp_call|custom_vjp_call|custom_lin)(?![^/])"
)
# The numbers in the root tell arguments apart, and not layers.
_ROOT = re.compile(r"(?:args|kwargs|result)\[[^\]]*\]|\w+(?=[\[.]|$)|(?:argument|result) \d+$")
_KEY = re.compile(r"\[[^\]]*\]|.[^\[./]*", re.DOTALL)
_NUMBER = re.compile(r"(\d+)")


class Scope(NamedTuple):
    """What JAX's name stack says of an op."""

    path: str
    """The scopes that the user or a module named, such as `Block_0/Dense_1`. It may be empty."""
    is_gradient: bool
    """Whether the op is of the backward pass, and does not recompute the forward pass."""


def read_scope(stack: str | None) -> Scope:
    """Reads a name stack, such as `jit(step)/transpose(jvp(Net))/while/body/Dense_0/mul`."""
    text = (stack or "").rpartition("/")[0]  # The last name is the primitive's.
    is_gradient = _RECOMPUTED not in text.rpartition("transpose(")[2] and "transpose(" in text
    text, count = _JIT.sub("", text), 1
    while count:
        text, count = _TRANSFORMATION.subn(r"\1", text)
    names = filter(None, _CONTROL_FLOW.sub("", text).split("/"))
    # A module whose method calls that of its base class is named twice.
    return Scope("/".join(name for name, _ in groupby(names)), is_gradient)


def pattern_of(name: str) -> tuple[str, ...]:
    """Returns what the paths of a tensor in equal layers have in common: all but their numbers."""
    return tuple(_pieces(name)[::2])


def root_of(name: str) -> str:
    """Returns the argument or result that a path starts from, as `params` of `params['w']`."""
    root = _ROOT.match(name)
    return root[0] if root else name


def summarize(names: Iterable[str], most: int = 3) -> str:
    """Lists `most` names, with what they share only once, and counts the rest.

    `w[0].q`, `w[1].q`, `w[0].k` and `w[1].k` are two names, and give `w[*]{.q, .k}`.
    """
    groups = defaultdict(list)
    for name in dict.fromkeys(filter(None, names)):
        groups[pattern_of(name)].append(_pieces(name))
    shown = [
        "".join(column[0] if len(set(column)) == 1 else "*" for column in zip(*group, strict=True))
        for group in groups.values()
    ]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    paths = [_KEY.findall(name) for name in shown]
    start = _count_shared(paths) if len(paths) > 1 else 0
    if not start:
        return ", ".join(shown[:most]) + rest
    end = _count_shared([path[start:][::-1] for path in paths])
    middles = ", ".join("".join(path[start : len(path) - end]) for path in paths[:most])
    first = paths[0]
    return f"{''.join(first[:start])}{{{middles}{rest}}}{''.join(first[len(first) - end :])}"


def _count_shared(paths: list[list[str]]) -> int:
    """Counts the keys that all paths start with, but leaves each its last."""
    columns = zip(*(path[:-1] for path in paths), strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))


def _pieces(name: str) -> list[str]:
    """Splits a name into text and numbers, by turns."""
    root = _ROOT.match(name)
    end = root.end() if root else 0
    first, *others = _NUMBER.split(name[end:])
    return [name[:end] + first, *others]
