"""`dtensor.jit`: traces a JAX function and keeps one partitioned program for each signature."""

import functools
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, overload

import jax
from jax.stages import Traced
from jaxlib.mlir import ir

from dtensor.diagnostics import issue_warnings
from dtensor.errors import Error
from dtensor.frontend.captures import Captured, hoist, with_hidden_arguments
from dtensor.frontend.custom_partitioning import CustomCalls
from dtensor.frontend.donation import replacements
from dtensor.frontend.jax_internals import at_top_level, lower_as, trace_context
from dtensor.frontend.lowering import lower, module_of, result_slots, trace
from dtensor.frontend.options import Options, PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.frontend.shardings import layout_texts
from dtensor.frontend.splits import meshes_of
from dtensor.frontend.values import Signature, Slot
from dtensor.importer import import_stablehlo
from dtensor.machine import Machine
from dtensor.mesh import MeshLike, as_mesh
from dtensor.native.arguments import types_of
from dtensor.native.backend import Target, Transport, choose_backend
from dtensor.native.checking.xla import CannotRunError
from dtensor.native.nesting import inlined
from dtensor.native.parameters import Arguments, Selection, parameters_of
from dtensor.native.placement import Placement, Shardings, sharding_of
from dtensor.native.program import Program
from dtensor.native.step import Call, Step


@overload
def jit(
    fn: Callable[..., Any],
    /,
    *,
    mesh: MeshLike | None = None,
    in_shardings: Any = None,
    out_shardings: Any = None,
    donate_argnums: int | Sequence[int] = (),
    donate_argnames: str | Iterable[str] = (),
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Iterable[str] = (),
    memory_limit: float | None = None,
    max_bytes: float | None = None,
    machine: Machine | None = None,
    options: Options | None = None,
    transport: Transport | None = None,
    target: Target | None = None,
) -> Step: ...


@overload
def jit(**settings: Any) -> Callable[[Callable[..., Any]], Step]: ...


def jit(
    fn: Callable[..., Any] | None = None, /, **settings: Any
) -> Step | Callable[[Callable[..., Any]], Step]:
    """Returns a version of a JAX function that runs partitioned over one or more meshes.

    Under `grad`, `vmap` or another `jit`, it is inlined, and the outermost `jit` partitions.

    Args:
        fn: The function, written for global arrays. Leave it out to get a decorator.
        **settings: These, all optional:
            mesh: A `Mesh`, a dict of axis sizes, major first, or a JAX `Mesh` or `AbstractMesh`.
                `PartitionSpec`s refer to it. The default is that of `jax.set_mesh`, or else that
                of the arguments.
            in_shardings: A pytree prefix of the positional arguments that are not static. Its
                leaves are `PartitionSpec`s, `Layout`s, `NamedSharding`s and None, which keeps the
                layout that an argument has on the mesh, or else lets the partitioner choose.
            out_shardings: The same for the results.
            donate_argnums, donate_argnames: The arguments whose memory a call may reuse.
            static_argnums, static_argnames: The hashable arguments that are constants.
            memory_limit: The most bytes that a device may hold. To fit, the plan may send more,
                recompute, and work in chunks.
            max_bytes: The most bytes that a device may send in a call, or partitioning fails.
            machine: A `Machine`, to minimise predicted time in place of bytes.
            options: Options of the partitioning pipeline, spelled with underscores.
            transport: "threads", or "mpi" or "nccl" with a process for each device, all of which
                run the same script. The default is `DTENSOR_TRANSPORT` in the environment, else
                "nccl" for the target "cuda", else "threads".
            target: "cpu", "cuda" or "cuda-emulated". The default is "cuda" on "nccl", else "cpu".

    Raises:
        Error: If a setting is malformed. Those that depend on the arguments are checked when the
            step is first given them.
    """
    if fn is None:
        return lambda decorated: _TracedStep(decorated, **settings)
    return _TracedStep(fn, **settings)


