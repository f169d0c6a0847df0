"""The compiler and the runtime. Calls release the GIL, and raise `dtensor.Error` on failure."""

import numpy as np
from numpy.typing import NDArray

def process(transport: str) -> tuple[int, int]:
    """Joins the other processes, once, and returns the index of this one and their number."""

def describe(text: str) -> str:
    """Parses a mesh or a layout attribute, and returns its `mesh` and its `layout` as JSON."""

def limits() -> str:
    """Returns the most `rank`, `tensor_bytes`, `loop_depth` and `inlined_ops`, as JSON."""

def machine_presets() -> str:
    """Returns the `name` and the `facts` of each preset of a machine, as JSON."""

class StopFlag:
    """Stops the compiler at its next pass."""

    def watch(self) -> None:
        """Makes the calling thread's compiles watch this flag, which must outlive them."""

    def set(self) -> None: ...

class Program:
    """A partitioned program."""

    def __init__(self, mlir: str | bytes, options: str = "", name: str = "<program>") -> None:
        """Parses and partitions `mlir`, with the options of `--dtensor-partition`.

        Diagnostics and locations call its file `name`.
        """

    def global_mlir(self) -> str:
        """Returns the input, in its pretty form."""

    def local_mlir(self) -> str:
        """Returns the program of one device."""

    def stablehlo(self) -> str:
        """Returns the program of one device as StableHLO, with locations."""

    def report(self) -> str:
        """Returns the totals, the `collectives`, the `meshes` and the `tensors`, as JSON."""

    def totals(self) -> str:
        """Returns only the `bytes_sent`, the `lower_bound` and the `flops` of the report."""

    def memory_report(self) -> str:
        """Returns the predicted `peak_memory` and a profile of each mesh, as JSON."""

    def remarks(self) -> list[str]:
        """Returns the text of each warning and remark of the passes."""

    def diagnostics(self) -> str:
        """Returns the `remarks` as JSON: a list of objects with the fields of a `Diagnostic`."""

    def peak_memory(self) -> int:
        """Returns the bytes that one device is predicted to need."""

    def compile(self, transport: str = "threads", target: str = "") -> Executable:
        """Generates code, for the transport's own target by default. Every process must call it."""

class RankStats:
    """What one rank did in a run."""

    @property
    def bytes_sent(self) -> float:
        """The bytes that it sent, under the ring model."""

    @property
    def bytes_received(self) -> int:
        """The bytes that it received from other devices in point-to-point transfers."""

    @property
    def seconds(self) -> float:
        """Its time in the run."""

    @property
    def communication_seconds(self) -> float:
        """The part of `seconds` that it spent communicating or waiting."""

class Executable:
    """A compiled program and the devices that run it."""

    @property
    def bytes_sent(self) -> int:
        """The most that one device of this process sent in the last run."""

    def place(self, index: int, data: NDArray[np.uint8]) -> Array:
        """Shards the bytes of the global value of argument `index`, which may be read-only."""

    def accepts(self, index: int, array: Array) -> bool:
        """Says whether `array` has the type and layout of argument `index`."""

    def run(self, args: list[Array], interruptible: bool = False) -> list[Array]:
        """Runs the program, consuming the donated arguments. SIGINT may be let stop it."""

    def check(self, program: Program, args: list[Array], tolerance: float) -> None:
        """Compares a run with one of `program` unpartitioned. A negative tolerance means none."""

    def stats(self) -> list[RankStats]:
        """Returns what each device did in the last run; zeros for those of other processes."""

class Array:
    """The blocks of one value, one for each device."""

    @property
    def deleted(self) -> bool: ...
    @property
    def layout(self) -> str: ...
    @property
    def num_shards(self) -> int: ...
    @property
    def shard_shape(self) -> tuple[int, ...]: ...
    def gather(self, out: NDArray[np.uint8]) -> None:
        """Writes the bytes of the global value to `out`. Every process must call it."""

    def shard(self, index: int, out: NDArray[np.uint8]) -> None:
        """Writes the bytes of a block that this process holds, padding included, to `out`."""

    def copy(self) -> Array:
        """Returns the same value in buffers of its own."""
