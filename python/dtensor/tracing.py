"""`dtensor.jit`: traces a JAX function and keeps one partitioned program for each signature."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, overload

import jax
from jax.tree_util import PyTreeDef

from dtensor.arguments import as_argnums, positions, types_of
from dtensor.backend import Target, Transport, choose_backend
from dtensor.errors import Error
from dtensor.importer import import_stablehlo
from dtensor.lowering import locate_at_definition, lower
from dtensor.machine import Machine
from dtensor.mesh import MeshLike, as_mesh
from dtensor.options import Options, PipelineOptions
from dtensor.program import Program
from dtensor.progress import Progress
from dtensor.shardings import layouts_for
from dtensor.step import Call, Step
from dtensor.values import ValueType, slots_of


@overload
def jit(
    fn: Callable[..., Any],
    /,
    *,
    mesh: MeshLike | None = None,
    in_shardings: Any = None,
    out_shardings: Any = None,
    donate_argnums: int | Sequence[int] = (),
    static_argnums: int | Sequence[int] = (),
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

    Args:
        fn: The function, written for global arrays. Leave it out to get a decorator.
        **settings: These, all optional:
            mesh: A `Mesh`, a dict of axis sizes, major first, or a JAX `Mesh` or `AbstractMesh`.
                `PartitionSpec`s refer to it, and need it.
            in_shardings: A pytree prefix of the arguments that are not static. Its leaves are
                `PartitionSpec`s, `Layout`s, `NamedSharding`s, and None to let the partitioner
                choose.
            out_shardings: The same for the results.
            donate_argnums: The arguments whose memory a call may reuse for its results.
            static_argnums: The arguments that are hashable constants of the program.
            memory_limit: The most bytes that a device may hold. The plan sends more to fit it.
            max_bytes: The most bytes that a device may send in a call, or partitioning fails.
            machine: A `Machine`, to minimise modelled time in place of bytes.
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
        static_argnums: int | Sequence[int] = (),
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
        self._mesh = None if mesh is None else as_mesh(mesh)
        self._in_shardings = in_shardings
        self._out_shardings = out_shardings
        self._donate_argnums = as_argnums(donate_argnums, "donate_argnums")
        self._static_argnums = as_argnums(static_argnums, "static_argnums")
        self._options = PipelineOptions(options, memory_limit, max_bytes, machine)
        self._backend = choose_backend(transport, target)
        self._programs: dict[Hashable, tuple[Program, PyTreeDef]] = {}

    def _bind(self, args: tuple[Any, ...]) -> Call:
        static = {i: args[i] for i in positions(self._static_argnums, len(args), "static_argnums")}
        dynamic = tuple(None if i in static else arg for i, arg in enumerate(args))
        leaves, tree = jax.tree.flatten(dynamic)
        types = types_of(leaves, dynamic)

        signature = (tree, types, _static_key(static), jax.enable_x64.value)
        if (known := self._programs.get(signature)) is None:
            abstract = jax.tree.unflatten(tree, map(ValueType.abstract, types))
            known = self._programs[signature] = self._specialize(abstract, static)
        program, result_tree = known
        return Call(program, leaves, tree, result_tree)

    def _specialize(
        self, args: tuple[Any, ...], static: dict[int, Any]
    ) -> tuple[Program, PyTreeDef]:
        """Traces, imports and partitions the function for abstract arguments."""
        arguments = slots_of(args, "args")
        donated = self._donated_leaves(args, static)
        dynamic = tuple(arg for i, arg in enumerate(args) if i not in static)
        arg_layouts = layouts_for(
            self._in_shardings, "in_shardings", dynamic, arguments, self._mesh
        )

        progress = Progress()
        jitted = jax.jit(self._fn, static_argnums=tuple(static), keep_unused=True)
        values = [static.get(i, arg) for i, arg in enumerate(args)]
        with progress.stage("tracing"):
            module, output = lower(jitted, values, self._mesh)
        locate_at_definition(module, self._fn)
        results = slots_of(output, "result")
        result_layouts = layouts_for(
            self._out_shardings, "out_shardings", output, results, self._mesh
        )
        # The layouts bypass jax.jit, which refuses a dim that the mesh does not divide.
        with progress.stage("importing"):
            imported = import_stablehlo(
                module,
                mesh=None if self._mesh is None else self._mesh.text,
                arg_layouts=arg_layouts,
                result_layouts=result_layouts,
                donated=donated,
            )
        program = Program(
            imported, arguments, results, donated, self._options, self._backend, progress
        )
        return program, jax.tree.structure(output)

    def _donated_leaves(self, args: tuple[Any, ...], static: dict[int, Any]) -> list[int]:
        donated = positions(self._donate_argnums, len(args), "donate_argnums")
        if both := donated & static.keys():
            raise Error(f"donate_argnums: argument {min(both)} is static")
        owners = (i for i, arg in enumerate(args) for _ in jax.tree.leaves(arg))
        return [leaf for leaf, owner in enumerate(owners) if owner in donated]


def _static_key(static: dict[int, Any]) -> tuple[Any, ...]:
    """Returns what identifies the static arguments. Types count, since 1 == 1.0 == True."""
    for position, value in static.items():
        try:
            hash(value)
        except TypeError as error:
            raise Error(f"args[{position}]: a static argument must be hashable: {error}") from None
    return tuple((type(value), value) for value in static.values())
