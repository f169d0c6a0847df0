"""The command line: `python -m dtensor import FILE`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dtensor.errors import Error
from dtensor.importer import import_stablehlo
from dtensor.importer.attributes import mesh_text

_STANDARD_STREAM = "-"


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = _make_parser().parse_args(argv)
    try:
        program = import_stablehlo(
            _read(options.file),
            mesh=None if options.mesh is None else _parse_mesh(options.mesh),
            filename="<stdin>" if options.file == _STANDARD_STREAM else options.file,
        )
        _write(options.output, program.mlir.encode())
    except Error as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m dtensor")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "translate StableHLO and its sharding annotations to a global program"
    command = commands.add_parser("import", help=summary, description=summary)
    command.add_argument("file", metavar="FILE", help="text or bytecode; - is standard input")
    command.add_argument(
        "-o", "--output", metavar="OUT", default=_STANDARD_STREAM, help="default: standard output"
    )
    command.add_argument(
        "--mesh", metavar="x=2,y=4", help="the mesh to use in place of the module's own"
    )
    return parser


def _parse_mesh(text: str) -> str:
    axes: dict[str, int] = {}
    for field in text.split(","):
        name, _, size = (part.strip() for part in field.partition("="))
        if not name or not size.isdecimal() or int(size) == 0:
            raise Error(f"--mesh: error: expected NAME=SIZE with a positive size, got '{field}'")
        if name in axes:
            raise Error(f"--mesh: error: the axis '{name}' appears twice")
        axes[name] = int(size)
    return mesh_text(axes)


def _read(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == _STANDARD_STREAM else Path(file).read_bytes()
    except OSError as error:
        raise Error(f"{file}: error: cannot read: {error.strerror}") from None


def _write(file: str, data: bytes) -> None:
    try:
        if file == _STANDARD_STREAM:
            # With no buffer of Python's in use, a closed pipe cannot fail again at exit.
            with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
                stream.write(data)
        else:
            _write_whole(Path(file), data)
    except OSError as error:
        name = "<stdout>" if file == _STANDARD_STREAM else file
        raise Error(f"{name}: error: cannot write: {error.strerror}") from None


def _write_whole(path: Path, data: bytes) -> None:
    """Writes a regular file so that it never holds only a part of `data`."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A device or a pipe must not be replaced.
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    sys.exit(main())
