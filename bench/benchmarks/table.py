"""Prints results as Markdown tables, ready for the docs."""

from collections.abc import Mapping, Sequence

Row = Mapping[str, str]


def print_table(title: str, rows: Sequence[Row]) -> None:
    """Prints rows that all have the same keys, which become the column headings."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for first, *rest in lines:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)
