"""The page's pictures of the arguments and results on their mesh."""

import math
from collections import defaultdict
from collections.abc import Iterator
from html import escape

from dtensor.compiler import Json
from dtensor.importer.grids import Digit
from dtensor.report.grid import Grid
from dtensor.report.page.markup import code, mesh_name, more, note

_MAX_CARDS, _MAX_NAMES = 100, 200
_GOLDEN_ANGLE = 137.5  # Keeps the hues of neighbouring blocks apart.


def layouts_section(report: Json) -> Iterator[str]:
    """Yields a picture for each type and layout among the arguments and results."""
    yield "<h2>Layouts</h2>"
    groups = defaultdict(list)
    for tensor in report["tensors"]:
        if tensor["layout"] and report["meshes"][tensor["mesh"]]:
            key = tensor["mesh"], tensor["layout"]["text"], tensor["element"], *tensor["shape"]
            groups[key].append(tensor)
    if not groups:
        yield note("No argument or result has a layout.")
        return
    yield note(
        "The arguments and results, largest first. A cell is a device, with its id and its range "
        "in each dim. Copies of a block have one colour."
    )
    ordered = sorted(groups.values(), key=lambda group: -abs(math.prod(group[0]["shape"])))
    yield '<div class="boxes">'
    yield from (_card(group, report["meshes"]) for group in ordered[:_MAX_CARDS])
    yield "</div>" + more(len(ordered) - _MAX_CARDS, "shapes and layouts")


def _card(tensors: list[Json], meshes: list[Json]) -> str:
    """Draws the tensors that have one type and one layout."""
    first = tensors[0]
    mesh, layout = meshes[first["mesh"]], first["layout"]
    grid = Grid(
        {axis["name"]: axis["size"] for axis in mesh["axes"]},
        mesh["devices"],
        [[Digit(**digit) for digit in dim] for dim in layout["dims"]],
        first["shape"],
    )
    shape = ", ".join("?" if size < 0 else str(size) for size in first["shape"])
    heading = f"{first['element']}[{shape}] as {layout['text']}"
    if len(meshes) > 1:
        heading += f" on {mesh_name(mesh)}"
    owners = code(first["name"])
    if others := tensors[1:]:
        listed = ", ".join(other["name"] for other in others[:_MAX_NAMES])
        owners = (
            f"<details><summary>{owners} and {len(others):,} more</summary>{code(listed)}"
            f"{more(len(others) - _MAX_NAMES, 'tensors')}</details>"
        )
    return (
        f'<div class="box"><strong>{escape(heading)}</strong><div class="note">{owners}</div>'
        f"{_grid(grid)}</div>"
    )


def _grid(grid: Grid) -> str:
    hues: dict[int, int] = {}

    def cell(row: int | None, column: int | None) -> str:
        if row is None or column is None:
            return "<td>&hellip;"
        device, block, slices = grid.cell(row, column)
        hue = hues.setdefault(block, round(210 + _GOLDEN_ANGLE * len(hues)) % 360)
        ranges = "<br>".join(slices)
        return f'<td style="background:hsl({hue},65%,86%)"><small>#{device}</small>{ranges}'

    heads = ("" if column is None else grid.column_label(column) for column in grid.columns)
    html = '<table class="grid"><tr><th>' + "".join(f"<th>{escape(head)}" for head in heads)
    for row in grid.rows:
        html += f"<tr><th>{'' if row is None else escape(grid.row_label(row))}"
        html += "".join(cell(row, column) for column in grid.columns)
    return html + "</table>"
