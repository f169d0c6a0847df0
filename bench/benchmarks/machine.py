"""Facts about the machine that a measurement is made on."""

import os
import platform
import re
from pathlib import Path

import jax

_CPU_INFO = Path("/proc/cpuinfo")
_CPUS, _SIBLINGS = Path("/sys/devices/system/cpu"), "topology/thread_siblings_list"


def describe() -> str:
    """Returns what a reader needs to compare timings."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    core_type = os.environ.get("OPENBLAS_CORETYPE", "(not set)")
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB\n"
        f"jax {jax.__version__}, OPENBLAS_CORETYPE={core_type}"
    )


def physical_cores() -> int:
    """Returns the number of cores that this process may use, with hyperthreads counted once."""
    if not (_CPUS / "cpu0" / _SIBLINGS).exists():
        return os.cpu_count() or 1
    return len({(_CPUS / f"cpu{cpu}" / _SIBLINGS).read_text() for cpu in os.sched_getaffinity(0)})


def _processor() -> str:
    info = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    model = re.search(r"^model name\s*: (.+)$", info, re.MULTILINE)
    return model[1] if model else platform.machine()
