"""`dtensor.draw`: a layout as a grid for a terminal."""

from collections.abc import Sequence

import numpy as np

from dtensor.errors import Error
from dtensor.frontend.splits import read_layout
from dtensor.frontend.values import ValueType
from dtensor.layout import Layout
from dtensor.native.array import Array
from dtensor.report.grid import Grid

_GAP = "..."


def draw(value: Layout | Array, shape: Sequence[int] | None = None) -> str:
    """Returns a picture of a mesh, with the id of each device and the block that it holds.

    Args:
        value: An array, or a layout that leaves no dim to the partitioner.
        shape: For a layout, the shape of a tensor in it. With none, blocks are only numbered.
    """
    if isinstance(value, Array) and shape is None:
        if value.is_deleted():
            raise Error("draw: this array was donated to an earlier call and holds no data")
        return _picture(_grid_of(value.layout, value.shape))
    if not isinstance(value, Layout):
        raise Error(
            f"draw: expected a dtensor.Array alone or a dtensor.Layout, got {type(value).__name__}"
        )
    if value.spec is None:
        raise Error("draw: this layout leaves its dims to the partitioner")
    sizes = (-1,) * len(value.spec) if shape is None else _checked_shape(shape)
    return _picture(_grid_of(value.text(ValueType(sizes, np.dtype(np.float32))), sizes))


def _checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(shape, Sequence) or not all(
        isinstance(size, int | np.integer) and size >= 0 for size in shape
    ):
        raise Error(f"draw: expected a shape, got {shape!r}")
    return tuple(map(int, shape))


def _grid_of(layout: str, shape: Sequence[int]) -> Grid:
    splits = read_layout(layout)
    if splits is None:
        return Grid({"device": 1}, (), [()] * len(shape), shape)
    if not splits.is_closed:
        raise Error("draw: this layout leaves a dim to the partitioner")
    dims = splits.dims + [[]] * (len(shape) - len(splits.dims))
    return Grid(splits.mesh.axes, splits.mesh.devices, dims, shape)


def _picture(grid: Grid) -> str:
    def text(row: int | None, column: int | None) -> str:
        if row is None or column is None:
            return _GAP
        cell = grid.cell(row, column)
        return f"#{cell.device} [{', '.join(cell.slices)}]"

    heads = [_GAP if column is None else grid.column_label(column) for column in grid.columns]
    labels = ["" if row is None else grid.row_label(row) for row in grid.rows]
    cells = [[text(row, column) for column in grid.columns] for row in grid.rows]
    widths = [max(map(len, column)) for column in zip(heads, *cells, strict=True)]
    margin = max(map(len, labels)) + any(labels)

    def line(label: str, texts: list[str], wall: str) -> str:
        boxes = "".join(f"{wall} {t:<{width}} " for t, width in zip(texts, widths, strict=True))
        return f"{label:<{margin}}{boxes}{wall}".rstrip()

    rule = " " * margin + "".join(f"+{'-' * (width + 2)}" for width in widths) + "+"
    lines = [line("", heads, " "), rule]
    for label, texts in zip(labels, cells, strict=True):
        lines += [line(label, texts, "|"), rule]
    return "\n".join(lines)
