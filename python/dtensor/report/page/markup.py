"""The pieces of HTML that the page's sections share. All of them escape their text."""

from html import escape

from dtensor.compiler import Json
from dtensor.report.source import NO_LINE, source_line, source_text

MAX_MESHES = 16


def figure(number: int, mark: str = "") -> str:
    """Returns a table's cell for a count."""
    return cell(f"{mark}{number:,}")


def cell(text: str) -> str:
    """Returns a table's cell for a figure with its unit."""
    return f'<td class="figure">{escape(text)}'


def code(text: str) -> str:
    """Returns text in a fixed-width font."""
    return f"<code>{escape(text)}</code>"


def note(text: str) -> str:
    """Returns a paragraph of explanation."""
    return f'<p class="note">{escape(text)}</p>'


def more(count: int, what: str) -> str:
    """Says what a cap has cut off, if anything."""
    return note(f"{count:,} more {what} are left out.") if count > 0 else ""


def bar(share: float) -> str:
    """Returns a bar that fills this share of its cell."""
    return f'<div class="bar" style="width:{share:.1%}"></div>'


def source(file: str | None, line: int | None) -> str:
    """Returns `file:line`, and the text of that line."""
    place, text = source_line(file, line), source_text(file, line)
    quote = f' <code class="source">{escape(text)}</code>' if text else ""
    return ("no source line" if place == NO_LINE else escape(place)) + quote


def line_of(entry: Json) -> str:
    """Returns the source line of an entry of the report, as plain text."""
    return source_line(entry["file"], entry["line"])


def mesh_name(mesh: Json | None) -> str:
    """Returns a mesh's name and axes, as plain text."""
    if mesh is None:
        return "one device"
    axes = ", ".join(f"{axis['name']}={axis['size']}" for axis in mesh["axes"])
    return f"{mesh['name'] or 'mesh'} ({axes})"
