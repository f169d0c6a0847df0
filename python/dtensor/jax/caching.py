"""Keeps plans in JAX's persistent cache, so that another process neither imports nor partitions.

A key is a digest of all that decides a plan. The code of a `custom_partitioning` comes from a
callback, which is shown the layouts of a draft. So the key of the first lowering finds the draft,
the callbacks run again, and the key of the lowering that they give finds the plan.
"""

import hashlib
import io
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import jaxlib.version
from jax.interpreters import mlir
from jax.stages import Lowered

from dtensor.compiler import loading
from dtensor.diagnostics import issue_warnings
from dtensor.frontend.custom_partitioning import CustomCalls
from dtensor.frontend.donation import replacements
from dtensor.frontend.jax_internals import PersistentCache, devices_of, trace_context
from dtensor.frontend.lowering import lower, module_of
from dtensor.frontend.options import PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.jax.boundary import Boundary
from dtensor.jax.function import Function
from dtensor.jax.planning import Planned, make_plan
from dtensor.mesh import Mesh
from dtensor.report.plan import Plan

_PACKAGE = Path(__file__).parents[1]
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def find_or_make_plan(
    function: Function, boundary: Boundary, options: PipelineOptions, module: mlir.ModuleContext
) -> Planned:
    """Does what `make_plan` does. A plan from the cache can only be embedded: see `is_stored`."""
    store = PersistentCache.of(module)
    if store is None:
        return make_plan(function, boundary, options, module)
    calls, settings = CustomCalls(), _settings_of(function, boundary, options, module)

    def lower_function() -> Lowered:
        with Progress().stage("tracing"):
            devices = devices_of(module)
            return lower(function.traced, function.definition, module.platforms, calls, devices)

    def as_planned(entry: _Entry) -> Planned:
        plan = Plan(cast(Any, _StoredProgram(entry)), function.signature, options.text)
        return Planned(plan, None if entry.axes is None else Mesh(entry.axes), lowered)

    lowered = lower_function()
    key = first_key = _key_of(settings, lowered)
    entry = _read(store, key)
    if entry and calls.are_pending:
        calls.resolve(*as_planned(entry)[:2])
        lowered = lower_function()
        entry = _read(store, _key_of(first_key, lowered))
    if entry:
        planned = as_planned(entry)
        issue_warnings(planned.plan._diagnostics)
        return planned

    planned = make_plan(function, boundary, options, module)
    if (draft := planned.plan._draft) is not None:
        _write(store, first_key, _entry_of(draft, planned.mesh, ""))
        key = _key_of(first_key, planned.lowered)
    _write(store, key, _entry_of(planned.plan, planned.mesh, planned.plan.stablehlo))
    return planned


def is_stored(plan: Plan) -> bool:
    """Says whether a plan came from the cache, and so has only its report and its StableHLO."""
    return isinstance(plan._program, _StoredProgram)


class _Entry(NamedTuple):
    report: str
    diagnostics: str
    stablehlo: str
    axes: dict[str, int] | None


class _StoredProgram:
    """The part of a partitioned program that `embed` reads, by way of a `Plan`."""

    def __init__(self, entry: _Entry) -> None:
        self._entry = entry

    def report(self) -> str:
        return self._entry.report

    totals = report

    def diagnostics(self) -> str:
        return self._entry.diagnostics

    def stablehlo(self) -> str:
        return self._entry.stablehlo


def _entry_of(plan: Plan, mesh: Mesh | None, stablehlo: str) -> _Entry:
    axes = None if mesh is None else mesh.axes
    return _Entry(json.dumps(plan._report), plan._program.diagnostics(), stablehlo, axes)


def _settings_of(
    function: Function, boundary: Boundary, options: PipelineOptions, module: mlir.ModuleContext
) -> str:
    """Describes all but the lowered function that `make_plan` depends on."""
    signature = function.signature
    parts = (
        (jax.__version__, jaxlib.version.__version__, _build_digest()),
        _ADDRESS.sub("", repr(trace_context())),  # The importer lowers its library under this.
        list(module.platforms),
        vars(options),
        boundary,
        (signature.arguments, signature.results, replacements(signature, boundary.donated)),
        (function.context_mesh, [aval.sharding for aval in function.traced.jaxpr.out_avals]),
    )
    return repr(parts)


@cache
def _build_digest() -> str:
    with loading():
        from dtensor import _native
    files = [Path(_native.__file__), *sorted(_PACKAGE.glob("*.py"))]
    for folder in sorted(_PACKAGE.iterdir()):  # In a build tree these are links, which `**` skips.
        files += sorted(folder.rglob("*.py"))
    return _digest(file.read_bytes() for file in files)


def _key_of(context: str, lowered: Lowered) -> str:
    """Locations count, as they are in the warnings and in the program of a device."""
    code = io.BytesIO()
    module_of(lowered).operation.write_bytecode(code)
    return f"dtensor-{_digest([context.encode(), code.getvalue()])}"


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _write(store: PersistentCache, key: str, entry: _Entry) -> None:
    payload = json.dumps(entry).encode()
    store.put(key, _seal(key, payload) + b"\n" + payload)


def _read(store: PersistentCache, key: str) -> _Entry | None:
    seal, _, payload = (store.get(key) or b"").partition(b"\n")
    return _Entry(*json.loads(payload)) if seal == _seal(key, payload) else None


def _seal(key: str, payload: bytes) -> bytes:
    """Returns what shows that an entry is whole, and was written under this key."""
    return _digest([key.encode(), payload]).encode()
