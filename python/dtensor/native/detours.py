"""Warns when a `dtensor.Array` reaches the devices of a step by way of the host."""

from collections.abc import Sequence
from typing import Any

import jax

from dtensor.diagnostics import PlacementWarning, warn_caller
from dtensor.frontend.splits import read_layout
from dtensor.native.arguments import argument_names
from dtensor.native.array import Array


def warn_of_detour(names: Sequence[str], had: str, wanted: str) -> None:
    """Warns of the arguments that a step placed again, given the layouts of the first."""
    if had == wanted:
        need = "with another element type, transport or target"
        remedy = "Produce it as the step takes it"
    else:
        need = f"as {_described(wanted)}"
        remedy = "Make `out_shardings` of the step that returns it agree with `in_shardings` here"
    _warn(names, had, need, f"{remedy}, or place it once with `step.place(np.asarray(x), ...)`")


def warn_of_detours_to_xla(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Warns of our arrays among the arguments of a step that XLA runs."""
    leaves = jax.tree.leaves((args, kwargs))
    if ours := [i for i, leaf in enumerate(leaves) if isinstance(leaf, Array)]:
        names = argument_names(args, kwargs)
        remedy = "Move it once with `jax.device_put`, or run this step with `dtensor.jit`"
        _warn([names[i] for i in ours], leaves[ours[0]].layout, "on JAX's devices", remedy)


def _warn(names: Sequence[str], had: str, need: str, remedy: str) -> None:
    others = f", as do {len(names) - 1} more of the arguments" if len(names) > 1 else ""
    warn_caller(
        PlacementWarning(
            f"{names[0]} is laid out as {_described(had)}, but the step takes it {need}, "
            f"so it goes through the host{others}. {remedy}."
        )
    )


def _described(attribute: str) -> str:
    layout = read_layout(attribute)
    return "a whole on one device" if layout is None else f"{layout.text} on {layout.mesh}"
