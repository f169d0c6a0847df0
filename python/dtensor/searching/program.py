"""The search on a global program, which is put on each mesh in turn."""

from collections.abc import Mapping

from dtensor.compiler import partition
from dtensor.frontend.options import Options, PipelineOptions
from dtensor.frontend.values import Signature
from dtensor.machine import Machine, not_a_machine
from dtensor.report.plan import Plan
from dtensor.searching.shapes import ANY_AXES, Axes, Shape
from dtensor.searching.strategy import Strategies
from dtensor.searching.survey import Cluster, survey


class Settings:
    """What a search asks of the partitioner."""

    def __init__(
        self, devices: int, machine: Machine, memory_limit: float | None, options: Options | None
    ) -> None:
        if not isinstance(machine, Machine):
            raise not_a_machine(machine)
        limit = machine.memory if memory_limit is None else memory_limit
        self.exact = PipelineOptions(options, limit, None, machine, for_xla=True)
        """For a plan that has to fit."""
        lenient = {**(options or {}), "keep-smallest": True}
        self.lenient = PipelineOptions(lenient, limit, None, machine, for_xla=True)
        """For an estimate."""
        self.cluster = Cluster(devices, machine, limit, self.exact.memory_margin)


class ProgramPlanner:
    """A `Planner` whose estimates are already whole plans."""

    def __init__(
        self, mlir: str | bytes, name: str, options: str, signature: Signature | None = None
    ) -> None:
        self._mlir, self._name, self._options, self._signature = mlir, name, options, signature

    def estimate(self, shape: Shape) -> Plan:
        """Partitions the program on this mesh."""
        axes = ",".join(f'"{name}:{size}"' for name, size in shape)
        options = f"{self._options} mesh={{{axes}}}"
        return Plan(partition(self._mlir, options, self._name), self._signature, options)

    def finish(self, shape: Shape, estimate: Plan) -> tuple[Plan, None]:
        """Returns the estimate."""
        return estimate, None


def search_program(
    mlir: str | bytes,
    name: str,
    settings: Settings,
    mesh: Mapping[str, int | None] | None,
    options: str,
    top: int,
) -> Strategies:
    """Searches for the global program `mlir`, with more `options` of the pipeline as text.

    Without `mesh`, a program with annotations keeps the names of its axes, and their sizes too if
    it has as many devices as the search.
    """
    report = Plan(partition(mlir, "solve=false", name))._report
    own = {axis["name"]: axis["size"] for each in report["meshes"] if each for axis in each["axes"]}
    axes = ANY_AXES
    if mesh is not None:
        axes = Axes(mesh)
    elif report["annotations"]:
        axes = Axes.like(own, settings.cluster.devices)
    planner = ProgramPlanner(mlir, name, f"{settings.lenient.text} {options}")
    return survey(planner, axes, settings.cluster, top)
