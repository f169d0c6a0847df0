"""A case as source text, and several cases as one program."""

import math
from dataclasses import dataclass, replace

from jax.sharding import PartitionSpec as P

from .draw import Argument


@dataclass(frozen=True)
class Statement:
    op: str
    targets: dict[str, P | None]
    """The name of each result, and its layout if it is returned."""
    source: str
    num_arguments: int
    """How many arguments the case has up to here."""
    is_returned: bool


@dataclass(frozen=True)
class Case:
    name: str
    mesh: dict[str, int]
    x64: bool
    arguments: tuple[Argument, ...]
    statements: tuple[Statement, ...]
    strictness: str
    """How results must agree: in their `bits`, as `numbers`, or only `closely`."""

    def prefixes(self):
        """Yields the case cut short after each statement, with only that one's results."""
        for end, last in enumerate(self.statements):
            earlier = (replace(each, is_returned=False) for each in self.statements[:end])
            statements = (*earlier, replace(last, is_returned=True))
            arguments = self.arguments[: last.num_arguments]
            yield replace(self, arguments=arguments, statements=statements)

    def on_one_device(self):
        return replace(self, mesh=dict.fromkeys(self.mesh, 1))

    def definition(self):
        """Source that defines `program`, in the names of `scope`."""
        returned = [each.targets for each in self.statements if each.is_returned]
        results = {name: spec for targets in returned for name, spec in targets.items()}
        lines = [
            f"def fn({', '.join(argument.value.name for argument in self.arguments)}):",
            *(
                f"    [{', '.join(each.targets)}] = jax.tree.leaves({each.source})"
                for each in self.statements
            ),
            f"    return [{', '.join(results)}]",
            "",
            f"args = [{', '.join(argument.source for argument in self.arguments)}]",
            f"ins = {[argument.spec for argument in self.arguments]}",
            f"outs = {list(results.values())}",
            f"program = Program(fn, args, ins, outs, {self.strictness!r})",
        ]
        return "\n".join(lines)

    def script(self):
        """A script that runs the case alone, with `test/python` on the path."""
        return (
            "from differential.compare import Program, differences\n"
            "from differential.scope import *\n\n"
            f"jax.config.update('jax_num_cpu_devices', {math.prod(self.mesh.values())})\n\n"
            f"{self.definition()}\n"
            f"print(differences([program], {self.mesh}, x64={self.x64}))\n"
        )
