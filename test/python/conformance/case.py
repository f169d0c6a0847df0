"""A program, its inputs, and the results that it must give."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .elements import load

DEVICES = 4
"""The default number of devices."""


@dataclass(frozen=True)
class Expected:
    """One result."""

    label: str
    value: np.ndarray
    computed: bool = False
    """Whether it comes of arithmetic, which leaves open the bits of a NaN and, in a complex
    number, the sign of a zero. Otherwise every bit counts."""
    tolerance: float = 0
    """The error allowed in a rounded sum. All devices must still hold the same bits."""

    def difference(self, actual: np.ndarray) -> str | None:
        wanted = self.value
        if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
            return f"is {actual.dtype}{actual.shape}, not {wanted.dtype}{wanted.shape}"
        bits = np.dtype((np.void, wanted.itemsize))
        if actual.tobytes() == wanted.tobytes():
            return None
        same = actual.view(bits) == wanted.view(bits)
        actual, wanted = load(actual), load(wanted)
        if self.tolerance:
            same = (abs(actual - wanted) <= self.tolerance) & (actual == actual[0])
        elif self.computed and wanted.dtype.kind == "c":
            same |= actual == wanted
        elif self.computed:
            same |= np.isnan(actual) & np.isnan(wanted)
        if same.all():
            return None
        first = tuple(np.argwhere(~same)[0].tolist())
        return f"has {actual[first]} at {first}, not {wanted[first]}"


@dataclass(frozen=True)
class Case:
    """A program whose `@main` `dtensor-run` can run."""

    name: str
    mlir: str
    inputs: Sequence[np.ndarray]
    expected: Sequence[Expected]
    devices: int

    def compare(self, outputs: Sequence[np.ndarray]) -> list[str]:
        """Describes each wrong result."""
        if len(outputs) != len(self.expected):
            return [f"there are {len(outputs)} results, not {len(self.expected)}"]
        return [
            f"result {index} ({expected.label}) {difference}"
            for index, (expected, actual) in enumerate(zip(self.expected, outputs, strict=True))
            if (difference := expected.difference(actual))
        ]

    def write(self, folder: Path) -> list[str]:
        """Writes the program and its inputs. Returns the program's path, and then the options
        that name the inputs and the outputs."""
        program, inputs, outputs = self._paths(folder)
        program.write_text(self.mlir)
        np.savez(inputs, *self.inputs)
        outputs.unlink(missing_ok=True)
        return [str(program), "--inputs", str(inputs), "--outputs", str(outputs)]

    def check(self, folder: Path) -> list[str]:
        """Describes each wrong result of a run with the options that `write` returned."""
        with np.load(self._paths(folder)[-1]) as saved:
            return self.compare(list(saved.values()))

    def _paths(self, folder: Path) -> list[Path]:
        return [Path(folder) / f"{self.name}.{end}" for end in ("mlir", "in.npz", "out.npz")]
