"""`dtensor.search`: the search on a JAX function."""

import functools
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from dtensor.diagnostics import CompileWarning
from dtensor.errors import Error
from dtensor.frontend.options import Options, PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.frontend.shardings import spread
from dtensor.jax.step import Step
from dtensor.machine import Machine
from dtensor.report.plan import Plan
from dtensor.searching.pins import NO_MESH, given_axes, implied_axes, mesh_inside
from dtensor.searching.program import ProgramPlanner, Settings
from dtensor.searching.shapes import ANY_AXES, Axes, Shape
from dtensor.searching.strategy import AnyMesh, Builder, Strategies
from dtensor.searching.survey import survey


def search(
    fn: Callable[..., Any],
    /,
    *args: Any,
    devices: int,
    machine: Machine,
    memory_limit: float | None = None,
    mesh: Mapping[str, int | None] | Sequence[str] | None = None,
    in_shardings: Any = None,
    out_shardings: Any = None,
    static_argnums: int | Sequence[int] = (),
    donate_argnums: int | Sequence[int] = (),
    options: Options | None = None,
    top: int = 3,
) -> Strategies:
    """Finds the mesh, layouts, chunks and recomputation with which `fn(*args)` is fastest.

    It needs no devices, and runs nothing. Every sharding that the user has given is kept.

    Args:
        fn: The step, as written for one device.
        args: Arrays or `ShapeDtypeStruct`s.
        devices: How many the cluster has.
        machine: What they are.
        memory_limit: The most bytes that a device may hold. By default it is `machine.memory`.
        mesh: The names of the axes, major first, or a dict from each to its size or None. By
            default they are those that the shardings name, if any do.
        in_shardings: As for `jax.jit`, and a `PartitionSpec` needs no mesh.
        out_shardings: Likewise.
        static_argnums: As for `jax.jit`.
        donate_argnums: Likewise.
        options: Those of the partitioning pipeline.
        top: The most strategies to return.

    Raises:
        Error: If no plan fits, in which case it says how many devices would.
    """
    settings = Settings(devices, machine, memory_limit, options)
    call = _Call(fn, args, static_argnums, donate_argnums, in_shardings, out_shardings)
    if mesh is not None:
        axes = given_axes(mesh)
    elif call.own_mesh is not None:
        axes = given_axes(call.own_mesh)
    elif names := machine._axis_names():
        axes = Axes(dict.fromkeys(names))
    else:
        with Progress().stage("tracing"):
            axes = implied_axes(call.trace, call.shardings, devices)
    return survey(_FunctionPlanner(call, axes, settings), axes, settings.cluster, top)


