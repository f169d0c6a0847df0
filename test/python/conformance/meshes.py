"""Global programs, whose collectives and transfers the partitioner makes."""

import numpy as np

from . import tables
from .case import DEVICES, Case, Expected
from .elements import DTYPES, any_bits, small_numbers, spell


def _copies(name, devices, moves) -> Case:
    """Each move is a value, its layout as an argument, and the layouts that it then takes."""
    arguments, lines, results, types, expected = [], [], [], [], []
    for index, (value, first, *rest) in enumerate(moves):
        tensor = f"tensor<{spell(value.shape, value.dtype)}>"
        arguments.append(f"%v{index}_0: {tensor} {{dtensor.layout = #dtensor.layout{first}}}")
        for step, layout in enumerate(rest):
            result = f"%v{index}_{step + 1}"
            lines.append(f"{result} = dtensor.copy_to_mesh %v{index}_{step} to {layout} : {tensor}")
            results.append(result)
            types.append((tensor, f"{tensor} {{dtensor.layout = #dtensor.layout{layout}}}"))
            expected.append(Expected(f"{tensor} to {layout}", value))
    plain, annotated = (", ".join(column) for column in zip(*types, strict=True))
    lines = [
        f"func.func @main({', '.join(arguments)}) -> ({annotated}) {{",
        *lines,
        f"return {', '.join(results)} : {plain}",
    ]
    text = "\n  ".join(lines) + "\n}\n"
    return Case(name, text, [move[0] for move in moves], expected, devices)


def uneven_blocks(devices=DEVICES):
    """Dims that the mesh does not divide, so that some blocks are short and some empty."""
    random = np.random.default_rng(1)
    mesh = f"#dtensor.mesh<x = 2, y = {devices // 2}, devices = {tables.scrambled(devices)}>"

    def layout(dims, partial=""):
        return f"<{mesh}, [{dims}]{partial}>"

    dims = "(x, y), _", "_, (x, y)", "y, x", "x, y", "x, _", "(y, x), _", "_, _"
    values = any_bits(random, (5, 3), "f32"), any_bits(random, (1, 6), "i1")
    moves = [(value, *map(layout, dims)) for value in values]
    for reduction, element in (("sum", "i16"), ("max", "bf16"), ("prod", "complex<f32>")):
        partial = layout("_, _", f", partial = {reduction}[x, y]")
        moves.append((small_numbers(random, (5, 3), element), partial, layout("_, (x, y)")))
    return _copies("uneven_blocks", devices, moves)


def two_meshes(devices=DEVICES):
    """Sends between two meshes that share no device, there and back."""
    random = np.random.default_rng(2)
    left, right = (
        f"#dtensor.mesh<x = {len(half)}, devices = {half}>"
        for half in tables.rows(tables.scrambled(devices), devices // 2)
    )
    moves = [
        (any_bits(random, (5,), element), f"<{left}, [x]>", f"<{right}, [x]>", f"<{left}, [_]>")
        for element in DTYPES
    ]
    there_and_back = f"<{left}, [x, _]>", f"<{right}, [_, x]>", f"<{left}, [x, _]>"
    moves += [
        (any_bits(random, shape, "f32"), *there_and_back) for shape in ((3, 5), (1, 1), (0, 2))
    ]
    moves.append((any_bits(random, (), "f64"), f"<{right}, []>", f"<{left}, []>"))
    return _copies("two_meshes", devices, moves)
