"""What a partitioned program will communicate, compute and hold."""

from __future__ import annotations

import json
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from jax.sharding import PartitionSpec

from dtensor.diagnostics import CompileWarning, diagnostics_of, warnings_among
from dtensor.errors import Error
from dtensor.frontend.splits import spec_of
from dtensor.frontend.values import Signature, as_passed
from dtensor.report.collective import Collective
from dtensor.report.page import plan_page
from dtensor.report.text import plan_text
from dtensor.report.time import Time

if TYPE_CHECKING:
    from dtensor import _native


class Plan:
    """A partitioned program and its costs, all per device and per call."""

    def __init__(
        self, program: _native.Program, signature: Signature | None = None, options: str = ""
    ) -> None:
        """Takes the text of the `options` with which the program was partitioned."""
        self._program = program
        self._options = options
        self._signature = signature
        arguments, results = (signature.arguments, signature.results) if signature else ((), ())
        self._slots = {"argument": arguments, "result": results}
        self._report: dict[str, Any] = json.loads(program.report())
        self._diagnostics = diagnostics_of(program)

        self.bytes_sent: int = self._report["bytes_sent"]
        """What a device sends if collectives run over rings, with loops counted once a trip."""
        self.lower_bound: int | None = self._report["lower_bound"]
        """`bytes_sent`, less the gap that the search left in its own model, in which it changes
        one mesh axis at a time. It is no bound on real plans: another may send less.
        None if the solver did not run, or did not minimise bytes."""
        self.flops: int = self._report["flops"]
        """The work in matrix products and convolutions, two for each multiply-add."""
        time = self._report["time"]
        self.time: Time | None = time and Time.from_json(time)
        """The predicted time of a call, by what it is spent on. None without a `machine`, or if
        the program has several meshes or a dynamic shape."""
        self.seconds: float | None = time and time["seconds"]
        """The sum of the parts of `time`."""
        self.utilization: float | None = time and time["utilization"]
        """The share of `seconds` that the matrix work would take at the device's peak rate."""
        every = [Collective.from_json(entry) for entry in self._report["collectives"]]
        self.collectives: list[Collective] = [op for op in every if op.times or op.times_known]
        """The communication ops, in program order."""
        self.fallbacks: list[Collective] = [op for op in every if not (op.times or op.times_known)]
        """Those that run only if a value is infinite, and that `bytes_sent` leaves out."""
        self.warnings: list[CompileWarning] = [
            each.as_warning() for each in warnings_among(self._diagnostics)
        ]
        """What the compiler warned of, such as an operand that an op has to gather."""
        self.remarks: list[str] = [each.text for each in self._diagnostics]
        """What the passes did and could not do. Ask for them with the option `remarks`."""

    @cached_property
    def global_mlir(self) -> str:
        """The program before partitioning."""
        return self._program.global_mlir()

    @cached_property
    def local_mlir(self) -> str:
        """The program of one device."""
        return self._program.local_mlir()

    @cached_property
    def stablehlo(self) -> str:
        """The program of one device as StableHLO. Its `@main` takes and returns blocks."""
        return self._program.stablehlo()

    @property
    def in_shardings(self) -> Any:
        """A `PartitionSpec` for each leaf of the arguments that are not static.

        It has the structure of `args`, or of `(args, kwargs)` if there were keywords. A leaf
        that the program does not take has None.
        """
        specs = self._checked_specs("argument")
        if self._signature is None:
            return tuple(specs)
        return as_passed(*self._signature.argument_tree.unflatten(specs))

    @property
    def out_shardings(self) -> Any:
        """A `PartitionSpec` for each leaf of the results."""
        specs = self._checked_specs("result")
        if self._signature is None:
            return tuple(specs)
        return self._signature.result_tree.unflatten(specs)

    @cached_property
    def peak_memory(self) -> int:
        """The most bytes that a device holds, as predicted from the liveness of its tensors."""
        return self._program.peak_memory()

    def json(self) -> str:
        """Returns the collectives, the layouts and the memory over time as a JSON object."""
        return json.dumps(self._full_report)

    def html(self, title: str = "dtensor plan") -> str:
        """Returns one self-contained page with the traffic, the memory and the layouts."""
        names = {role: [slot.name for slot in slots] for role, slots in self._slots.items()}
        return plan_page(self, self._full_report, names, title)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        page = escape(self.html())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:600px;border:0"></iframe>'

    def __repr__(self) -> str:
        counts = f"{len(self.collectives)} collectives, bytes_sent={self.bytes_sent}"
        return f"<dtensor.Plan: {counts}, flops={self.flops}>"

    def __str__(self) -> str:
        memory = self._full_report["memory"]
        peak = None if memory is None else memory["peak_memory"]
        return plan_text(self, peak, several_meshes=len(self._report["meshes"]) > 1)

    def _specs(self, role: str) -> list[PartitionSpec | None]:
        """Returns the spec of each argument or result, or None for one that no spec describes."""
        specs = []
        for index, tensor in enumerate(self._tensors(role)):
            # The data of a PRNG key has dims that JAX hides, and that a spec cannot split.
            rank = len(self._slots[role][index].type.shape if self._signature else tensor["shape"])
            dims = tensor["layout"]["spec"] if tensor["layout"] else [[]] * rank
            specs.append(None if dims is None or any(dims[rank:]) else spec_of(dims[:rank]))
        return specs

    def _checked_specs(self, role: str) -> list[PartitionSpec]:
        if len(self._report["meshes"]) > 1:
            raise Error("a PartitionSpec names no mesh, and this plan has several")
        specs = self._specs(role)
        for index, (spec, tensor) in enumerate(zip(specs, self._tensors(role), strict=True)):
            if spec is None:
                name = self._slots[role][index].name if self._signature else f"{role} {index}"
                raise Error(
                    f"{name}: no PartitionSpec describes the layout {tensor['layout']['text']}; "
                    "give it a sharding, or partition with the option `even_signature`"
                )
        return [spec for spec in specs if spec is not None]

    def _tensors(self, role: str) -> list[dict[str, Any]]:
        tensors = (tensor for tensor in self._report["tensors"] if tensor["role"] == role)
        return sorted(tensors, key=lambda tensor: tensor["index"])

    @cached_property
    def _full_report(self) -> dict[str, Any]:
        try:
            memory = json.loads(self._program.memory_report())
        except Error:  # A program whose memory cannot be predicted still has traffic to show.
            memory = None
        return self._report | {"memory": memory}
