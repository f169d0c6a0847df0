"""Facts about the machine and the process that a measurement is made on."""

import os
import platform
import re
import subprocess
from pathlib import Path

import jax

_CPU_INFO = Path("/proc/cpuinfo")


def describe() -> str:
    """Returns what a reader needs to compare timings."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    core_type = os.environ.get("OPENBLAS_CORETYPE", "(not set)")
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB\n"
        f"jax {jax.__version__}, OPENBLAS_CORETYPE={core_type}"
    )


def resident_bytes() -> int:
    """Returns the memory that this process now has in RAM."""
    if (statm := Path("/proc/self/statm")).exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def _processor() -> str:
    info = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    model = re.search(r"^model name\s*: (.+)$", info, re.MULTILINE)
    return model[1] if model else platform.machine()
