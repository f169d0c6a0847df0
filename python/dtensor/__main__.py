"""The command line: `python -m dtensor import`, `report`, `search` and `plugin`."""

import argparse
import math
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dtensor.compiler import limits, partition
from dtensor.errors import Error
from dtensor.frontend.options import PipelineOptions
from dtensor.importer import import_stablehlo
from dtensor.importer.attributes import mesh_text
from dtensor.importer.loading import BYTECODE_MAGIC
from dtensor.importer.text import decode, printable
from dtensor.machine import Machine
from dtensor.report.plan import Plan
from dtensor.report.text import plan_text
from dtensor.searching.program import Settings, search_program
from dtensor.searching.strategy import Strategies
from dtensor_tools import find_installed

_STANDARD_STREAM = "-"
_HLO = r"(?:stablehlo|vhlo|chlo|mhlo|sdy)\."
# Comments and strings match too, so that what is in them does not.
_HLO_NAME = re.compile(rf'//[^\n\r]*|("{_HLO}\w+"\s*[(=]|\b{_HLO})|"(?:[^"\\]|\\.)*"')
# Bytecode holds the name of a dialect as a string of its own.
_HLO_DIALECT = re.compile(rb"(?:stablehlo|vhlo|chlo|mhlo|sdy)\0")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = _make_parser().parse_args(argv)
    try:
        options.run(options)
    except Error as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _make_parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("file", metavar="FILE", help="text or bytecode; - is standard input")
    on_mesh = argparse.ArgumentParser(add_help=False, parents=[common])
    on_mesh.add_argument(
        "--mesh",
        metavar="x=2,y=4",
        help="the mesh to use in place of a StableHLO module's own",
    )
    parser = argparse.ArgumentParser(prog="python -m dtensor")
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "translate StableHLO and its sharding annotations to a global program"
    command = commands.add_parser("import", parents=[on_mesh], help=summary, description=summary)
    command.set_defaults(run=_run_import)
    command.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        default=_STANDARD_STREAM,
        help="default: standard output",
    )

    summary = "partition StableHLO, or a global program, and explain the plan"
    command = commands.add_parser("report", parents=[on_mesh], help=summary, description=summary)
    command.set_defaults(run=_run_report)
    _add_planning_options(command, needs_machine=False)

    summary = "find the fastest mesh and plan for StableHLO, or a global program, on a cluster"
    command = commands.add_parser("search", parents=[common], help=summary, description=summary)
    command.set_defaults(run=_run_search)
    command.add_argument("--devices", type=int, required=True, metavar="N")
    command.add_argument(
        "--mesh", metavar="x,y=4", help="the axes, major first, with any sizes that are fixed"
    )
    command.add_argument(
        "--memory-limit", type=float, metavar="BYTES", help="default: the machine's memory"
    )
    command.add_argument("--top", type=int, default=3, metavar="N", help="how many to show")
    _add_planning_options(command, needs_machine=True)

    summary = "print the path of the plugin for mlir-opt"
    command = commands.add_parser("plugin", help=summary, description=summary)
    command.set_defaults(run=lambda _: print(find_installed("lib/DTensorPlugin.so")))
    return parser


def _add_planning_options(command: argparse.ArgumentParser, *, needs_machine: bool) -> None:
    command.add_argument(
        "--machine", metavar="NAME", required=needs_machine, help="a preset, such as h100"
    )
    command.add_argument("--html", metavar="OUT", help="write a page; - is standard output")
    command.add_argument("--json", action="store_true", help="print JSON in place of text")
    command.add_argument(
        "--partition-options", metavar="TEXT", default="", help="as for --dtensor-partition"
    )


def _run_import(options: argparse.Namespace) -> None:
    _write(options.output, _imported(_read(options.file), options).encode())


def _run_report(options: argparse.Namespace) -> None:
    _check_outputs(options)
    source, name = _read(options.file), _input_name(options)
    mlir: str | bytes
    if _is_stablehlo(source):
        mlir = _imported(source, options)
    elif options.mesh is not None:
        raise Error(f"--mesh: error: {name} is not StableHLO, and keeps its own meshes")
    else:
        mlir = _as_program(source)
    machine = None if options.machine is None else _machine(options.machine)
    text = f"{PipelineOptions(None, None, None, machine).text} {options.partition_options}".strip()
    _show(Plan(partition(mlir, text, name), options=text), options)


def _run_search(options: argparse.Namespace) -> None:
    _check_outputs(options)
    settings = Settings(options.devices, _machine(options.machine), options.memory_limit, None)
    mesh = None if options.mesh is None else _parse_axes(options.mesh, needs_sizes=False)
    source, name = _read(options.file), _input_name(options)
    mlir: str | bytes
    if _is_stablehlo(source):
        mlir = import_stablehlo(source, filename=name, for_xla=True).mlir
    else:
        mlir = _as_program(source)
    found = search_program(mlir, name, settings, mesh, options.partition_options, options.top)
    _show(found, options)


def _machine(name: str) -> Machine:
    try:
        return Machine.preset(name)
    except Error as error:
        raise Error(f"--machine: error: {error}") from None


def _check_outputs(options: argparse.Namespace) -> None:
    if options.json and options.html == _STANDARD_STREAM:
        raise Error("--html: error: standard output is taken by --json")


def _show(result: Plan | Strategies, options: argparse.Namespace) -> None:
    if options.html is not None:
        _write(options.html, result.html(_input_name(options)).encode(errors="replace"))
    if options.json or options.html is None:
        text = result.json() if options.json else _as_text(result)
        _write(_STANDARD_STREAM, f"{text}\n".encode(errors="replace"))


def _as_text(result: Plan | Strategies) -> str:
    return plan_text(result, at_any_cost=True) if isinstance(result, Plan) else str(result)


def _as_program(source: bytes) -> str | bytes:
    return source if source.startswith(BYTECODE_MAGIC) else decode(source)


def _is_stablehlo(source: bytes) -> bool:
    if source.startswith(BYTECODE_MAGIC):
        return b"dtensor\0" not in source or _HLO_DIALECT.search(source) is not None
    return any(match[1] for match in _HLO_NAME.finditer(decode(source)))


def _imported(source: bytes, options: argparse.Namespace) -> str:
    mesh = None if options.mesh is None else mesh_text(_parse_axes(options.mesh, needs_sizes=True))
    return import_stablehlo(source, mesh=mesh, filename=_input_name(options)).mlir


def _input_name(options: argparse.Namespace) -> str:
    return "<stdin>" if options.file == _STANDARD_STREAM else printable(options.file)


def _parse_axes(text: str, *, needs_sizes: bool) -> dict[str, Any]:
    axes: dict[str, int | None] = {}
    for field in text.split(","):
        name, equals, size = (part.strip() for part in field.partition("="))
        if not name or ((equals or needs_sizes) and not (size.isdecimal() and int(size))):
            raise Error(f"--mesh: error: expected NAME=SIZE with a positive size, got '{field}'")
        if name in axes:
            raise Error(f"--mesh: error: the axis '{name}' appears twice")
        axes[name] = int(size) if equals else None
    if math.prod(filter(None, axes.values())) > limits().devices:
        raise Error(f"--mesh: error: a mesh may have at most {limits().devices} devices")
    return axes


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
    draft = path.with_name(f".dtensor-{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    sys.exit(main())
