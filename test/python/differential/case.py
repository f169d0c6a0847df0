"""A case as source text, and the smaller cases within it."""

import math
import re
from dataclasses import dataclass, replace

from jax.sharding import PartitionSpec as P

from .draw import Argument, Value, data_template


@dataclass(frozen=True)
class Statement:
    op: str
    targets: dict[Value, P | None]
    """Each result, and its layout if it is returned."""
    source: str
    is_returned: bool


@dataclass(frozen=True)
class Case:
    name: str
    mesh: dict[str, int]
    solve: bool
    """The option of the partitioner."""
    arguments: tuple[Argument, ...]
    statements: tuple[Statement, ...]

    @property
    def results(self):
        """Each value that is returned, and its layout."""
        returned = (each.targets for each in self.statements if each.is_returned)
        return {value: spec for targets in returned for value, spec in targets.items()}

    def smaller(self):
        """Yields the case cut short after each statement, and then with each one left out."""
        *earlier, _ = self.statements
        hidden = [replace(each, is_returned=False) for each in earlier]
        for end, last in enumerate(self.statements):
            if (prefix := (*hidden[:end], replace(last, is_returned=True))) != self.statements:
                yield self._with(prefix)
        for index, gone in enumerate(earlier):
            stand_ins = [
                Argument(value, data_template(index, value.dtype), spec)
                for value, spec in gone.targets.items()
            ]
            yield self._with(self.statements[:index] + self.statements[index + 1 :], stand_ins)

    def on_one_device(self):
        return replace(self, mesh=dict.fromkeys(self.mesh, 1))

    def _with(self, statements, more_arguments=()):
        used = {word for each in statements for word in re.findall(r"\w+", each.source)}
        arguments = (each for each in (*self.arguments, *more_arguments) if each.value.name in used)
        return replace(self, arguments=tuple(arguments), statements=statements)


@dataclass(frozen=True)
class JaxCase(Case):
    x64: bool
    strictness: str
    """How results must agree: in their `bits`, as `numbers`, or only `closely`."""
    is_differentiated: bool
    """Whether it also returns the gradients of its float arguments."""
    on_xla: bool = True
    """Whether it also runs on the XLA back end, given enough JAX devices."""

    def definition(self):
        """Source that defines `program`, in the names of `scope`."""
        ins, outs, fn = [each.spec for each in self.arguments], list(self.results.values()), "fn"
        if self.is_differentiated:
            floats = [index for index, each in enumerate(self.arguments) if each.value.kind == "f"]
            outs, fn = outs + [ins[index] for index in floats], f"with_gradients(fn, {floats})"
        lines = [
            f"def fn({', '.join(argument.value.name for argument in self.arguments)}):",
            *(
                f"    [{', '.join(map(str, each.targets))}] = jax.tree.leaves({each.source})"
                for each in self.statements
            ),
            f"    return [{', '.join(map(str, self.results))}]",
            "",
            f"args = [{', '.join(argument.source for argument in self.arguments)}]",
            f"ins = {ins}",
            f"outs = {outs}",
            f"program = Program({fn}, args, ins, outs, {self.strictness!r})",
        ]
        return "\n".join(lines)

    def script(self):
        """A script that runs the case alone, with `test/python` on the path."""
        return (
            "from differential.compare import Program, differences\n"
            "from differential.scope import *\n\n"
            f"jax.config.update('jax_num_cpu_devices', {math.prod(self.mesh.values())})\n\n"
            f"{self.definition()}\n"
            f"print(differences([program], {self.mesh}, x64={self.x64}, solve={self.solve}))\n"
        )

    def save(self, stem, notes):
        """Writes the script, under the lines of `notes` and its command. Returns its path."""
        path = stem.with_suffix(".py")
        notes = [*notes, f"PYTHONPATH=test/python ./dev python {path}"]
        path.write_text("".join(f"# {line}\n" for line in notes) + self.script())
        return path
