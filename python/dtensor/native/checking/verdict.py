"""Combines the comparison with JAX and the native check into one error."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtensor.diagnostics import warn_caller
from dtensor.errors import Error
from dtensor.native.array import Array
from dtensor.native.checking.devices import can_compare_copies, find_drift, holder_of
from dtensor.native.checking.modules import Source
from dtensor.native.checking.reference import Difference, Reference
from dtensor.native.checking.xla import CannotRunError


def judge(
    original: Callable[[], Source],
    arguments: Sequence[NDArray[Any]],
    results: Sequence[Array],
    names: Sequence[str],
    tolerance: float | None,
    check_natively: Callable[[], None],
) -> None:
    """Raises an error if the results of a run are wrong.

    Args:
        original: Gives the program for XLA to run, or raises `CannotRunError`.
        arguments: The arguments of the run.
        results: Its results.
        names: The place of each result in the user's pytree.
        tolerance: As in `Step.check`.
        check_natively: Runs the native check. In a run of several processes, each calls it once.
    """
    values = [np.asarray(result) for result in results]
    try:
        differences = Reference(original(), arguments).differences(values, tolerance)
    except CannotRunError as error:
        reason = str(error).partition("\n")[0]
        message = f"JAX cannot run this step, so it is checked by dtensor's own reference: {reason}"
        warn_caller(UserWarning(message))
    else:
        if faults := list(_faults(differences, results, names)):
            raise Error("\n".join([*faults, *_notes_of(check_natively)]))
        if all(map(can_compare_copies, results)):
            return
    check_natively()


def _faults(
    differences: Sequence[Difference], results: Sequence[Array], names: Sequence[str]
) -> Iterator[str]:
    texts = {
        index: f"at {list(position)} {text}, on device {holder_of(results[index], position)}"
        for index, position, text in differences
    }
    for index, (result, name) in enumerate(zip(results, names, strict=True)):
        if text := texts.get(index) or (can_compare_copies(result) and find_drift(result)):
            yield f"error: result {index} {text}" + ("" if name == "result" else f" ({name})")


def _notes_of(check_natively: Callable[[], None]) -> list[str]:
    """Returns what the native check says of the op that diverges."""
    try:
        check_natively()
    except Error as error:
        return ["note: against dtensor's own reference:", str(error)]
    return ["note: no op can be named, since the step agrees with dtensor's own reference"]
