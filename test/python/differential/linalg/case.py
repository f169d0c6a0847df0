"""Cases as the text of a global program."""

from dataclasses import dataclass

import numpy as np

from .. import scope
from ..case import Case
from .tensor import join
from .writer import layout


@dataclass(frozen=True)
class LinalgCase(Case):
    @property
    def body(self):
        return "\n".join(statement.source for statement in self.statements)

    @property
    def flag(self):
        """What `dtensor-run` needs beside the files."""
        return f"--partition-options=solve={str(self.solve).lower()}"

    def inputs(self):
        return [eval(argument.source, vars(scope)) for argument in self.arguments]

    def script(self):
        return module([self])

    def save(self, stem, notes):
        """Writes the program, under the lines of `notes` and its command, and its arguments."""
        path, inputs = stem.with_suffix(".mlir"), stem.with_suffix(".npz")
        notes = [*notes, f"build/bin/dtensor-run --print {self.flag} --inputs {inputs} {path}"]
        path.write_text("".join(f"// {line}\n" for line in notes) + self.script())
        np.savez(inputs, *self.inputs())
        return path


def module(cases):
    """One function that takes the arguments of all the cases, and returns all their results."""
    arguments, bodies, names, results = [], [], [], []
    for index, case in enumerate(cases):
        prefix = f"%c{index}" if len(cases) > 1 else "%"
        arguments += [
            f"{prefix}{each.value.name}: {_annotated(each.value, each.spec)}"
            for each in case.arguments
        ]
        bodies.append(case.body.replace("%", prefix))
        names += [f"{prefix}{value.name}" for value in case.results]
        results += case.results.items()
    types = join(_annotated(*result) for result in results)
    lines = [
        f"#mesh = #dtensor.mesh<{join(f'{axis} = {n}' for axis, n in cases[0].mesh.items())}>",
        f"func.func @main({join(arguments)}) -> ({types}) attributes {{dtensor.mesh = #mesh}} {{",
        *"\n".join(bodies).splitlines(),
        f"return {join(names)} : {join(value.type for value, _ in results)}",
        "}",
    ]
    return "".join(_indented(lines))


def _annotated(value, spec):
    if spec is None:
        return value.type
    return f"{value.type} {{dtensor.layout = #dtensor.layout{layout(spec)}}}"


def _indented(lines):
    depth = 0
    for line in lines:
        yield "  " * (depth - line.startswith(("}", "^"))) + line + "\n"
        depth += line.count("{") - line.count("}")
