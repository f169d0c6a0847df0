"""The programs that every transport must run alike. The package needs only NumPy.

for case in conformance.cases():
    flags = case.write(folder)  # the program, --inputs and --outputs
    subprocess.run(["mpirun", "-n", str(case.devices), "dtensor-run", *flags, ...])
    assert case.check(folder) == []
"""

from collections.abc import Iterator

from . import buffers, meshes, movement, reductions
from .case import Case

__all__ = ["BUILDERS", "Case", "cases"]

BUILDERS = {
    build.__name__: build
    for build in (
        reductions.integer_reductions,
        reductions.float_reductions,
        reductions.bool_and_complex_reductions,
        reductions.custom_reducers,
        movement.element_types,
        movement.groups,
        buffers.shapes,
        buffers.aliasing,
        buffers.long_buffers,
        meshes.uneven_blocks,
        meshes.two_meshes,
    )
}
"""The function that makes each case, by the name of the case."""


def cases() -> Iterator[Case]:
    """Yields every case. The same inputs are drawn each time."""
    return (build() for build in BUILDERS.values())