class _TracedStep(Step):
    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        mesh: MeshLike | None = None,
        in_shardings: Any = None,
        out_shardings: Any = None,
        donate_argnums: int | Sequence[int] = (),
        donate_argnames: str | Iterable[str] = (),
        static_argnums: int | Sequence[int] = (),
        static_argnames: str | Iterable[str] = (),
        memory_limit: float | None = None,
        max_bytes: float | None = None,
        machine: Machine | None = None,
        options: Options | None = None,
        transport: Transport | None = None,
        target: Target | None = None,
    ) -> None:
        if not callable(fn):
            raise Error(f"jit: expected a function, got {type(fn).__name__}")
        functools.update_wrapper(self, fn, updated=())
        self._fn = fn
        self._is_method = [each.name for each in parameters_of(fn)[:1]] == ["self"]
        own_mesh = None if mesh is None else as_mesh(mesh)
        self._shardings = Shardings(own_mesh, in_shardings, out_shardings)
        self._inlined = inlined(fn, self._shardings)
        self._donated = Selection(fn, "donate", donate_argnums, donate_argnames)
        self._static = Selection(fn, "static", static_argnums, static_argnames)
        self._options = PipelineOptions(options, memory_limit, max_bytes, machine)
        self._backend = choose_backend(transport, target)
        # The first cache is by signature. The second is also by the shardings of the arguments.
        self._variants: dict[Hashable, list[tuple[Placement, Program]]] = {}
        self._programs: dict[Hashable, Program] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        is_bound = self._is_method and instance is not None
        return types.MethodType(self, instance) if is_bound else self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if at_top_level():
            return super().__call__(*args, **kwargs)
        return self._inlined(Arguments.split(args, kwargs, self._static))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        given = Arguments.split(args, kwargs, self._static)
        leaves, tree = jax.tree.flatten((given.args, given.kwargs))
        value_types = types_of(leaves, given.args, given.kwargs)
        signature = (tree, value_types, given.static_key(), trace_context())
        carried = tuple(map(sharding_of, leaves))
        if (program := self._programs.get((signature, carried))) is None:
            program = self._find(given, carried, self._variants.setdefault(signature, []))
            self._programs[signature, carried] = program
        return Call(program, leaves, tree)

    def _find(
        self, given: Arguments, carried: Sequence[Hashable], known: list[tuple[Placement, Program]]
    ) -> Program:
        """Returns the `known` program that takes the arguments as they lie, or else adds one."""
        slots = given.slots()
        placement = self._shardings.place(given.dynamic()[0], slots, carried)
        for old, program in known:
            if old == placement or old.covers(
                placement, program.plan._specs("argument")[: len(slots)]
            ):
                return program
        program = self._specialize(given, slots, placement)
        known.append((placement, program))
        return program

    def _specialize(self, given: Arguments, slots: list[Slot], placement: Placement) -> Program:
        """Traces, imports and partitions the function."""
        donated = self._donated_leaves(given)
        jitted = jax.jit(
            self._fn,
            static_argnums=[place for place in given.static if isinstance(place, int)],
            static_argnames=[place for place in given.static if isinstance(place, str)],
            keep_unused=True,
        )
        progress, calls = Progress(), CustomCalls()
        with progress.stage("tracing"):
            traced = placement.trace_with(lambda leaves: trace(jitted, *given.with_leaves(leaves)))
        results = result_slots(traced)
        output = traced.out_tree.unflatten(traced.jaxpr.out_avals)
        result_layouts = self._shardings.result_layouts(output, results, placement.mesh)
        own = Signature(slots, results, jax.tree.structure(given.dynamic()), traced.out_tree)

        def original() -> ir.Module:
            with placement.tracing():
                return _lower_for_the_cpu(traced, self._backend.platform)

        def partition(captured: Sequence[Captured]) -> Program:
            signature = with_hidden_arguments(own, captured)
            with progress.stage("importing"):
                with placement.tracing():
                    lowered = lower(
                        traced, self._fn, [self._backend.platform], calls, hoists=bool(captured)
                    )
                # The layouts bypass jax.jit, which refuses a dim that the mesh does not divide.
                imported = import_stablehlo(
                    module_of(lowered),
                    mesh=None if placement.mesh is None else placement.mesh.text,
                    arg_layouts=layout_texts(placement.layouts, slots) + [None] * len(captured),
                    result_layouts=layout_texts(result_layouts, results),
                    donated=donated,
                    replaces=replacements(signature, donated),
                )
            if captured and len(meshes_of(imported)) > 1:
                # Each mesh has its own copy of a constant, but an argument would be sent on.
                return partition([])
            return Program(
                imported,
                original,
                signature,
                donated,
                self._options,
                self._backend,
                progress,
                [each.value for each in captured],
            )

        captured = hoist(traced.jaxpr)[1]
        program = partition(captured)
        if calls.are_pending:
            calls.resolve(program.plan, placement.mesh)
            program = partition(captured)
        issue_warnings(program.diagnostics)
        return program

    def _donated_leaves(self, given: Arguments) -> list[int]:
        donated = self._donated.among(given.args, given.kwargs)
        for place in donated:
            if place in given.static:
                option = "donate_argnums" if isinstance(place, int) else "donate_argnames"
                raise Error(f"{option}: argument {place!r} is static")
        places = [*enumerate(given.args), *sorted(given.kwargs.items())]
        owners = (place for place, arg in places for _ in jax.tree.leaves(arg))
        donors = set(donated)
        return [leaf for leaf, owner in enumerate(owners) if owner in donors]


def _lower_for_the_cpu(traced: Traced, target: str) -> ir.Module:
    """Returns a trace as plain JAX would run it, with the branches that the step takes.

    Raises:
        CannotRunError: If JAX cannot lower it for the CPU.
    """
    try:
        lowered = lower_as(traced, "cpu", [target])
    except Exception as error:
        raise CannotRunError(error) from error
    return module_of(lowered)
