"""The programs that every transport must run alike. The package needs only NumPy.

for case in conformance.cases():
    flags = case.write(folder)  # the program, --inputs and --outputs
    subprocess.run(["mpirun", "-n", str(case.devices), "dtensor-run", *flags, ...])
    assert case.check(folder) == []
"""

from collections.abc import Iterator

from . import buffers, lengths, meshes, movement, reductions
from .case import DEVICES, Case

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
        lengths.lengths,
        meshes.uneven_blocks,
        meshes.two_meshes,
    )
}
"""The function that makes each case, by the name of the case. It takes the number of devices."""


def cases(devices: int = DEVICES) -> Iterator[Case]:
    """Yields every case, for an even number of devices from four up. The same inputs are drawn
    each time."""
    return (build(devices) for build in BUILDERS.values())
