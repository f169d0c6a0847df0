"""One partitioned program with fixed argument types: its plan, its placement and its runs."""

from __future__ import annotations

import signal
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from dtensor.diagnostics import diagnostics_of, issue_warnings
from dtensor.frontend.options import PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.frontend.values import Signature, ValueType, as_bytes
from dtensor.interrupts import interruptibly
from dtensor.native.arguments import host_data
from dtensor.native.array import Array
from dtensor.native.backend import Backend
from dtensor.native.checking.verdict import judge
from dtensor.native.detours import warn_of_detour
from dtensor.report.plan import Plan

if TYPE_CHECKING:
    from dtensor import _native
    from dtensor.importer import ImportedProgram, TensorType
    from dtensor.native.checking.modules import Source


def _ctrl_c_raises_here() -> bool:
    """A handler of the user's own, such as one that saves a checkpoint, lets a step finish."""
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


class Program:
    """Partitions an imported program at once, and compiles it when it is first given data.

    Its methods take the leaves of the arguments, whose types the caller has checked.
    """

    def __init__(
        self,
        imported: ImportedProgram,
        original: Callable[[], Source],
        signature: Signature,
        donated: Sequence[int],
        options: PipelineOptions,
        backend: Backend,
        progress: Progress,
        captured: Sequence[Any] = (),
    ) -> None:
        """Takes, as `original`, what gives the StableHLO that XLA is to run in a check.

        The `captured` arrays are the last arguments of `signature`, which no call passes.
        """
        self._options = options.text_for(imported)
        with progress.stage("partitioning"):
            self._partitioned = imported.partition(self._options)
        self.diagnostics = diagnostics_of(self._partitioned)
        """What partitioning had to say, of which the caller warns."""
        self._original = original
        self._backend = backend
        self._progress = progress
        self._signature = signature
        self._arguments = signature.arguments
        self._stored_arguments = imported.arg_types
        self._stored_results = imported.result_types
        self._result_types = [slot.type for slot in signature.results]
        self._donated = donated
        self._captured = captured
        self._run_lock = threading.Lock()

    @cached_property
    def plan(self) -> Plan:
        """What a run will cost."""
        return Plan(self._partitioned, self._signature, self._options)

    def place(self, leaves: Sequence[Any]) -> list[Any]:
        """Returns the arguments, each in the layout that the program needs."""
        placed = zip(self._blocks_of(leaves), self._arguments, strict=False)
        return [self._to_user(blocks, slot.type) for blocks, slot in placed]

    def run(self, leaves: Sequence[Any]) -> tuple[Any, int, list[_native.RankStats]]:
        """Returns the results, the most bytes that one device sent, and what each device did."""
        with self._run_lock:
            arguments = self._blocks_of(leaves)
            self._unshare_donated(arguments)
            results = self._executable.run(arguments + self._captured_blocks, _ctrl_c_raises_here())
            bytes_sent, stats = self._executable.bytes_sent, self._executable.stats()
        values = map(self._to_user, results, self._result_types)
        return self._signature.result_tree.unflatten(values), bytes_sent, stats

    def check(self, leaves: Sequence[Any], tolerance: float | None) -> None:
        """Raises an error if a run differs from that of the unpartitioned program."""
        with self._run_lock:
            arguments = self._blocks_of(leaves)
            types = self._stored_arguments[: len(arguments)]
            inputs = list(map(np.asarray, self._as_stored(arguments, types)))
            copies = [blocks.copy() for blocks in arguments] + self._captured_blocks
            arguments += self._captured_blocks
            outputs = self._executable.run(copies, _ctrl_c_raises_here())
            limit = -1.0 if tolerance is None else tolerance
            earlier = len(diagnostics_of(self._partitioned))
            judge(
                self._original,
                inputs,
                self._as_stored(outputs, self._stored_results),
                [slot.name for slot in self._signature.results],
                tolerance,
                partial(self._executable.check, self._partitioned, arguments, limit),
            )
            issue_warnings(diagnostics_of(self._partitioned)[earlier:])

    @cached_property
    def _executable(self) -> _native.Executable:
        transport = self._backend.transport
        generate = partial(self._partitioned.compile, transport, self._backend.target)
        with self._progress.stage("generating code"):
            # The other transports belong to this thread, and their processes compile together.
            return interruptibly(generate) if transport == "threads" else generate()

    @cached_property
    def _captured_blocks(self) -> list[_native.Array]:
        first = len(self._arguments) - len(self._captured)
        return [self._place(index, value) for index, value in enumerate(self._captured, first)]

    @cached_property
    def _is_distributed(self) -> bool:
        return self._backend.process()[1] > 1

    def _blocks_of(self, leaves: Sequence[Any]) -> list[_native.Array]:
        """Shards the leaves that are not yet where the program needs them."""
        executable = self._executable
        arguments, moved = [], []
        for index, leaf in enumerate(leaves):
            blocks = leaf._blocks if isinstance(leaf, Array) else None
            if blocks is None or blocks.deleted or not executable.accepts(index, blocks):
                blocks = self._place(index, leaf)
                if isinstance(leaf, Array):
                    moved.append(index)
            arguments.append(blocks)
        if moved:
            names = [self._arguments[index].name for index in moved]
            warn_of_detour(names, leaves[moved[0]].layout, arguments[moved[0]].layout)
        return arguments

    def _place(self, index: int, value: Any) -> _native.Array:
        data = host_data(value, self._arguments[index], self._stored_arguments[index].dtype)
        return self._executable.place(index, as_bytes(data))

    def _unshare_donated(self, arguments: list[_native.Array]) -> None:
        """Copies each donated argument that is passed again, since the run may overwrite it."""
        uses = Counter(map(id, arguments))
        if len(uses) == len(arguments):
            return
        for index in self._donated:
            if uses[id(arguments[index])] > 1:
                arguments[index] = arguments[index].copy()

    def _as_stored(self, values: list[_native.Array], types: Sequence[TensorType]) -> list[Array]:
        """Wraps values with the types of `@main`, in which a key is its data."""
        return [
            Array(blocks, ValueType(tensor.shape, tensor.dtype), self._is_distributed)
            for blocks, tensor in zip(values, types, strict=True)
        ]

    def _to_user(self, blocks: _native.Array, value_type: ValueType) -> Any:
        """Wraps a value. Keys go back to JAX, as only JAX can split or draw from them."""
        array = Array(blocks, value_type.stored(), self._is_distributed)
        if not value_type.is_key:
            return array
        data = jax.numpy.asarray(np.asarray(array))
        return jax.random.wrap_key_data(data, dtype=value_type.dtype)
