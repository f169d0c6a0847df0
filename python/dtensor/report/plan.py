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
from dtensor.report.annotations import AnnotationCost, Annotations
from dtensor.report.collective import Collective
from dtensor.report.page import plan_page
from dtensor.report.text import plan_text
from dtensor.report.time import Time

if TYPE_CHECKING:
    from dtensor import _native

_TITLE = "dtensor plan"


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
        totals = json.loads(program.totals())
        self._diagnostics = diagnostics_of(program)
        self._draft: Plan | None = None
        """An earlier plan of the same function, if this one's program has layouts built in. The
        costs of annotations are then those of the draft."""

        self.bytes_sent: int = totals["bytes_sent"]
        """What a device sends if collectives run over rings, with loops counted once a trip."""
        self.lower_bound: int | None = totals["lower_bound"]
        """`bytes_sent`, less the gap that the solver left in its own model, in which it changes
        one mesh axis at a time. It is no bound on real plans: another may send less.
        None if the solver did not run, or did not minimise bytes."""
        self.flops: int = totals["flops"]
        """The work in matrix products and convolutions, two for each multiply-add."""
        self.warnings: list[CompileWarning] = [
            each.as_warning() for each in warnings_among(self._diagnostics)
        ]
        """What the compiler warned of, such as an operand that an op has to gather."""
        self.remarks: list[str] = [each.text for each in self._diagnostics]
        """What the passes did and could not do. Ask for them with the option `remarks`."""

    @cached_property
    def time(self) -> Time | None:
        """The predicted time of a call, by what it is spent on.

        None without a `machine`, or if the program has several meshes or a dynamic shape.
        """
        time = self._report["time"]
        return Time.from_json(time) if time else None

    @cached_property
    def seconds(self) -> float | None:
        """The sum of the parts of `time`."""
        return (self._report["time"] or {}).get("seconds")

    @cached_property
    def utilization(self) -> float | None:
        """The share of `seconds` that the matrix work would take at the device's peak rate."""
        return (self._report["time"] or {}).get("utilization")

    @cached_property
    def collectives(self) -> list[Collective]:
        """The communication ops, in program order."""
        return [op for op in self._all_collectives if op.times or op.times_known]

    @cached_property
    def fallbacks(self) -> list[Collective]:
        """The collectives that run only if a value is infinite, which `bytes_sent` leaves out."""
        return [op for op in self._all_collectives if not (op.times or op.times_known)]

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

    def annotation_costs(self) -> list[AnnotationCost]:
        """Returns what each annotation costs, dearest first. Each takes one more planning.

        One annotation is a constraint's line, or a path in all equal layers together with the
        results that replace it.
        """
        return self._annotations.costs()

    def json(self) -> str:
        """Returns the collectives, the layouts, the time and the memory as a JSON object."""
        return json.dumps(self._full_report)

    def html(self, title: str = _TITLE) -> str:
        """Returns one self-contained page with the time, the traffic, the memory and the layouts.

        With a machine it has the `annotation_costs`, and so plans again for each.
        """
        return plan_page(self, title)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        page = escape(plan_page(self, _TITLE, at_any_cost=False))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:600px;border:0"></iframe>'

    def __repr__(self) -> str:
        counts = f"{len(self.collectives)} collectives, bytes_sent={self.bytes_sent}"
        return f"<dtensor.Plan: {counts}, flops={self.flops}>"

    def __str__(self) -> str:
        return plan_text(self)

    @property
    def _annotations(self) -> Annotations:
        return self._own_annotations if self._draft is None else self._draft._annotations

    @cached_property
    def _own_annotations(self) -> Annotations:
        return Annotations(self)

    def _lever_options(self) -> str:
        """Returns the options that fix the chunks and the price of memory that were chosen."""
        levers = self._report["levers"]
        if levers["memory_price"] is None or "chunks=" in self._options:
            return ""
        counts = ",".join(str(chunk["count"]) for chunk in levers["chunks"]) or 1
        return f"chunks={counts} memory-price={levers['memory_price']!r}"

    def _name(self, role: str, index: int) -> str:
        """Returns what the user calls an argument or a result."""
        return self._slots[role][index].name if self._signature else f"{role} {index}"

    @cached_property
    def _report(self) -> dict[str, Any]:
        """The compiler's report, with the user's names, which the compiler does not know."""
        report: dict[str, Any] = json.loads(self._program.report())
        for tensor in report["tensors"]:
            tensor["name"] = self._name(tensor["role"], tensor["index"])
        for op in report["collectives"]:
            for part in op["parts"]:
                index = part["argument"]
                part["path"] = None if index is None else self._name("argument", index)
        return report

    @cached_property
    def _all_collectives(self) -> list[Collective]:
        return [Collective.from_json(entry) for entry in self._report["collectives"]]

    @cached_property
    def _shapes(self) -> dict[tuple[str, int], tuple[int, ...]]:
        """The shape of each argument and result as the user sees it, by role and index."""
        shapes = {}
        for tensor in self._report["tensors"]:
            role, index = tensor["role"], tensor["index"]
            shape = self._slots[role][index].type.shape if self._signature else tensor["shape"]
            shapes[role, index] = tuple(shape)
        return shapes

    def _specs(self, role: str) -> list[PartitionSpec | None]:
        """Returns the spec of each argument or result, or None for one that no spec describes."""
        specs = []
        for tensor in self._tensors(role):
            # The data of a PRNG key has dims that JAX hides, and that a spec cannot split.
            rank = len(self._shapes[role, tensor["index"]])
            dims = tensor["layout"]["spec"] if tensor["layout"] else [[]] * rank
            specs.append(None if dims is None or any(dims[rank:]) else spec_of(dims[:rank]))
        return specs

    def _checked_specs(self, role: str) -> list[PartitionSpec]:
        if len(self._report["meshes"]) > 1:
            raise Error("a PartitionSpec names no mesh, and this plan has several")
        specs = self._specs(role)
        for spec, tensor in zip(specs, self._tensors(role), strict=True):
            if spec is None:
                name = tensor["name"]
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