class _Call:
    """A function, the types of its arguments, and the shardings that the user gave them."""

    def __init__(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any],
        static_argnums: int | Sequence[int],
        donate_argnums: int | Sequence[int],
        in_shardings: Any,
        out_shardings: Any,
    ) -> None:
        self._fn = fn
        self._jit_settings = {"static_argnums": static_argnums, "donate_argnums": donate_argnums}
        jax.jit(fn, **self._jit_settings)  # type: ignore[call-overload]  # JAX checks them.
        numbers = [static_argnums] if isinstance(static_argnums, int) else static_argnums
        static = {number % max(len(args), 1) for number in numbers}
        self._args = [x if i in static else jax.tree.map(_type_of, x) for i, x in enumerate(args)]
        traced = tuple(x for i, x in enumerate(args) if i not in static)
        leaves, tree = jax.tree.flatten(traced)
        prefix = tuple(in_shardings) if isinstance(in_shardings, list) else in_shardings
        given = zip(spread(prefix, traced, "in_shardings"), leaves, strict=True)
        self.shardings = (
            jax.tree.unflatten(
                tree, [_sharding_of(leaf) if pin is None else pin for pin, leaf in given]
            ),
            out_shardings,
        )
        with Progress().stage("tracing"):
            self.own_mesh = mesh_inside(self.trace)

    def trace(self) -> jax.stages.Traced:
        return jax.jit(self._fn, **self._jit_settings).trace(*self._args)  # type: ignore[call-overload,no-any-return]

    def step(
        self,
        mesh: AnyMesh,
        names: Sequence[str],
        shardings: Any,
        options: PipelineOptions,
        *,
        anchored: bool = False,
    ) -> Step:
        """Returns the step on `mesh`, whose axes `shardings` call by these `names`.

        JAX learns the number of devices only from a sharding, so an `anchored` step returns a pair
        of the results and a scalar that has one.
        """
        mesh = mesh.update(axis_types=(AxisType.Auto,) * len(names))
        renamed, fn = dict(zip(names, mesh.axis_names, strict=True)), self._fn
        context = mesh.abstract_mesh if self.own_mesh is None else NO_MESH

        def placed(sharding: Any) -> NamedSharding:
            spec = sharding.spec if isinstance(sharding, NamedSharding) else sharding
            if not isinstance(spec, PartitionSpec):
                raise Error(f"expected a PartitionSpec, a NamedSharding or None, got {sharding!r}")
            dims = jax.tree.map(lambda axis: renamed.get(axis, axis), tuple(spec))
            return NamedSharding(mesh, spec.update(partitions=dims))

        @functools.wraps(fn)
        def under_mesh(*args: Any) -> Any:
            with jax.sharding.use_abstract_mesh(context):
                return (fn(*args), False) if anchored else fn(*args)

        ins, outs = shardings
        ins, outs = jax.tree.map(placed, (ins, (outs, PartitionSpec()) if anchored else outs))
        settings = self._jit_settings | {"in_shardings": ins, "out_shardings": outs}
        return Step(under_mesh, {k: v for k, v in settings.items() if v is not None}, options)

    def plan(self, shape: Shape, options: PipelineOptions, shardings: Any = None) -> Plan:
        """Plans with these `shardings`, or else with the user's own, and anchored."""
        names, sizes = zip(*shape, strict=True)
        mesh, anchored = AbstractMesh(sizes, names), shardings is None
        try:
            step = self.step(mesh, names, shardings or self.shardings, options, anchored=anchored)
            # The plan keeps its warnings, and a step issues them when it is lowered.
            with warnings.catch_warnings(action="ignore", category=CompileWarning):
                return step.plan(*self._args)
        except ValueError as error:  # JAX refuses a sharding that this mesh does not divide.
            raise Error(f"on the mesh {dict(shape)}: {error}") from error


def _type_of(leaf: Any) -> jax.ShapeDtypeStruct:
    found = leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf)
    return jax.ShapeDtypeStruct(found.shape, found.dtype, weak_type=found.weak_type)


def _sharding_of(leaf: Any) -> NamedSharding | None:
    """An array on one device has not been given a layout."""
    sharding = getattr(leaf, "sharding", None)
    return sharding if isinstance(sharding, NamedSharding) and sharding.mesh.size > 1 else None


class _FunctionPlanner:
    """A function that names no axis is imported once. Any other may depend on their sizes."""

    def __init__(self, call: _Call, axes: Axes, settings: Settings) -> None:
        self._call, self._axes, self._settings = call, axes, settings
        self._lock = threading.Lock()
        self._program: ProgramPlanner | None = None
        if axes is ANY_AXES:
            quick = PipelineOptions({"solve": False}, None, None, None, for_xla=True)
            plan = call.plan((("x", settings.cluster.devices),), quick)
            draft = plan._draft or plan
            self._program = ProgramPlanner(
                draft.global_mlir, "<program>", settings.lenient.text, draft._signature
            )

    def estimate(self, shape: Shape) -> Plan:
        if self._program is not None:
            return self._program.estimate(shape)
        with self._lock:
            return self._call.plan(shape, self._settings.lenient)

    def finish(self, shape: Shape, estimate: Plan) -> tuple[Plan, Builder]:
        call, options, named = self._call, self._settings.exact, self._axes.named
        shardings = estimate.in_shardings, estimate.out_shardings[0]
        names = [name for name, _ in shape]

        def build(mesh: AnyMesh) -> Step:
            if any(
                old in named and old != new for old, new in zip(names, mesh.axis_names, strict=True)
            ):
                raise Error(f"mesh: expected the axes {names}, got {list(mesh.axis_names)}")
            return call.step(mesh, names, shardings, options)

        return call.plan(shape, options, shardings), build
